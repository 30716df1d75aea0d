"""Edits to fields that bring defaults along, exclude each other, or are valid only together."""

import copy

import pytest

from tests.sandbox.api import reference
from tests.sandbox.objects import changes, config_map, content, deployment, is_clean, pod_template, service

PROBE = {"httpGet": {"port": 80}}


def workload(kind="Deployment", volumes=None, **container):
    def make(name):
        template = pod_template(name, **container)
        template["spec"] |= {"volumes": volumes} if volumes else {}
        return deployment(name, kind, template=template, **({} if kind == "DaemonSet" else {"replicas": 0}))

    return make


def of_kind(api_version, kind, **spec):
    return lambda name: reference(api_version, kind, name) | {"spec": spec}


def pod(manifest):
    return manifest["spec"]["template"]["spec"]


def app_container(manifest):
    return pod(manifest)["containers"][0]


def swap(fields, old, **new):
    del fields[old]
    fields.update(new)


def mount(manifest):
    pod(manifest)["volumes"] = [{"name": "v", "configMap": {"name": "c"}}]
    app_container(manifest)["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]


def second_port(manifest):
    manifest["spec"]["ports"][0]["name"] = "a"
    manifest["spec"]["ports"].append({"name": "b", "port": 81})


TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
BACKEND = {"service": {"name": "a", "port": {"number": 80}}}
# What Git has, and the edit.
EDITS = {
    "probe": (workload(), lambda m: app_container(m).update(livenessProbe=PROBE)),
    "handler": (
        workload(livenessProbe=PROBE),
        lambda m: swap(app_container(m)["livenessProbe"], "httpGet", tcpSocket={"port": 80}),
    ),
    "source": (
        workload(),
        lambda m: swap(app_container(m)["env"][0], "value", valueFrom={"fieldRef": {"fieldPath": "metadata.name"}}),
    ),
    "recreate": (workload(), lambda m: m["spec"].update(strategy={"type": "Recreate"})),
    "surge": (workload(), lambda m: m["spec"].update(strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})),
    "volume": (
        workload(volumes=[{"name": "v", "emptyDir": {}}]),
        lambda m: swap(pod(m)["volumes"][0], "emptyDir", configMap={"name": "c"}),
    ),
    "mount": (workload(), mount),
    "dns": (workload(), lambda m: pod(m).update(dnsPolicy="None", dnsConfig={"nameservers": ["192.0.2.1"]})),
    "account": (workload(), lambda m: pod(m).update(serviceAccountName="other")),
    "quantities": (workload(), lambda m: app_container(m).update(resources={"limits": {"cpu": "1000m"}})),
    "rename": (workload(), lambda m: app_container(m).update(name="other")),
    "on-delete": (workload("DaemonSet"), lambda m: m["spec"].update(updateStrategy={"type": "OnDelete"})),
    "node-port": (service, lambda m: m["spec"].update(type="NodePort")),
    "affinity": (service, lambda m: m["spec"].update(sessionAffinity="ClientIP")),
    "addresses": (service, lambda m: m["spec"].update(externalIPs=["192.0.2.1"])),
    "renumbered": (service, lambda m: m["spec"]["ports"][0].update(port=81)),
    "second-port": (lambda name: service(name, ports=[{"port": 80}]), second_port),
    "behaviour": (
        of_kind("autoscaling/v2", "HorizontalPodAutoscaler", maxReplicas=3, scaleTargetRef=TARGET),
        lambda m: m["spec"].update(behavior={"scaleDown": {"stabilizationWindowSeconds": 5}}),
    ),
    "budget": (
        of_kind("policy/v1", "PodDisruptionBudget", minAvailable=1),
        lambda m: swap(m["spec"], "minAvailable", maxUnavailable=1),
    ),
    "backend": (
        of_kind("networking.k8s.io/v1", "Ingress", defaultBackend=BACKEND),
        lambda m: swap(m["spec"]["defaultBackend"]["service"]["port"], "number", name="http"),
    ),
    "binary": (config_map, lambda m: swap(m, "data", binaryData={"colour": "YQ=="})),
}


# Nobody owns the defaults that follow such an apply, so they would stay.
HELD_AFTER_SERVER_SIDE_APPLY = {
    "client": {"addresses", "affinity", "node-port", "on-delete", "surge"},
    "server": {"addresses", "affinity", "node-port"},
    "replace": {"addresses"},
}


def edit_all(app, alice, tool):
    """An apply can't remove what it doesn't own, so the API server refuses some of these."""
    if tool == "edit":
        for name in EDITS:
            alice.edit(app.git[name], EDITS[name][1], fieldManager="kubectl-edit")
        return
    manifests = copy.deepcopy(app.git)
    for name, manifest in manifests.items():
        EDITS[name][1](manifest)
    items = {"apiVersion": "v1", "kind": "List", "items": list(manifests.values())}
    alice.kubectl(*tool.split(), "-f", "-", stdin=items, check=False)


@pytest.mark.parametrize("tool", ["edit", "apply", "apply --server-side --force-conflicts"])
def test_a_sync_reverts_what_was_handed_over_and_leaves_what_was_held(new_app, alice, sync_mode, tool):
    app = new_app(sync_mode)
    app.commit(*(copy.deepcopy(make(name)) for name, (make, _) in EDITS.items())).sync()
    before = {name: content(app[name]) for name in EDITS}
    edit_all(app, alice, tool)
    edited = {name: app[name] for name in EDITS}
    changed = {name for name in EDITS if content(edited[name]) != before[name]}
    assert {name for name in EDITS if changes(edited[name])} == changed
    assert len(changed) > len(EDITS) / 2
    held = {name for name in changed if any(change.get("held") for change in changes(edited[name]).values())}
    assert held == (HELD_AFTER_SERVER_SIDE_APPLY[sync_mode.removesuffix("-ssd")] if "server-side" in tool else set())

    app.refresh()
    app.sync()
    for name in changed:
        live = app[name]
        if name in held and sync_mode != "replace":
            assert changes(live), name
            # An apply may have removed the tracking id, which a sync puts back.
            assert content(live) == content(edited[name]) | {"annotations": before[name]["annotations"]}, name
        else:
            assert (content(live), is_clean(live)) == (before[name], True), name

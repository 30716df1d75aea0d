"""A hand-over never does harm, and the record can't be bent."""

import base64
import copy
import json

import pytest

from tests.e2e.waiting import assert_settles, drained, history
from tests.sandbox.api import reference
from tests.sandbox.kubernetes import ALICE, BOB
from tests.sandbox.objects import (
    CONTAINER,
    LABEL,
    MARKER,
    RECORD,
    TRACKING_ID,
    annotated,
    annotations,
    changes,
    config_map,
    deployment,
    in_container,
    in_pod,
    is_clean,
    record,
    secret,
    service,
    widget,
    with_env,
)
from tests.sandbox.processes import wait


def in_template(annotations):
    return {"spec": {"template": annotated(annotations)}}


def test_careless_hand_overs_do_no_harm(new_app, alice, operator, sync_mode):
    app = new_app(sync_mode).deploy(deployment("scaled"), config_map("frozen"), deployment("shared"), secret("keys"))
    app.self_heal()
    assert_settles(app, 0)
    git = app.git
    operator.patch(git["scaled"], {"spec": {"replicas": 8}}, subresource="/scale")
    alice.patch(git["scaled"], {"spec": {"replicas": 12}})
    assert "held it" in alice.warnings
    alice.patch(git["frozen"], {"immutable": True})
    alice.patch(git["keys"], {"stringData": {"token": "hunter2"}})
    assert_settles(app)
    assert app["scaled"]["spec"]["replicas"] == 12
    assert app["frozen"]["immutable"]
    assert "token" in app["keys"]["data"]
    for name, path in (("scaled", "spec.replicas"), ("frozen", "immutable"), ("keys", "data.token")):
        assert changes(app[name])[path]["held"]
    if sync_mode == "replace":
        return  # Any Replace drops all that Git lacks, with or without driftstamp.

    app.self_heal(on=False)
    wait(
        "the cache",
        lambda: alice.patch(git["shared"], in_template({"a": "1"}), dryRun="All") and "is off" in alice.warnings,
    )
    alice.patch(git["shared"], in_template({"first": "person"}))
    operator.patch(git["shared"], in_template({"second": "controller"}))
    assert MARKER in annotations(alice.patch(git["keys"], {"stringData": {"more": "hunter3"}}))
    assert app.refresh() == {"shared", "keys"}
    app.sync()
    kept = app["shared"]["spec"]["template"]["metadata"]["annotations"]
    assert kept["second"] == "controller"
    assert ("first" in kept) == bool(changes(app["shared"]))
    assert app["scaled"]["spec"]["replicas"] == 12
    assert list(changes(app["keys"])) == ["data.token", "data.more"]
    assert MARKER not in annotations(app["keys"])
    app.wait_for("Synced")


@pytest.mark.parametrize("sync_mode", ["client", "server", "client-ssd", "server-ssd"])
def test_one_way_fields_are_held(new_app, alice, operator, sync_mode):
    app = new_app(sync_mode)
    size = {"accessModes": ["ReadWriteOnce"]}
    claim = reference("v1", "PersistentVolumeClaim", "claim") | {
        "spec": size | {"resources": {"requests": {"storage": "1Gi"}}}
    }
    volume = reference("v1", "PersistentVolume", app.name) | {
        "spec": size | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}, "storageClassName": "none"}
    }
    manifests = [claim, volume, *map(widget, ("engine", "disk")), *map(config_map, ("finalized", "owned", "frozen"))]
    app.commit(*manifests, service("dns", ports=[{"name": "tcp", "port": 53}]), deployment("mounted")).sync()
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "finalized", "uid": app["finalized"]["metadata"]["uid"]}
    ports = [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]
    alice.patch(app.git["frozen"], {"data": {"extra": "1"}})
    for name, patch in {
        "claim": {"spec": {"storageClassName": "fast"}},
        app.name: {"spec": {"persistentVolumeReclaimPolicy": "Delete"}},
        "engine": {"spec": {"engine": "v8", "limits": {"cpu": "1"}}},
        "disk": {"spec": {"disk": 5}},
        "finalized": {"metadata": {"finalizers": ["example.com/keep"]}},
        "owned": {"metadata": {"ownerReferences": [owner]}},
        "frozen": {"immutable": True},
        "dns": {"spec": {"ports": ports}},
        "mounted": in_pod(volumes=[{"name": "data", "emptyDir": {}}]),
    }.items():
        assert changes(alice.patch(app.git[name], patch))
    operator.patch(app.git["mounted"], in_container(volumeMounts=[{"name": "data", "mountPath": "/d"}]), "strategic")
    held = {name: changes(app[name]) for name in app.git if name != "dns" or "client" in sync_mode}
    assert not [(name, path) for name in held for path, change in held[name].items() if not change.get("held")]

    app.sync()
    assert {name: list(changes(app[name])) for name in held} == {name: list(paths) for name, paths in held.items()}
    assert app["engine"]["spec"]["engine"] == "v8"
    assert app["dns"]["spec"]["ports"][0]["protocol"] == "TCP"
    assert not app.refresh()


@pytest.mark.parametrize(
    "flags", [("apply",), ("apply", "--server-side", "--force-conflicts"), ("replace",)], ids=" ".join
)
@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_a_whole_manifest_from_a_person_gives_argo_cd_no_held_field(new_app, alice, operator, sync_mode, flags):
    app = new_app(sync_mode).deploy(deployment("scaled"), deployment("unchanged"), secret("keys"))
    for name in ("scaled", "unchanged"):
        operator.patch(app.git[name], {"spec": {"replicas": 8}}, subresource="/scale")
    app.self_heal()
    assert_settles(app, 0)
    for name, change in (("scaled", {"replicas": 12}), ("unchanged", {}), ("keys", {"token": "YQ=="})):
        live = app[name]
        live["data" if name == "keys" else "spec"].update(change)
        for key in ("managedFields", "resourceVersion"):
            del live["metadata"][key]
        alice.kubectl(*flags, "-f", "-", stdin=live)
    app.sync()
    app.sync()
    assert app["scaled"]["spec"]["replicas"] == 12
    assert app["unchanged"]["spec"]["replicas"] == 8
    assert "token" in app["keys"]["data"]
    assert [list(changes(app[name])) for name in app.git] == [["spec.replicas"], [], ["data.token"]]


@pytest.mark.parametrize("sync_mode", ["client", "server", "server-ssd"])
def test_a_field_that_a_later_one_depends_on_is_taken_back(new_app, alice, operator, sync_mode):
    ranges = {"loadBalancerSourceRanges": ["192.0.2.0/24"]}
    cases = [
        (service("ranges"), {"spec": {"type": "LoadBalancer"}}, operator, {"spec": ranges}),
        (
            service("family"),
            {"spec": {"type": "LoadBalancer"}},
            alice,
            {"spec": ranges | {"ipFamilyPolicy": "PreferDualStack"}},
        ),
        (
            service("named", ports=[{"port": 80}]),
            {"spec": {"ports": [{"port": 80, "name": "a"}]}},
            operator,
            {"spec": {"ports": [{"port": 81, "name": "b"}]}},
        ),
        (
            deployment("probe"),
            in_container(livenessProbe={"tcpSocket": {"port": 80}}),
            operator,
            in_container(livenessProbe={"initialDelaySeconds": 9}),
        ),
        (
            deployment("deadline"),
            {"spec": {"progressDeadlineSeconds": 1000}},
            operator,
            {"spec": {"minReadySeconds": 900}},
        ),
    ]
    app = new_app(sync_mode).deploy(*(manifest for manifest, *_ in cases))
    for manifest, first, writer, second in cases:
        alice.patch(manifest, first, "strategic")
        writer.patch(manifest, second, "strategic")
        assert ("now holds spec.type" in writer.warnings) == (writer is alice)
    edited = {name: app[name]["spec"] for name in app.git}
    app.sync()
    assert not app.refresh()
    assert {name: app[name]["spec"] for name in app.git} == edited
    assert all(changes(app[name]) for name in app.git)


@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_the_record_can_be_neither_forged_nor_erased(new_app, alice, bob, sync_mode):
    app = new_app(sync_mode).deploy(deployment("web"), config_map("clean"))
    web = app.git["web"]
    alice.patch(web, with_env("DEBUG"), "strategic", fieldManager="argocd-controller")
    true = changes(app["web"])
    assert true[f"{CONTAINER}.env[name=DEBUG]"]["user"] == ALICE
    forged = json.dumps(record(app["web"])).replace(ALICE, BOB)
    for patch in (
        annotated({RECORD: forged}),
        annotated({RECORD: None, MARKER: None}),
        {"metadata": {"labels": {LABEL: None}}},
        {"metadata": {"managedFields": [{}]}},
    ):
        for subresource in ("", "/status"):
            live = alice.patch(web, patch, subresource=subresource)
            assert changes(live) == true
            assert live["metadata"]["labels"][LABEL] == "true"
            assert annotations(live)[MARKER].startswith(ALICE)

    alice.patch(web, annotated({TRACKING_ID: None}))
    assert len(changes(bob.patch(web, {"spec": {"paused": True}}))) == 3
    app.sync()
    assert is_clean(app["web"])
    assert "DEBUG" not in json.dumps(app["web"]["spec"])

    untracked = alice.create(config_map("untracked") | {"metadata": {"name": "untracked", "namespace": app.namespace}})
    for target in (app["clean"], untracked):
        invented = json.loads(forged) | {"uid": target["metadata"]["uid"]}
        stamp = {"metadata": {"labels": {LABEL: "true"}, "annotations": {RECORD: json.dumps(invented)}}}
        live = alice.patch(target, stamp)
        assert RECORD not in annotations(live)
        assert LABEL not in live["metadata"].get("labels", {})


def test_large_edits_succeed_and_the_record_says_what_it_left_out(box, new_app, alice):
    crowded = config_map("crowded")
    app = new_app().deploy(crowded, *map(config_map, ("full", "large", "many")))
    operator = box.kubernetes.admin.acting_as("system:serviceaccount:operators:padder")

    def pad(name, room):
        used = sum(len(key) + len(value) for key, value in annotations(app[name]).items())
        operator.patch(app.git[name], annotated({"pad": "x" * (256 * 1024 - used - len("pad") - room)}))

    pad("crowded", 3000)
    assert changes(alice.patch(crowded, {"data": {"a": "y" * 5000}}))["data.a"]["omitted"] == "size"
    pad("full", 10)
    assert alice.patch(app.git["full"], {"data": {"a": "1"}})["metadata"]["labels"][LABEL] == "true"

    large = changes(alice.patch(app.git["large"], {"data": {"blob": "z" * 900 * 1024}}))["data.blob"]
    assert (large["omitted"], "new" in large, bool(large["held"])) == ("size", False, True)
    many = record(alice.patch(app.git["many"], {"data": {f"key{number}": "v" for number in range(5000)}}))
    assert len(many["changes"]) + many["dropped"]["count"] == 5000
    assert "no room to list" in alice.warnings

    listed = json.loads(box.driftstamp.command("list", "-n", app.namespace, "-o", "json").stdout)["items"]
    assert {item["target"]["name"] for item in listed} == set(app.git)
    entries = {entry["target"]["name"]: entry for entry in history(box, app.namespace, 4)}
    assert len(entries["large"]["changes"][0]["new"]) == 900 * 1024
    assert len(entries["many"]["changes"]) == 5000
    app.sync()
    assert len(app["many"]["data"]) == 5001
    assert "blob" in app["large"]["data"]


def test_a_record_that_missed_a_sync_is_not_live_and_is_cleared(box, new_app, alice, operator, reinstall):
    app = new_app().deploy(config_map("settings"))
    alice.patch(app.git["settings"], {"data": {"extra": "1"}})
    box.driftstamp.stop()
    app.sync()
    assert "extra" not in app["settings"]["data"]
    assert changes(app["settings"])
    assert box.driftstamp.command("list", "-n", app.namespace, "--exit-code").stdout == ""
    reinstall()
    assert is_clean(operator.patch(app.git["settings"], {"data": {"other": "1"}}))


@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_secret_values_appear_nowhere(box, new_app, alice, reinstall, sync_mode, tmp_path):
    values = ["first-s3cret", "second-s3cret", "third-s3cret", "fourth-s3cret", "fifth-s3cret"]
    encoded = [base64.b64encode(value.encode()).decode() for value in values]
    sensitive = [{"kind": "Widget", "paths": ["spec.password"]}, {"paths": [f"{CONTAINER}.env[*].value"]}]
    replica = reinstall({"settings": {"sensitive": sensitive}})
    app = new_app(sync_mode).deploy(
        secret("keys", key=encoded[0]), widget("database", password=values[2]), deployment("web")
    )
    before = app["keys"]
    after = copy.deepcopy(before) | {"data": {"key": encoded[1]}}
    request = {"uid": "1", "operation": "UPDATE", "userInfo": {"username": ALICE}, "object": after, "oldObject": before}
    reply = replica.request("POST", "/mutate", json={"request": request | {"dryRun": True}}).json()
    patch = base64.b64decode(reply["response"]["patch"]).decode()
    assert "data.key" in patch

    written = [reply, patch]
    for name, edit in (
        ("keys", {"data": {"key": encoded[1]}, **annotated({"copy": values[1]})}),
        ("database", {"spec": {"password": values[3]}}),
        ("web", with_env("TOKEN", values[4])),
    ):
        live = alice.patch(
            app.git[name], edit, "merge" if name == "database" else "strategic", fieldManager="kubectl-patch"
        )
        assert all(change["omitted"] == "sensitive" and change["held"] for change in changes(live).values())
        written += [alice.warnings, annotations(live)[RECORD], annotations(live)[MARKER]]
    written += [history(box, app.namespace, 3), drained(box), replica.log(), alice.list("v1", "Event", app.namespace)]
    written.append(box.kubernetes.audit_log.read_text())
    for command in (["list", "-o", "wide"], ["scan", "-o", "yaml"], ["history", "-o", "json"], ["show", "secret/keys"],
                    ["export", "secret/keys"], ["report", "--html", "-"]):  # fmt: skip
        done = box.driftstamp.command(*command, "-n", app.namespace, check=False)
        assert "keys" in done.stdout
        written += [done.stdout, done.stderr]
    text = json.dumps(written)
    assert not [value for value in values + encoded if value in text]

    app.sync()
    assert app["keys"]["data"]["key"] == encoded[0]
    assert list(changes(app["keys"])) == ["metadata.annotations.copy"]

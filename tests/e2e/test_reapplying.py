"""A person's `kubectl apply` works as it does without driftstamp."""

import copy
import json

import pytest

from tests.e2e.waiting import drained
from tests.sandbox.objects import (
    LAST_APPLIED,
    TRACKING_ID,
    annotations,
    changes,
    config_map,
    content,
    deployment,
    pod_template,
    secret,
    widget,
)

PROBE = {"httpGet": {"port": 80}}
LIVE = {"name": "MODE", "value": "live"}
FROM_FIELD = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


def web(name, **container):
    return deployment(name, template=pod_template(name, **container))


def settings(name, **data):
    return config_map(name, colour="blue", **data)


# What Git has, and the two manifests that a person applies.
APPLIES = {
    "keys": (secret("keys"), secret("keys", user="YWRtaW4=", token="YQ=="), secret("keys")),
    "plain": (secret("plain"), *[secret("plain") | {"stringData": {"token": text}} for text in ("a", "b")]),
    "same": (secret("same"), *[secret("same") | {"stringData": {"token": "a"}}] * 2),
    "settings": (settings("settings"), settings("settings", a="1", b="2"), settings("settings", b="2")),
    "ignored": (settings("ignored"), settings("ignored", tuned="1"), settings("ignored")),
    "probe": (web("probe"), web("probe", livenessProbe=PROBE), web("probe")),
    "same-probe": (web("same-probe"), *[web("same-probe", livenessProbe=PROBE)] * 2),
    "source": (
        web("source"),
        web("source", env=[LIVE, {"name": "A", "value": "1"}]),
        web("source", env=[LIVE, FROM_FIELD]),
    ),
    "scaled": (deployment("scaled"), deployment("scaled", replicas=3), deployment("scaled")),
    "data": (widget("data"), widget("data", limits={"cpu": "1"}, engine="v8"), widget("data", engine="v8")),
}
IGNORED = [{"kind": "ConfigMap", "name": "ignored", "jsonPointers": ["/data/tuned"]}]


def apply(user, app, manifests, *flags):
    items = {"apiVersion": "v1", "kind": "List", "items": manifests}
    return user.kubectl("apply", "-n", app.namespace, *flags, "-f", "-", stdin=items)


@pytest.mark.parametrize("flags", [(), ("--server-side", "--force-conflicts")], ids=["client-side", "server-side"])
@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_a_second_apply_leaves_what_it_does_without_driftstamp(new_app, alice, sync_mode, flags):
    results = []
    for mode in ("surface", "off"):
        app = new_app(sync_mode, mode, ignoreDifferences=IGNORED).deploy(
            *(copy.deepcopy(git) for git, *_ in APPLIES.values())
        )
        for number in (1, 2):
            apply(alice, app, [versions[number] for versions in APPLIES.values()], *flags)
            alice.patch(
                app.git["settings"], {"data": {"patched": "1"}} if number == 1 else {}, fieldManager="kubectl-patch"
            )
        results.append({name: content(app[name]) | {"annotations": None} for name in APPLIES})
        if mode == "surface":
            recorded = {name: [path for path in changes(app[name]) if TRACKING_ID not in path] for name in APPLIES}
            assert [recorded[name] for name in ("keys", "ignored", "probe", "scaled")] == [[]] * 4
            assert sorted(recorded["settings"]) == ["data.b", "data.patched"]
    assert results[0] == results[1]
    assert "token" not in results[0]["keys"]["data"]


def test_one_server_side_apply_is_one_edit(box, new_app, alice):
    """On an object that was applied client-side, kubectl applies, patches managedFields, and applies again."""
    app = new_app().deploy(settings("settings"))
    apply(alice, app, [settings("settings", a="1")], "--server-side", "--force-conflicts")
    drained(box)
    edits = [change for entry in box.driftstamp.history(app.namespace) for change in entry["changes"]]
    assert [change["op"] for change in edits if change["path"] == "data.a"] == ["add"]


def test_applying_argo_cds_own_manifest_removes_a_held_field(new_app, alice):
    app = new_app().deploy(deployment("web"))
    app.self_heal()
    app.refresh()
    manifest = json.loads(annotations(app["web"])[LAST_APPLIED])
    apply(alice, app, [manifest | {"spec": manifest["spec"] | {"replicas": 3}}])
    assert changes(app["web"])["spec.replicas"]["held"]
    apply(alice, app, [manifest])
    assert (app["web"]["spec"]["replicas"], changes(app["web"])) == (1, {})


def test_the_warning_leads_with_what_was_meant_and_says_how_to_apply_again(new_app, alice):
    app = new_app().deploy(config_map("settings"), secret("keys"), config_map("again"))
    for manifest, meant in (
        (config_map("settings", colour="blue", z="1"), "data.z"),
        (secret("keys", user="YWRtaW4=", z="YQ=="), "data.z"),
    ):
        assert apply(alice, app, [manifest]).stderr.startswith(f"Warning: driftstamp: recorded {meant} and")
    assert "added data.z" in annotations(app["settings"])["driftstamp.dev/summary"]
    first = apply(alice, app, [config_map("again", colour="blue", z="1")], "--server-side")
    assert "add --force-conflicts" in first.stderr
    apply(alice, app, [config_map("again", colour="blue", z="2")], "--server-side", "--force-conflicts")
    assert changes(app["again"])["data.z"]["new"] == "2"

"""Objects past a limit, in a cluster."""

import json

import pytest

from tests.e2e.waiting import drained
from tests.sandbox.api import Refused, reference
from tests.sandbox.objects import LABEL, RECORD, changes, config_map, widget
from tests.sandbox.processes import wait

EXTRA = {"data": {"extra": "1"}}


def nested(depth):
    return "[" * depth + "1" + "]" * depth


def write_deep(client, verb, manifest, depth, *flags):
    """Python can't write such JSON, so kubectl does."""
    return client.kubectl(verb, "-f", "-", *flags, stdin=json.dumps(manifest).replace('"DEEP"', nested(depth)))


@pytest.mark.parametrize("depth", [900, 3000])
def test_one_deep_object_hides_no_other(box, new_app, admin, alice, reinstall, depth):
    app = new_app().deploy(widget("odd"), config_map("plain"))
    alice.patch(app.git["plain"], EXTRA)
    # As release 0.1.0 would have stored it.
    box.driftstamp.stop()
    live, change = app["odd"], {"path": "spec.config.a", "op": "add", "new": "DEEP"}
    record = json.dumps({"v": 1, "uid": live["metadata"]["uid"], "changes": [change]}).replace('"DEEP"', nested(depth))
    live["metadata"] |= {"labels": {LABEL: "true"}, "annotations": live["metadata"]["annotations"] | {RECORD: record}}
    write_deep(alice, "replace", live | {"spec": {"config": {"a": "DEEP"}}}, depth)
    target = {"apiVersion": "example.com/v1", "kind": "Widget", "name": "odd", "namespace": app.namespace}
    spec = {
        "action": "Edit",
        "time": live["metadata"]["creationTimestamp"],
        "user": "a",
        "target": target,
        "changes": [change],
    }
    entry = reference("driftstamp.dev/v1alpha1", "ManualEdit", app.name, "driftstamp") | {"spec": spec}
    write_deep(admin, "create", entry, depth)
    application = reference("argoproj.io/v1alpha1", "Application", "odd", app.namespace) | {"spec": {"a": "DEEP"}}
    write_deep(admin, "create", application, depth)
    try:
        reinstall()
        assert changes(alice.patch(app.git["plain"], {"data": {"more": "1"}}))
        warned = alice.kubectl("label", "-n", app.namespace, "widget/odd", "a=1", check=False).stderr
        assert "internal" not in warned
        for command in (["list"], ["scan"], ["history", "-o", "yaml"], ["history", "-o", "diff"]):
            done = box.driftstamp.command(*command, "-A", "--since=1m", "--kind=cm,widget", check=False)
            assert ("data.more" in done.stdout, "internal" in done.stderr) == (command != ["scan"], False), done.stderr
    finally:
        server = admin.acting_as("system:serviceaccount:driftstamp:driftstamp")
        server.delete(entry)
        for kind in ("application", "widget"):
            admin.kubectl(
                "delete",
                "-n",
                app.namespace,
                f"{kind}/odd",
                "--wait=false",
                "--as=system:sandbox",
                "--as-group=system:masters",
            )
        drained(box)


def test_an_edit_of_too_many_fields_is_refused_or_told_of(new_app, alice):
    app, many = new_app().deploy(config_map("settings")), {"data": dict.fromkeys(map(str, range(10_001)), "")}
    assert not changes(alice.patch(app.git["settings"], many, dryRun="All"))
    assert "not recorded because the object has more than 10,000 changed fields" in alice.warnings
    app.set_mode("block")

    def refusal():
        try:
            alice.patch(app.git["settings"], many, dryRun="All")
        except Refused as error:
            return str(error)

    assert "more than 10,000 changed fields" in wait("the mode", refusal)

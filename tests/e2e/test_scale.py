"""`kubectl scale`, whose request can neither see nor patch the parent."""

import pytest

from tests.e2e.waiting import drained, history
from tests.sandbox.api import reference
from tests.sandbox.kubernetes import ALICE
from tests.sandbox.objects import changes, deployment, is_clean, widget
from tests.sandbox.processes import wait


def scale(user, app, target, replicas, *flags):
    return user.kubectl("-n", app.namespace, "scale", target, f"--replicas={replicas}", *flags)


@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_a_scale_is_recorded_on_the_parent(box, new_app, alice, sync_mode):
    rollout = reference("argoproj.io/v1alpha1", "Rollout", "canary") | {"spec": {"replicas": 1}}
    app = new_app(sync_mode).deploy(deployment("web", replicas=1), deployment("db", "StatefulSet"), rollout)
    scale(alice, app, "deploy/web", 9, "--dry-run=server")
    for target in ("deploy/web", "sts/db", "rollout/canary"):
        assert "recorded this scale" in scale(alice, app, target, 3).stderr
    for name in app.git:
        change = wait("the record", lambda name=name: changes(app[name]))["spec.replicas"]
        assert (change["user"], change["old"], change["new"]) == (ALICE, 1, 3)
        assert bool(change.get("held")) == (name == "db")
    assert [(entry["action"], entry["outcome"]) for entry in history(box, app.namespace, 3)] == [
        ("Scale", "Confirmed")
    ] * 3

    scale(alice, app, "deploy/web", 0)
    wait("the second scale", lambda: changes(app["web"])["spec.replicas"]["new"] == 0)
    assert changes(app["web"])["spec.replicas"]["old"] == 1
    app.sync()
    assert {name: app[name]["spec"]["replicas"] for name in app.git} == {"web": 1, "db": 3, "canary": 1}
    assert is_clean(app["web"])
    scale(alice, app, "sts/db", 1)
    wait("the undo", lambda: is_clean(app["db"]))


@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_a_burst_of_scales_is_recorded_from_its_start(box, new_app, alice, sync_mode):
    bursts = {"up": (3, 4, 5), "dip": (5, 0, 4, 5), "back": (3, 4, 2), "bounce": (0, 2), "off": (3, 0)}
    app = new_app(sync_mode).deploy(*(deployment(name, replicas=2) for name in bursts), deployment("undeclared"))
    bursts["undeclared"] = (3, 4, 1)
    for name, counts in bursts.items():
        for count in counts:
            alice.patch(app.git[name], {"spec": {"replicas": count}}, subresource="/scale")
    history(box, app.namespace, 17)
    drained(box)
    for name in ("up", "dip", "off"):
        change = changes(app[name])["spec.replicas"]
        assert (change["old"], change["new"], change["declared"]) == (2, bursts[name][-1], True)
    assert not [name for name in ("back", "bounce", "undeclared") if not is_clean(app[name])]


def test_a_controllers_scale_to_zero_is_no_part_of_a_burst(new_app, alice, operator):
    app = new_app().deploy(deployment("web"))
    operator.patch(app.git["web"], {"spec": {"replicas": 0}}, subresource="/scale")
    alice.patch(app.git["web"], {"spec": {"replicas": 1}}, subresource="/scale")
    change = wait("the record", lambda: changes(app["web"]))["spec.replicas"]
    assert (change["old"], change["new"]) == (0, 1)


def test_a_custom_kind_needs_its_right(box, new_app, alice, reinstall):
    app = new_app().deploy(widget("database", replicas=1))
    scale(alice, app, "widget/database", 2)
    (entry,) = history(box, app.namespace, 1)
    assert (entry["outcome"], entry["note"]) == ("Unconfirmed", "driftstamp may not read widgets")
    reinstall({"rbac": {"scale": [{"apiGroups": ["example.com"], "resources": ["widgets"]}]}})
    scale(alice, app, "widget/database", 3)
    assert wait("the record", lambda: changes(app["database"]))["spec.replicas"]["new"] == 3


def test_untracked_and_ignored_scales_leave_nothing(box, new_app, alice, operator, mode):
    ignored = [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]
    app = new_app(mode=mode, ignoreDifferences=ignored).deploy(deployment("web", replicas=1))
    other = deployment("other")
    other["metadata"]["namespace"] = app.namespace
    operator.create(other)
    for target in ("deploy/web", "deploy/other"):
        assert scale(alice, app, target, 2).stderr == ""
    drained(box)
    assert box.driftstamp.history(app.namespace, kind="Deployment") == []
    assert is_clean(app["web"])

"""The main job, in each way that Argo CD syncs."""

import copy
import json

import pytest

from tests.e2e.waiting import assert_settles, reviews
from tests.sandbox.api import run
from tests.sandbox.kubernetes import ALICE, BOB
from tests.sandbox.objects import (
    CONTAINER,
    LAST_APPLIED,
    MARKER,
    TRACKING_ID,
    annotations,
    changes,
    config_map,
    content,
    deployment,
    in_container,
    in_pod,
    is_clean,
    role,
    service,
    widget,
    with_env,
)
from tests.sandbox.processes import wait

POD = "spec.template.spec"
VOLUME = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
MOUNT = {"containers": [{"name": "app", "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}]}
RULE = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}

# The manifest in Git, the patch, and the paths that must be recorded.
EDITS = [
    (deployment("env"), with_env("DEBUG"), [f"{CONTAINER}.env[name=DEBUG]"]),
    (
        deployment("volume"),
        in_pod(**VOLUME, **MOUNT),
        [f"{POD}.volumes[name=scratch]", f"{CONTAINER}.volumeMounts[mountPath=/scratch]"],
    ),
    (
        deployment("port"),
        in_container(ports=[{"containerPort": 9000}]),
        [f"{CONTAINER}.ports[containerPort=9000,protocol=TCP]"],
    ),
    (deployment("toleration"), in_pod(tolerations=[{"key": "gpu", "operator": "Exists"}]), [f"{POD}.tolerations"]),
    (
        deployment("sidecar"),
        in_pod(containers=[{"name": "proxy", "image": "proxy:1"}]),
        [f"{POD}.containers[name=proxy]"],
    ),
    (
        deployment("limit"),
        in_container(resources={"limits": {"memory": "1Gi"}}),
        [f"{CONTAINER}.resources.limits.memory"],
    ),
    (deployment("selector"), in_pod(nodeSelector={"disk": "ssd"}), [f"{POD}.nodeSelector.disk"]),
    (deployment("default"), {"spec": {"revisionHistoryLimit": 3}}, ["spec.revisionHistoryLimit"]),
    (deployment("account"), in_pod(serviceAccountName="a"), [f"{POD}.serviceAccountName", f"{POD}.serviceAccount"]),
    (deployment("paused"), {"spec": {"paused": True}}, ["spec.paused"]),
    (deployment("image"), in_container(image="app:2"), [f"{CONTAINER}.image"]),
    (deployment("label"), {"metadata": {"labels": {"example.com/team": "a"}}}, ['metadata.labels["example.com/team"]']),
    (service("service"), {"spec": {"ports": [{"name": "admin", "port": 81}]}}, ["spec.ports[port=81,protocol=TCP]"]),
    (config_map("removed", a="1", b="2"), {"data": {"b": None}}, ["data.b"]),
    (widget("custom"), {"spec": {"limits": {"memory": "1Gi"}}}, ["spec.limits.memory"]),
    (widget("unknown", config={"a": {"b": 1}}), {"spec": {"config": {"a": {"c": {"d": 2}}}}}, ["spec.config.a.c.d"]),
    (widget("atomic", rules=[{"a": 1}]), {"spec": {"rules": [{"a": 1, "b": 2}]}}, ["spec.rules"]),
    (
        widget("keyed", routes=[{"host": "a"}]),
        {"spec": {"routes": [{"host": "a"}, {"host": "<b&c>"}]}},
        ['spec.routes[host="<b&c>"]'],
    ),
    (role("role"), {"rules": [*role("role")["rules"], RULE]}, ["rules"]),
]


def edit(user, manifest, patch, **params):
    return user.patch(manifest, patch, "merge" if "example.com" in manifest["apiVersion"] else "strategic", **params)


def test_edits_are_recorded_shown_and_reverted(new_app, alice, sync_mode):
    app = new_app(sync_mode)
    cluster_scoped = (widget(f"{app.name}-gadget", "Gadget"), {"spec": {"limits": {"cpu": "1"}}}, ["spec.limits.cpu"])
    edits = copy.deepcopy([*EDITS, cluster_scoped])
    app.deploy(*(manifest for manifest, *_ in edits))
    before = {name: content(app[name]) for name in app.git}

    for manifest, patch, paths in edits:
        recorded = changes(edit(alice, manifest, patch, fieldManager="kubectl-patch"))
        assert sorted(recorded) == sorted(paths)
        for change in recorded.values():
            assert (change["user"], change["manager"], change.get("held")) == (ALICE, "kubectl-patch", None)
        assert "the next sync will revert it" in alice.warnings
    assert changes(app["image"])[f"{CONTAINER}.image"].items() >= {"old": "app:1", "new": "app:2"}.items()
    assert changes(app["removed"])["data.b"].items() >= {"op": "remove", "old": "2"}.items()

    wait("all to be OutOfSync with no refresh", lambda: app.out_of_sync() == set(app.git), 40)
    unseen = [name for name in app.git if content((sides := app.diff(name))[0]) == content(sides[1])]
    assert not unseen

    app.sync()
    assert {name: content(app[name]) for name in app.git} == before
    assert [name for name in app.git if not is_clean(app[name])] == []

    app.wait_for("Synced")
    app.self_heal()
    wait(
        "driftstamp to know of self-heal",
        lambda: edit(alice, *edits[0][:2], dryRun="All") and "at once" in alice.warnings,
    )
    edit(alice, *edits[0][:2])
    app.wait("self-heal", lambda: content(app["env"]) == before["env"])
    assert_settles(app)
    assert is_clean(app["env"])


def test_an_edit_in_the_ui_is_attributed_to_it(new_app, sync_mode):
    app = new_app(sync_mode).deploy(config_map("settings"), widget("database"))
    app.patch_in_ui("settings", {"data": {"extra": "1"}})
    app.patch_in_ui("database", {"spec": {"limits": {"memory": "1Gi"}}})
    for name, path in (("settings", "data.extra"), ("database", "spec.limits.memory")):
        change = changes(app[name])[path]
        assert change["user"] == "system:serviceaccount:argocd:argocd-server"
        assert (change["manager"], change["shared"]) == ("argocd-server", True)
    app.wait("OutOfSync", lambda: app.out_of_sync() == set(app.git))
    app.sync()
    assert app["settings"]["data"] == {"colour": "blue"}
    assert "limits" not in app["database"]["spec"]


def test_every_tool_is_manual(box, new_app, alice, sync_mode, tmp_path):
    tools = ("apply", "server-side", "replace", "helm", "node-fetch")
    app = new_app(sync_mode).deploy(*map(config_map, tools))
    before = {name: content(app[name]) for name in tools}

    def edited(name):
        return copy.deepcopy(app.git[name]) | {"data": {"colour": "blue", "extra": "1"}}

    alice.kubectl("apply", "-f", "-", stdin=edited("apply"))
    alice.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=edited("server-side"))
    alice.kubectl("replace", "-f", "-", stdin=edited("replace"))
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: hand, version: 1.0.0}")
    (tmp_path / "templates/map.yaml").write_text(json.dumps(edited("helm")))
    helm = ["helm", "upgrade", "--install", "--take-ownership", "-n", app.namespace, "hand", tmp_path]
    run(helm, env=box.driftstamp.environment(alice))
    alice.using("node-fetch/3").patch(app.git["node-fetch"], {"data": {"extra": "1"}})

    recorded = {name: changes(app[name])["data.extra"] for name in tools}
    assert {change["user"] for change in recorded.values()} == {ALICE}
    managers = ["kubectl-client-side-apply", "kubectl", "kubectl-replace", "helm", "node-fetch"]
    assert [change["manager"] for change in recorded.values()] == managers
    assert changes(app["replace"])[f'metadata.annotations["{TRACKING_ID}"]']["op"] == "remove"
    app.wait("OutOfSync", lambda: app.out_of_sync() == set(tools))
    app.sync()
    assert {name: content(app[name]) for name in tools} == before
    assert not [json.dumps(app[name]["metadata"]) for name in tools if not is_clean(app[name])]
    app.wait_for("Synced")


def test_edits_add_up_and_undoing_them_leaves_no_trace(new_app, alice, bob, sync_mode):
    app = new_app(sync_mode).deploy(deployment("web"))
    web, original = app.git["web"], app["web"]
    set_env = ("-n", app.namespace, "set", "env", "deploy/web")
    assert "OutOfSync" in alice.kubectl(*set_env, "FIRST=1").stderr
    edit(bob, web, {"spec": {"revisionHistoryLimit": 3}})
    both = changes(edit(bob, web, {"spec": {"revisionHistoryLimit": 4}}))
    assert [(change["user"], change.get("old"), change["new"]) for change in both.values()] == [
        (ALICE, None, {"name": "FIRST", "value": "1"}),
        (BOB, 10, 4),
    ]
    alice.kubectl(*set_env, "FIRST-")
    assert list(changes(app["web"])) == ["spec.revisionHistoryLimit"]
    assert annotations(app["web"])[MARKER].startswith(f"{BOB} changed spec.revisionHistoryLimit")

    undone = edit(bob, web, {"spec": {"revisionHistoryLimit": 10}})
    assert is_clean(undone)
    assert annotations(undone).get(LAST_APPLIED) == annotations(original).get(LAST_APPLIED)

    def owners(live):
        return {
            entry["manager"]: entry["fieldsV1"]
            for entry in live["metadata"]["managedFields"]
            if "subresource" not in entry
        }

    assert owners(undone) == owners(original)
    assert not app.refresh()


def test_rollout_undo_brings_back_no_stale_record(new_app, alice, bob, admin, sync_mode):
    app = new_app(sync_mode).deploy(deployment("web"))

    def revision(number):
        wait("the rollout", lambda: annotations(app["web"]).get("deployment.kubernetes.io/revision") == str(number))

    revision(1)
    edit(alice, app.git["web"], with_env("DEBUG"))
    revision(2)
    app.sync()
    revision(3)
    assert any(MARKER in annotations(copy) for copy in admin.list("apps/v1", "ReplicaSet", app.namespace))
    bob.kubectl("-n", app.namespace, "rollout", "undo", "deploy/web")
    assert {path: change["user"] for path, change in changes(app["web"]).items()} == {
        f"{CONTAINER}.env[name=DEBUG]": BOB
    }
    app.wait_for("OutOfSync")
    app.sync()
    assert is_clean(app["web"])
    assert "DEBUG" not in json.dumps(app["web"]["spec"])


def test_an_object_without_managed_fields(new_app, alice, operator, sync_mode):
    app = new_app(sync_mode).deploy(deployment("web"))
    before = content(app["web"])
    cleared = operator.patch(app.git["web"], {"metadata": {"managedFields": [{}]}})
    assert is_clean(cleared)
    assert "managedFields" not in cleared["metadata"]
    assert list(changes(edit(alice, app.git["web"], with_env("DEBUG")))) == [f"{CONTAINER}.env[name=DEBUG]"]
    app.wait_for("OutOfSync")
    app.sync()
    assert content(app["web"]) == before
    assert is_clean(app["web"])
    app.wait_for("Synced")


def test_git_adopts_an_edit_and_later_drops_it(new_app, alice, sync_mode):
    app = new_app(sync_mode).deploy(widget("database"))
    edit(alice, app.git["database"], {"spec": {"limits": {"memory": "1Gi"}}})
    app.commit(widget("database", limits={"memory": "1Gi"})).sync()
    assert is_clean(app["database"])
    assert app["database"]["spec"]["limits"] == {"memory": "1Gi"}
    # Under Replace, Argo CD keeps no copy of what it applied, so its diff shows no removal from Git.
    app.commit(widget("database")).wait_for("Synced" if sync_mode == "replace" else "OutOfSync")
    app.sync()
    assert "limits" not in app["database"]["spec"]


@pytest.mark.parametrize(
    ("label", "recorded", "seen"), [("off", 0, 0), ("audit", 1, 0), ("surface", 1, 1), ("surfcae", 1, 1)]
)
def test_modes(box, new_app, alice, label, recorded, seen):
    app = new_app(mode=label)
    assert ("unknown mode 'surfcae'" in app.target.warnings) == (label == "surfcae")
    app.deploy(config_map("settings"))
    assert len(changes(alice.patch(app.git["settings"], {"data": {"extra": "1"}}))) == recorded
    assert ("unknown mode" in alice.warnings) == (label == "surfcae")
    assert len(app.refresh()) == seen
    app.sync()
    assert ("extra" not in app["settings"]["data"]) == seen
    assert len(changes(app["settings"])) == recorded - seen


def test_only_manual_edits_to_tracked_objects_call_the_webhook(box, new_app, alice, operator):
    app = new_app().deploy(config_map("tracked"))
    untracked = config_map("untracked")
    untracked["metadata"] |= {"namespace": app.namespace, "labels": {"app.kubernetes.io/instance": app.name}}
    before = reviews(box)
    operator.create(untracked)
    alice.patch(untracked, {"data": {"a": "1"}})
    alice.delete(untracked)
    operator.patch(app.git["tracked"], {"data": {"a": "1"}})
    app.commit(config_map("tracked", colour="red")).sync()
    assert reviews(box) == before
    alice.patch(app.git["tracked"], {"data": {"b": "1"}})
    assert reviews(box) == before + 1

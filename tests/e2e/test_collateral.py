"""Under auto-sync, an edit costs nothing but that edit."""

import json
import time

import pytest

from tests.e2e.policies import label_policy
from tests.sandbox.api import reference
from tests.sandbox.objects import (
    MARKER,
    annotations,
    changes,
    claim,
    config_map,
    deployment,
    hook,
    is_clean,
    pod_template,
    secret,
    widget,
    with_env,
    with_sync_options,
)
from tests.sandbox.processes import wait
from tests.sandbox.tools import ARGOCD

HEAL = {"selfHeal": True}
LABEL = {"metadata": {"labels": {"team": "a"}}}
REPLICAS = {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
SECRET_DATA = {"kind": "Secret", "jsonPointers": ["/data"]}


def reasons(live):
    return [change.get("reason") for change in changes(live).values()]


@pytest.mark.parametrize(("options", "reason"), [("Force=true,Replace=true", "force"), ("Replace=true", "replace")])
def test_a_label_makes_no_claim_or_job_again(team_app, alice, options, reason):
    pod = {"spec": pod_template("job")["spec"] | {"restartPolicy": "Never"}}
    job = reference("batch/v1", "Job", "job") | {"spec": {"suspend": True, "template": pod}}
    app = team_app(automated=HEAL, options=["ApplyOutOfSyncOnly=true"])
    app.deploy(with_sync_options(claim("data"), options), with_sync_options(job, options))
    uids, synced = [app[name]["metadata"]["uid"] for name in app.git], app.last_sync()
    for manifest in app.git.values():
        assert reasons(alice.patch(manifest, LABEL)) == [reason]
    assert not app.settle()
    assert ([app[name]["metadata"]["uid"] for name in app.git], app.last_sync()) == (uids, synced)


def test_ignored_fields_stay_while_the_edit_is_reverted(team_app, alice, operator, sync_mode):
    app = team_app(sync_mode, automated=HEAL, ignoreDifferences=[REPLICAS, SECRET_DATA])
    app.deploy(deployment("web", replicas=1), secret("keys", password="cGxhY2Vob2xkZXI="))
    operator.patch(app.git["web"], {"spec": {"replicas": 7}}, subresource="/scale")
    operator.patch(app.git["keys"], {"data": {"password": "cmVhbA=="}})
    # One at a time: Argo CD 3.1's server-side diff, by itself, syncs an object that is written to while it compares.
    for name, reason in (("keys", "ignored-secret"), ("web", None)):
        time.sleep(0.5)
        assert reasons(alice.patch(app.git[name], LABEL)) == [reason]
        time.sleep(0.5)
        assert not app.settle()
    assert (app["web"]["spec"]["replicas"], is_clean(app["web"]), "labels" in app["web"]["metadata"]) == (
        7,
        True,
        False,
    )
    assert (app["keys"]["data"]["password"], MARKER in annotations(app["keys"])) == ("cmVhbA==", False)


def test_respecting_ignored_fields_lifts_the_hold_on_a_secret_unless_git_has_string_data(team_app, alice, operator):
    plain = reference("v1", "Secret", "plain") | {"stringData": {"password": "placeholder"}}
    app = team_app(automated=HEAL, options=["RespectIgnoreDifferences=true"], ignoreDifferences=[SECRET_DATA])
    app.deploy(secret("keys", password="cGxhY2Vob2xkZXI="), plain)
    for manifest in app.git.values():
        operator.patch(manifest, {"data": {"password": "cmVhbA=="}})
    assert [reasons(alice.patch(manifest, LABEL)) for manifest in app.git.values()] == [[None], ["ignored-secret"]]
    assert not app.settle()
    assert [(app[name]["data"]["password"], is_clean(app[name])) for name in app.git] == [
        ("cmVhbA==", True),
        ("cmVhbA==", False),
    ]


@pytest.mark.parametrize("self_heal", [False, True])
@pytest.mark.parametrize("delete_policy", ["BeforeHookCreation", "HookSucceeded"])
def test_after_a_commit_elsewhere_an_edit_runs_no_hook(team_app, alice, self_heal, delete_policy):
    app = team_app(automated={"selfHeal": self_heal}).deploy(deployment("web"), hook("migrate", delete_policy))
    if self_heal:
        # This sync takes the hook's place in the status.
        alice.patch(app.git["web"], with_env("EARLIER"), "strategic")
        assert not app.settle()
    app.commit_elsewhere()
    alice.patch(app.git["web"], with_env("DEBUG"), "strategic")
    assert "held it (the sync that it would start would run hooks). A sync will leave it" in alice.warnings
    assert not app.settle()
    assert (app.full_syncs(), reasons(app["web"])) == (1, ["wider-sync"])


def test_manifest_generate_paths_does_not_keep_drift_from_running_hooks(team_app, alice):
    """Which is why it lifts no hold. Argo CD alone shows it, with an edit that its own diff sees."""
    app = team_app(automated=HEAL, mode="off")
    app.manifest["metadata"]["annotations"]["argocd.argoproj.io/manifest-generate-paths"] = "."
    app.deploy(config_map("settings"), hook("migrate")).commit_elsewhere()
    alice.patch(app.git["settings"], {"data": {"colour": "red"}})
    wait("the sync", lambda: app["settings"]["data"]["colour"] == "blue")
    app.settle()
    assert app.full_syncs() == (1 if ARGOCD < "3.2" else 2)


@pytest.mark.parametrize(
    ("sibling", "options", "ignored", "reason"),
    [
        (lambda: claim("data"), [], [], None),
        (lambda: with_sync_options(claim("data"), "Force=true,Replace=true"), [], [], "wider-sync"),
        (lambda: with_sync_options(claim("data"), "Force=true,Replace=true"), ["ApplyOutOfSyncOnly=true"], [], None),
        (lambda: deployment("data", replicas=1), [], [REPLICAS], "wider-sync"),
        (lambda: deployment("data", replicas=1), ["RespectIgnoreDifferences=true"], [REPLICAS], None),
    ],
    ids=["plain", "remade", "remade but passed over", "scaled", "scaled but respected"],
)
def test_in_a_shared_repository_an_edit_is_reverted_if_the_sync_does_nothing_else(
    team_app, alice, operator, sibling, options, ignored, reason
):
    app = team_app(automated=HEAL, options=options, ignoreDifferences=ignored).deploy(config_map("settings"), sibling())
    if ignored:
        operator.patch(app.git["data"], {"spec": {"replicas": 7}}, subresource="/scale")
    before = app.commit_elsewhere()["data"]
    assert reasons(alice.patch(app.git["settings"], {"data": {"extra": "1"}})) == [reason]
    assert not app.settle()
    assert ("extra" in app["settings"]["data"]) == bool(reason)
    assert (app["data"]["metadata"]["uid"], app["data"]["spec"]) == (before["metadata"]["uid"], before["spec"])


@pytest.mark.parametrize(("options", "reason"), [([], "wider-sync"), (["RespectIgnoreDifferences=true"], None)])
def test_a_full_sync_and_the_self_heal_that_follows_it_leave_the_replicas(team_app, alice, operator, options, reason):
    app = team_app(automated=HEAL, options=["ApplyOutOfSyncOnly=true", *options], ignoreDifferences=[REPLICAS])
    app.deploy(deployment("web", replicas=1))
    operator.patch(app.git["web"], {"spec": {"replicas": 7}}, subresource="/scale")
    assert reasons(alice.patch(app.commit_elsewhere().git["web"], LABEL)) == [reason]
    assert not app.settle()
    assert (app["web"]["spec"]["replicas"], is_clean(app["web"])) == (7, reason is None)


def test_an_edit_prunes_nothing_that_argo_cd_was_leaving(team_app, alice):
    generated = config_map("generated")
    generated["metadata"]["annotations"] = {"argocd.argoproj.io/compare-options": "IgnoreExtraneous"}
    app = team_app(automated=HEAL | {"prune": True}).deploy(config_map("settings"), generated)
    del app.git["generated"]
    assert app.commit().settle() == {"generated"}
    assert reasons(alice.patch(app.git["settings"], LABEL)) == ["wider-sync"]
    app.settle()
    assert alice.find(generated)


@pytest.mark.parametrize("sync_mode", ["server", "server-ssd", "client-ssd"])
def test_empty_maps_and_lists_come_back_in_one_sync(new_app, alice, sync_mode):
    empty = {"limits": {}, "features": [], "routes": []}
    app = new_app(sync_mode).deploy(widget("database", **empty))
    before = app["database"]["spec"]
    alice.patch(app.git["database"], {"spec": {"limits": {"cpu": "1"}, "features": ["a"], "routes": [{"host": "a"}]}})
    alice.patch(app.git["database"], {"spec": {"features": ["b"]}})
    assert app.refresh() == {"database"}
    app.sync()
    assert (app["database"]["spec"], is_clean(app["database"]), app.refresh()) == (before, True, set())


@pytest.mark.parametrize("self_heal", [False, True])
@pytest.mark.parametrize("sync_mode", ["client", "server", "server-ssd"])
def test_a_revert_that_a_policy_refuses_is_backed_out_and_loses_no_deploy(
    box, team_app, admin, alice, sync_mode, self_heal
):
    app = team_app(sync_mode, automated={"selfHeal": self_heal}).deploy(deployment("web"))
    admin.patch(reference("v1", "Namespace", app.namespace), {"metadata": {"labels": {"guard": "team"}}})
    with label_policy(admin):
        alice.patch(app.git["web"], LABEL)
        app.settle()
        app.deploy(deployment("web", template=pod_template("web", image="app:2")))
    assert app["web"]["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"
    assert (app["web"]["metadata"]["labels"]["team"], reasons(app["web"])) == ("a", ["refused"])


def test_a_parameter_on_a_child_that_prunes_is_held(box, team_app, alice):
    child = team_app(automated=HEAL | {"prune": True}, parent=True)
    child.commit()
    (child.folder / "templates").mkdir()
    (child.folder / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (child.folder / "templates/settings.yaml").write_text(json.dumps(config_map("settings")))
    (child.folder / "templates/claim.yaml").write_text(
        "{{ if .Values.disk }}" + json.dumps(claim("data")) + "{{ end }}"
    )
    child.point_at_head().settle()
    parameter = {"spec": {"source": {"helm": {"parameters": [{"name": "disk", "value": "true"}]}}}}
    assert reasons(alice.patch(child.manifest, parameter)) == ["prunes"]
    assert "A sync will leave it" in alice.warnings
    child.settle()
    made = alice.get(reference("v1", "PersistentVolumeClaim", "data", child.namespace))
    child.parent.deploy(config_map("unrelated"))
    child.settle()
    assert alice.get(made)["metadata"].items() >= {"uid": made["metadata"]["uid"]}.items()
    assert "deletionTimestamp" not in alice.get(made)["metadata"]


def test_an_unknown_application_gets_no_sync(box, team_app, alice, reinstall):
    app = team_app(automated=HEAL).deploy(config_map("settings"))
    reinstall(argocd={"namespace": "elsewhere", "hubKubeconfig": str(box.driftstamp.account.kubeconfig)})
    synced = app.last_sync()
    assert reasons(alice.patch(app.git["settings"], LABEL)) == ["unknown-app"]
    assert (app.settle(), app.last_sync()) == (set(), synced)


@pytest.mark.parametrize("is_named_first", [True, False])
def test_a_held_field_is_kept_from_the_manager_that_the_application_migrates(new_app, admin, alice, is_named_first):
    app = new_app("server").deploy(secret("keys"))
    naming = {"metadata": {"annotations": {"argocd.argoproj.io/client-side-apply-migration-manager": "kubectl-edit"}}}
    for step in (0, 1) if is_named_first else (1, 0):
        if step:
            alice.patch(app.git["keys"], {"data": {"token": "YQ=="}}, fieldManager="kubectl-edit")
        else:
            admin.patch(app.manifest, naming)
            app.refresh()
    app.sync()
    app.sync()
    assert (app["keys"]["data"]["token"], reasons(app["keys"])) == ("YQ==", ["sensitive"])


@pytest.mark.parametrize("sync_mode", ["client", "server", "replace"])
def test_a_self_heal_that_is_repeated_from_a_stale_cache_resets_nothing(team_app, admin, operator, sync_mode):
    app = team_app(sync_mode, automated=HEAL, ignoreDifferences=[REPLICAS]).deploy(deployment("web", replicas=1))
    operator.patch(app.git["web"], {"spec": {"replicas": 7}}, subresource="/scale")
    healing = {"revision": app.revision, "resources": [{"group": "apps", "kind": "Deployment", "name": "web"}]}
    healing["syncOptions"] = app.manifest["spec"]["syncPolicy"]["syncOptions"]
    admin.patch(app.manifest, {"operation": {"initiatedBy": {"automated": True}, "sync": healing}})
    assert not app.settle()
    assert app.last_sync()["operation"]["sync"]["resources"] == healing["resources"]
    assert (app["web"]["spec"]["replicas"], is_clean(app["web"])) == (7, True)


def test_under_replace_self_heal_still_restores_a_count_that_equals_the_default(team_app, operator):
    app = team_app("replace", automated=HEAL).deploy(deployment("web", replicas=1))
    for count in (3, 4):
        operator.patch(app.git["web"], {"spec": {"replicas": count}}, subresource="/scale")
        assert (app.settle(20), app["web"]["spec"]["replicas"]) == (set(), 1)

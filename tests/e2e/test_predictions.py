"""What a warning, a plan, `explain` and `doctor` say is what Argo CD then does, also for a user who is no admin."""

import json
import re
import time

import pytest

from tests.sandbox.api import reference
from tests.sandbox.objects import annotations, changes, config_map, deployment, hook, is_clean, secret, with_env
from tests.sandbox.processes import wait
from webhook.model.times import seconds_at

HEAL = {"selfHeal": True}
EXTRA = {"data": {"extra": "1"}}


def explain(box, app, target, user=None):
    return json.loads(box.driftstamp.command("explain", "-n", app.namespace, target, "-ojson", user=user).stdout)


def test_an_editors_plan_is_what_happens(box, team_app, editor_in):
    app = team_app(automated=HEAL, mode="audit").deploy(deployment("web"), secret("keys"))
    editor = editor_in(app)
    editor.patch(app.git["web"], with_env("DEBUG"), "strategic")
    editor.patch(app.git["keys"], {"data": {"token": "YQ=="}})
    app.set_mode("surface")
    surface = ("surface", "--all", "-n", app.namespace, "--kind", "deploy,secret")
    plan = box.driftstamp.command(*surface, "--dry-run", user=editor)
    assert re.search(r"removed by self-heal at once: .*env\[name=DEBUG\]", plan.stdout)
    assert ("stays, held: data.token" in plan.stdout, plan.stderr) == (True, "")
    assert not app.settle()
    assert changes(app["web"])
    box.driftstamp.command(*surface, "--yes", user=editor)
    assert not app.settle()
    assert ("DEBUG" in json.dumps(app["web"]["spec"]), "token" in app["keys"]["data"]) == (False, True)


def test_explain_and_doctor_tell_an_editor_the_truth_or_that_they_cannot(box, team_app, editor_in):
    app, viewed = (
        team_app(automated=HEAL, mode="block").deploy(config_map("settings")),
        team_app().deploy(config_map("settings")),
    )
    editor = editor_in(app)
    told = explain(box, app, "cm/settings", editor)
    assert (told["mode"], told["outcome"]) == (f"block (the label of namespace {app.namespace})", "denied")
    app.set_mode("surface")
    then = wait("surface mode", lambda: explain(box, app, "cm/settings", editor).get("then"))
    assert then == [f"Argo CD shows {app.name} as OutOfSync, and self-heal will revert it at once."]
    assert is_clean(app["settings"])
    app.set_mode("off")
    wait("mode off", lambda: "not recorded" in explain(box, app, "cm/settings", editor)["outcome"])

    box.kubernetes.bind("view", {"kind": "User", "name": told["user"]}, viewed.namespace)
    told = explain(box, viewed, "cm/settings", editor)
    assert (told["mode"].startswith("can't tell"), told["outcome"].startswith("can't tell")) == (True, True)
    report = box.driftstamp.command("doctor", user=editor, check=False).stdout
    assert ("there is no" in report, "you may not read argocd-cm" in report) == (False, True)


def test_a_closed_sync_window_is_named(team_app, alice):
    app = team_app(automated=HEAL).deploy(config_map("settings"))
    app.close_window()
    app.settle()
    alice.patch(app.git["settings"], EXTRA)
    assert "self-heal will revert it when its sync window opens" in alice.warnings
    assert (app.settle(), "extra" in app["settings"]["data"]) == ({"settings"}, True)
    app.close_window(False)
    assert (app.settle(), "extra" in app["settings"]["data"]) == (set(), False)


def test_an_ignored_marker_is_not_promised_to_show(team_app, alice):
    app = team_app(automated=HEAL, ignoreDifferences=[{"kind": "ConfigMap", "jsonPointers": ["/metadata/annotations"]}])
    alice.patch(app.deploy(config_map("settings")).git["settings"], EXTRA)
    assert "(ignoreDifferences hides the marker from Argo CD). A sync will leave it" in alice.warnings
    assert not app.settle()
    app.sync()
    assert list(changes(app["settings"])) == ["data.extra"]


@pytest.mark.parametrize("sync_mode", ["server", "server-ssd"])
def test_a_secrets_hand_over_is_in_the_diff_that_argo_cd_caches(new_app, alice, sync_mode):
    """That diff is what the UI shows, and what ApplyOutOfSyncOnly may go by."""
    app = new_app(sync_mode).deploy(secret("keys"))
    before = annotations(app["keys"])
    alice.patch(app.git["keys"], {"metadata": {"labels": {"a": "1"}}})
    assert app.refresh() == {"keys"}
    assert ["a" in (side["metadata"].get("labels") or {}) for side in app.diff("keys")] == [True, False]
    app.sync()
    assert (annotations(app["keys"]), "labels" in app["keys"]["metadata"], app.refresh()) == (before, False, set())


def test_the_wait_under_argo_cds_default_backoff(box, team_app, alice):
    box.argocd.start_controller(default_backoff=True)
    try:
        app = team_app(automated=HEAL).deploy(config_map("settings"))
        while app.last_sync()["operation"]["sync"].get("autoHealAttemptsCount", 0) < 3:
            alice.patch(app.git["settings"], EXTRA)
            app.settle()
        alice.patch(app.git["settings"], EXTRA)
        promised = time.time() + int(re.search(r"will revert it in about (\d+) s", alice.warnings)[1])
        app.settle()
        state = app.last_sync()
        assert state["operation"]["sync"]["autoHealAttemptsCount"] == 4
        assert seconds_at(state["startedAt"]) >= promised - 2
        assert is_clean(app["settings"])
    finally:
        box.argocd.start_controller()


def test_a_kind_that_no_webhook_is_sent(box, new_app, alice):
    app = new_app(mode="block")
    app.deploy(reference("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", app.name))
    try:
        told = explain(box, app, f"validatingwebhookconfiguration/{app.name}")
        assert told["outcome"].startswith("allowed, and not recorded: the API server sends this kind to no webhook")
        assert is_clean(
            alice.patch(app.git[app.name], {"metadata": {"labels": {"a": "1"}}}, fieldManager="kubectl-label")
        )
        assert "metadata.labels.a" in box.driftstamp.command("scan", "-A", "--app", app.name).stdout
    finally:
        alice.delete(app.git[app.name])


def test_doctor_names_what_forces_a_hold_and_its_remedy_lifts_it(box, team_app, admin, alice, operator):
    ignored = [{"kind": "Secret", "jsonPointers": ["/data/password"]}]
    keyed = team_app(automated=HEAL, ignoreDifferences=ignored).deploy(secret("keys", password="YQ=="))
    hooked = team_app(automated=HEAL).deploy(config_map("settings"), hook("migrate")).commit_elsewhere()
    unhealed = team_app(automated={}).deploy(config_map("settings")).commit_elsewhere()
    plain = team_app(automated=HEAL).deploy(config_map("settings")).commit_elsewhere()
    report = box.driftstamp.command("doctor", check=False).stdout
    advice = dict(re.findall(r"^ +(team-\d+): .*\n +Fix: (.*)", report, re.MULTILINE))
    assert ("note  Applications whose settings force a hold" in report, plain.name in advice) == (True, False)
    pinned = hooked.last_sync()["syncResult"]["revision"]
    for app, words, change in (
        (keyed, "RespectIgnoreDifferences=true", {"syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}),
        (unhealed, "selfHeal: true", {"syncPolicy": {"automated": HEAL}}),
        (hooked, "targetRevision", {"source": {"targetRevision": pinned}}),
    ):
        manifest, label = next(iter(app.git.values())), {"metadata": {"labels": {"a": "1"}}}
        assert words in advice[app.name]
        assert "held" in changes(alice.patch(manifest, label, dryRun="All"))["metadata.labels.a"]
        admin.patch(app.manifest, {"spec": change})
        if app is hooked:
            assert "sync it" in advice[app.name]
            app.revision = pinned
            app.sync()
        app.settle()
        assert "held" not in changes(alice.patch(manifest, label, dryRun="All"))["metadata.labels.a"]

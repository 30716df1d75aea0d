"""Hotfixes that survive self-heal, made by someone who has only the `edit` role and perhaps the unlock role."""

import json
import re
import shlex
import sys
import time

import pytest

from tests.e2e.runbook import follow
from tests.e2e.waiting import drained, history
from tests.sandbox.api import reference, run
from tests.sandbox.kubernetes import CAROL
from tests.sandbox.objects import (
    changes,
    config_map,
    deployment,
    in_container,
    is_clean,
    pod_template,
    secret,
    with_env,
    with_sync_options,
)
from tests.sandbox.processes import wait

HEAL = {"selfHeal": True}
RED = {"data": {"colour": "red"}}


@pytest.fixture
def on_call(box, editor_in):
    def bind(app):
        box.kubernetes.bind("driftstamp-unlock", {"kind": "User", "name": CAROL}, app.namespace)
        return editor_in(app)

    return bind


def command(box, app, *arguments):
    return box.driftstamp.command(*arguments, "-n", app.namespace, user=box.kubernetes.carol, check=False)


def unlock(box, app):
    box.driftstamp.command("unlock", app.namespace, "--reason", "incident 7", user=box.kubernetes.carol)


def web(image="app:1", memory="128Mi", replicas=1, **container):
    limits = {"limits": {"memory": memory}}
    return deployment(
        "web", replicas=replicas, template=pod_template("web", image=image, resources=limits, **container)
    )


def state(app):
    spec = app["web"]["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    return container["image"], container["resources"]["limits"]["memory"], spec["replicas"], len(container["env"])


def test_a_hotfix_survives_until_git_changes_or_adopts_each_field(box, team_app, on_call, sync_mode):
    app = team_app(sync_mode, automated=HEAL, parent=True).deploy(web(livenessProbe={"httpGet": {"port": 80}}))
    carol = on_call(app)
    unlock(box, app)
    fix = {"image": "app:2", "resources": {"limits": {"memory": "1Gi"}}, "env": [{"name": "FIX", "value": "1"}]}
    carol.patch(app.git["web"], in_container(**fix, livenessProbe=None), "strategic")
    assert "It is kept" in carol.warnings
    carol.kubectl("-n", app.namespace, "scale", "deploy/web", "--replicas=0")
    wait("the scale's record", lambda: "spec.replicas" in changes(app["web"]))
    box.driftstamp.command("lock", app.namespace, user=carol)
    app.sync_again()
    before = app["web"]
    app.sync_again()
    app.sync()
    assert (state(app), app.refresh()) == (("app:2", "1Gi", 0, 2), {"web"})
    # Replace drops the controller's own annotation, and that alone is a new generation.
    assert (app["web"]["metadata"]["generation"] == before["metadata"]["generation"]) == (sync_mode != "replace")
    assert "livenessProbe" not in before["spec"]["template"]["spec"]["containers"][0]
    assert len(carol.list("apps/v1", "ReplicaSet", app.namespace)) == 2

    app.commit(web(memory="2Gi", workingDir="/new")).sync_again()
    assert state(app) == ("app:2", "2Gi", 0, 2)
    assert app["web"]["spec"]["template"]["spec"]["containers"][0]["workingDir"] == "/new"
    env = [{"name": "MODE", "value": "live"}, *fix["env"]]
    app.deploy(web("app:2", "2Gi", 0, workingDir="/new", env=env))
    assert is_clean(app["web"])
    app.deploy(web())
    assert state(app) == ("app:1", "128Mi", 1, 1)


@pytest.mark.parametrize(("sync_mode", "count"), [("client", 0), ("server", 5), ("replace", 0)])
def test_a_scale_is_kept_although_self_heal_is_quicker_than_its_record(box, team_app, on_call, sync_mode, count):
    app = team_app(sync_mode, automated=HEAL, mode="block", generated=True).deploy(web())
    carol = on_call(app)
    unlock(box, app)
    time.sleep(1)  # past self-heal's backoff
    assert "It is kept" in carol.kubectl("-n", app.namespace, "scale", "deploy/web", f"--replicas={count}").stderr
    app.sync_again()
    assert (state(app)[2], changes(app["web"])["spec.replicas"]["kept"]["user"]) == (count, CAROL)
    assert command(box, app, "surface", "deploy/web", "--yes").returncode == 0
    app.settle()
    assert (state(app)[2], is_clean(app["web"])) == (1, True)


def test_a_keep_leaves_an_autoscalers_replicas_and_gives_way_to_a_commit_that_it_would_break(
    box, team_app, on_call, operator
):
    ignored = [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]
    app = team_app(automated=HEAL, mode="audit", ignoreDifferences=ignored).deploy(web(memory="1Gi"))
    operator.patch(app.git["web"], {"spec": {"replicas": 7}}, subresource="/scale")
    carol = on_call(app)
    unlock(box, app)
    carol.patch(app.git["web"], in_container(resources={"limits": {"memory": "128Mi"}}), "strategic")
    app.sync_again()
    app.sync_again()
    assert state(app)[1:3] == ("128Mi", 7)
    app.git["web"]["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] = {"memory": "512Mi"}
    app.deploy()
    assert (state(app)[1], is_clean(app["web"])) == ("1Gi", True)


def test_what_cannot_be_kept_is_told_at_once(box, team_app, on_call):
    app = team_app(automated=HEAL, options=["ApplyOutOfSyncOnly=true"])
    app.deploy(secret("keys"), with_sync_options(config_map("forced"), "Force=true,Replace=true"))
    carol = on_call(app)
    unlock(box, app)
    for name, data, why in (("keys", {"user": "cm9vdA=="}, "sensitive"), ("forced", RED["data"], "Force=true")):
        carol.patch(app.git[name], {"data": data})
        assert re.search(rf"It can't be kept \(.*{why}.*\): self-heal will revert it", carol.warnings)
        app.settle()
        assert app[name]["data"] == app.git[name]["data"]


def test_the_warnings_command_brings_back_an_edit_and_only_the_role_overrides_git(box, team_app, editor_in):
    app = team_app(automated=HEAL, parent=True).deploy(config_map("settings"))
    carol, settings = editor_in(app), app.git["settings"]
    told = carol.kubectl("-n", app.namespace, "patch", "cm/settings", "-p", '{"data": {"extra": "1"}}').stderr
    pasted = shlex.split(told.split("to keep it: driftstamp ")[1])
    app.settle()
    assert "extra" not in app["settings"]["data"]
    drained(box)
    assert "--yes" in box.driftstamp.command(*pasted, user=carol, check=False).stderr
    assert '+ "1"' in box.driftstamp.command(*pasted, "--yes", user=carol).stdout
    app.sync()
    assert (app.settle(), app["settings"]["data"]["extra"]) == (set(), "1")
    drained(box)
    for arguments in (("list",), ("show", "cm/settings"), ("history",)):
        assert re.search(rf"by {CAROL} since 20\S+: hotfix", command(box, app, *arguments).stdout)

    carol.patch(settings, RED)
    assert "to keep it (with the unlock role)" in carol.warnings
    app.settle()
    drained(box)
    refused = command(box, app, "keep", "cm/settings", "--reason", "mine", "--yes")
    assert (refused.returncode, "takes the role" in refused.stderr) == (2, True)
    assert app["settings"]["data"]["colour"] == "blue"
    box.kubernetes.bind("driftstamp-unlock", {"kind": "User", "name": CAROL}, app.namespace)
    assert command(box, app, "keep", "cm/settings", "--reason", "mine", "--yes").returncode == 0
    app.sync_again()
    assert app["settings"]["data"] == {"colour": "red", "extra": "1"}
    carol.patch(settings, {"data": {"colour": "blue", "extra": None}})
    assert (app.settle(), is_clean(app["settings"])) == (set(), True)


def test_a_keep_for_a_time_gives_notice_and_ends(box, team_app, on_call, admin):
    app = team_app(automated=HEAL, options=["ApplyOutOfSyncOnly=true"]).deploy(web(), config_map("settings"))
    carol = on_call(app)
    unlock(box, app)
    carol.patch(app.git["web"], with_env("FIX"), "strategic")
    carol.patch(app.git["settings"], RED)
    for target in ("deploy/web", "cm/settings"):
        assert "until 20" in command(box, app, "keep", target, "--reason", "for now", "--for", "10s").stdout
    assert [entry["reason"] for entry in history(box, app.namespace, 2, action="Keep")] == ["for now"] * 2

    def noticed():
        events = admin.list("v1", "Event", app.namespace, fieldSelector="reason=ManualKeepEnding")
        return {event["involvedObject"]["name"] for event in events}

    wait("the first notice", lambda: "web" in noticed())
    assert state(app)[3] == 2
    wait("the second notice", lambda: "settings" in noticed())
    assert app["settings"]["data"]["colour"] == "red"
    app.wait("both to be reverted", lambda: is_clean(app["web"]) and is_clean(app["settings"]))
    assert (state(app)[3], app["settings"]["data"]["colour"]) == (1, "blue")


def test_the_runbook(box, team_app, on_call, tmp_path):
    app = team_app(automated=HEAL, parent=True, mode="block").deploy(web())
    carol = on_call(app)
    follow(box, app, "Make the hotfix", carol)
    app.sync_again()
    assert state(app) == ("app:1.0.1", "128Mi", 5, 2)

    origin = app.folder.parent
    run(["git", "-C", origin, "config", "receive.denyCurrentBranch", "updateInstead"])
    run(["git", "clone", "-c", "user.name=carol", "-c", f"user.email={CAROL}", origin, tmp_path])
    told = follow(box, app, "Get it into Git", carol, tmp_path).stdout
    assert f"Reason: checkout is timing out\nEdited-by: {CAROL}" in told
    app.point_at_head().settle()
    assert (state(app), is_clean(app["web"])) == (("app:1.0.1", "128Mi", 5, 2), True)
    drained(box)
    assert len(box.driftstamp.history(app.namespace, end="adopted")) == 3


# A server so busy that no scale reaches the record while a sync waits for it.
SLOW_TO_RECORD = """
from webhook.cli.main import main
from webhook.history import writer
writer._FIRST_LOOK = 2.5
main()
"""


def test_a_scale_is_kept_although_self_heal_is_quicker_than_the_record(box, team_app, on_call, reinstall):
    app = team_app(automated=HEAL).deploy(web())
    carol = on_call(app)
    reinstall(command=(sys.executable, "-c", SLOW_TO_RECORD))
    box.driftstamp.command("unlock", app.namespace, "--reason", "incident", user=carol)
    carol.kubectl("-n", app.namespace, "scale", "deploy/web", "--replicas=5")
    app.sync_again()
    assert app["web"]["spec"]["replicas"] == 5
    assert wait("the record", lambda: changes(app["web"]), 20)["spec.replicas"]["kept"]["reason"] == "incident"
    app.sync_again()
    assert app["web"]["spec"]["replicas"] == 5


def chart(folder):
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    (folder / "values.yaml").write_text("replicaCount: 1\nimage: {repository: app, tag: '1'}\nmemory: 128Mi\n")
    (folder / "prod.yaml").write_text("# Production\nreplicaCount: 1\n")
    text = json.dumps(web("{{ .Values.image.repository }}:{{ .Values.image.tag }}", "{{ .Values.memory }}", 99))
    (folder / "templates/web.yaml").write_text(text.replace("99", "{{ .Values.replicaCount }}"))


def test_a_helm_apps_hotfix_goes_to_its_values_and_replicas_stay_the_autoscalers(box, new_app, on_call):
    app = new_app()
    chart(app.folder)
    app.manifest["spec"]["source"]["helm"] = {
        "valueFiles": ["prod.yaml"],
        "parameters": [{"name": "memory", "value": "128Mi"}, {"name": "token", "value": "hunter2"}],
    }
    app.git["web"] = reference("apps/v1", "Deployment", "web", app.namespace)
    app.point_at_head().sync()
    carol, clone = on_call(app), app.folder.parent
    scaled = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 9}
    carol.create(reference("autoscaling/v2", "HorizontalPodAutoscaler", "web", app.namespace) | {"spec": scaled})
    carol.patch(app.git["web"], {"spec": in_container(image="app:2")["spec"] | {"replicas": 3}}, "strategic")
    asked = carol.patch(
        app.git["web"],
        {"metadata": {"annotations": {"driftstamp.dev/request": '{"action": "sources", "preview": true}'}}},
        dryRun="All",
    )
    assert ("prod.yaml" in json.dumps(asked), "hunter2" in json.dumps(asked)) == (True, False)
    printed = command(box, app, "export", "deploy/web")
    assert (printed.returncode, "replicas" in printed.stdout, "--into" in printed.stderr) == (0, False, True)
    done = command(box, app, "export", "deploy/web", "--into", clone)
    assert (done.returncode, "the autoscaler web owns it" in done.stderr) == (0, True)
    assert (app.folder / "prod.yaml").read_text() == '# Production\nreplicaCount: 1\nimage:\n  tag: "2"\n'
    app.point_at_head().sync()
    assert (state(app)[0], is_clean(app["web"])) == ("app:2", True)

    carol.patch(app.git["web"], in_container(resources={"limits": {"memory": "1Gi"}}), "strategic")
    refused = command(box, app, "export", "deploy/web", "--into", clone)
    assert 'memory is set by helm.parameters in the Application; make it "1Gi" there' in refused.stderr
    assert (refused.returncode, run(["git", "-C", clone, "status", "--porcelain"]).stdout) == (2, "")

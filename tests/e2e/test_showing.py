"""Live drift where teams look: the index, the Application's condition, Argo CD's notifications and Prometheus."""

import json
import re
import threading
import time

import pytest
import yaml

from tests.e2e.waiting import drained
from tests.sandbox import manifests
from tests.sandbox.api import Refused, reference, run
from tests.sandbox.kubernetes import ALICE
from tests.sandbox.objects import RECORD, annotated, annotations, config_map, deployment, secret, widget
from tests.sandbox.processes import free_port, wait
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.receiver import receiver
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import ROOT
from webhook.model.times import timestamp

HEAL = {"selfHeal": True}
TOKEN = {"data": {"extra": "aHVudGVyMg=="}}


def indexed(user, app):
    items = user.list("driftstamp.dev/v1alpha1", "DriftedObject", app.namespace)
    return {item["spec"]["target"]["name"]: item["spec"]["fields"] for item in items}


def test_held_drift_shows_on_the_application_and_starts_no_sync(box, team_app, alice, admin, editor_in):
    app = team_app(automated=HEAL, parent=True).deploy(deployment("web"), secret("keys"))
    carol, synced = editor_in(app), [each.last_sync() for each in (app, app.parent)]
    alice.patch(app.git["keys"], TOKEN)
    alice.patch(app.git["web"], {"spec": {"replicas": 0}}, subresource="/scale")
    text = wait("the condition", lambda: "2 fields" in (text := app.warning()) and text, 10)
    for pattern in (
        rf"secret/keys in {app.namespace}: data\.extra by {ALICE} since 20\S+ \(held: its value is sensitive",
        rf"deployment/web in {app.namespace}: spec\.replicas by {ALICE}",
    ):
        assert re.search(pattern, text)
    assert "aHVudGVyMg" not in text + json.dumps(carol.list("driftstamp.dev/v1alpha1", "DriftedObject", app.namespace))
    assert re.search(r"Secret +keys +\S+ +1 +alice", carol.kubectl("get", "drift", "-n", app.namespace).stdout)
    assert (app.settle(), app.parent.settle(), app.warning()) == (set(), set(), text)
    assert [each.last_sync() for each in (app, app.parent)] == synced

    controller = admin.acting_as("system:serviceaccount:argocd:argocd-application-controller")
    foreign = {"type": "ManualEditWarning", "message": "another cluster's [00000000]"}
    controller.patch(app.manifest, {"status": {"conditions": [foreign]}})
    wait("it to be put back", lambda: text in app.warning(), 10)
    app.set_mode("off")
    wait("it to go in mode off", lambda: app.warning() == foreign["message"], 10)
    app.set_mode("audit")
    wait("it to show in audit mode", lambda: text in app.warning(), 10)
    alice.patch(app.git["keys"], {"data": {"extra": None}})
    alice.patch(app.git["web"], {"spec": {"replicas": 1}}, subresource="/scale")
    wait("it to clear", lambda: app.warning() == foreign["message"], 10)
    assert indexed(carol, app) == {}


def test_the_index_mends_itself_after_an_outage(box, new_app, admin, alice, operator, reinstall):
    app = new_app().deploy(*map(config_map, ("synced", "lost")), secret("deleted"), secret("keys"), widget("synced2"))
    for name in ("synced", "lost", "deleted", "keys"):
        alice.patch(app.git[name], TOKEN)
    alice.patch(app.git["synced2"], {"spec": {"size": "large"}})
    wait("the index", lambda: len(indexed(admin, app)) == 5, 20)
    drained(box)
    box.driftstamp.stop()
    operator.delete(app.git.pop("deleted"))
    app.commit().sync(
        resources=[
            {"kind": "ConfigMap", "name": "synced"},
            {"group": "example.com", "kind": "Widget", "name": "synced2"},
        ]
    )
    app.refresh()
    for item in admin.list("driftstamp.dev/v1alpha1", "DriftedObject", app.namespace):
        if item["spec"]["target"]["name"] == "lost":
            admin.delete(item)
        elif item["spec"]["target"]["name"] == "synced2":
            # Argo CD's word counts only for an edit that it has had time to notice.
            admin.patch(item, [{"op": "replace", "path": "/spec/changes/0/time", "value": timestamp(time.time() - 60)}])
    reinstall(history={"sweepInterval": "0.3s"})
    wait("the index", lambda: indexed(admin, app) == {"lost": 1, "keys": 1})
    wait("the condition", lambda: app.warning().startswith("2 fields"), 10)


def test_the_server_can_change_nothing_but_the_condition(box, new_app):
    app, server = new_app().deploy(config_map("settings")), box.driftstamp.account
    server.patch(
        app.manifest, {"status": {"conditions": [{"type": "ManualEditWarning", "message": "a"}]}}, dryRun="All"
    )
    for patch in (
        {"spec": {"project": "other"}},
        {"operation": {"sync": {}}},
        annotated({"argocd.argoproj.io/refresh": "hard"}),
        {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}},
        {"metadata": {"managedFields": [{}]}},
        {"status": {"sync": {"revision": "other"}}},
        {"status": {"history": None}},
        {"status": {"conditions": [{"type": "SyncError", "message": "a"}]}},
    ):
        with pytest.raises(Refused, match="may change only the ManualEditWarning"):
            server.patch(app.manifest, patch)


@pytest.mark.parametrize("tool", ["kubectl", "helm"])
def test_nor_at_any_moment_of_an_install_or_removal(tool):
    with sandbox(argocd=False, driftstamp=False, controllers=False) as box:
        admin, outcomes, is_over = box.kubernetes.admin, set(), threading.Event()
        box.argocd.install()
        admin.apply(reference("v1", "Namespace", "driftstamp"))
        app = admin.create(reference("argoproj.io/v1alpha1", "Application", "a", "argocd") | {"spec": {"project": "a"}})
        server = admin.acting_as("system:serviceaccount:driftstamp:driftstamp", "system:serviceaccounts")

        def keep_trying():
            while not is_over.is_set():
                try:
                    outcomes.add(server.patch(app, {"spec": {"project": "b"}}, dryRun="All") and "changed")
                except Refused as error:
                    outcomes.add("no right" if "cannot patch" in str(error) else "narrowed")

        steps = {
            "kubectl": [
                ["kubectl", "apply", "-f", manifests.INSTALL],
                ["kubectl", "delete", "-f", manifests.INSTALL, "-lapp.kubernetes.io/name=driftstamp"],
            ],
            "helm": [
                ["helm", "install", "driftstamp", manifests.CHART, "-ndriftstamp", "--set=rbac.conditions=false"],
                ["helm", "upgrade", "driftstamp", manifests.CHART, "-ndriftstamp", "--set=rbac.conditions=true"],
                ["helm", "uninstall", "driftstamp", "-ndriftstamp"],
                ["helm", "install", "driftstamp", manifests.CHART, "-ndriftstamp"],
            ],
        }
        trying = threading.Thread(target=keep_trying)
        trying.start()
        try:
            for argv in steps[tool]:
                run(argv, env=box.driftstamp.environment(admin))
                time.sleep(1.2)
        finally:
            is_over.set()
            trying.join()
    assert outcomes == {"no right", "narrowed"}


def test_argo_cds_notifications_tell_a_subscriber(box, new_app, alice):
    app = new_app()
    app.manifest["metadata"]["annotations"]["notifications.argoproj.io/subscribe.on-manual-edit.chat"] = "team"
    app.deploy(secret("keys"))
    data = yaml.safe_load((ROOT / "deploy/argocd-notifications.yaml").read_text())["data"]
    with receiver() as (url, received), box.argocd.notifications(data | {"service.webhook.chat": f"url: {url}"}):
        box.driftstamp.command("unlock", app.namespace, "--reason", "<!channel> help")
        alice.patch(app.git["keys"], TOKEN)
        wait("the notification", lambda: received, 30)
        app.refresh()
        alice.patch(app.git["keys"], {"data": {"other": "MQ=="}})
        wait("the next", lambda: len(received) > 1, 30)
    assert [text.split(" edited")[0] for text in received] == [
        f"Application {app.name}: {counted}" for counted in ("1 field was", "2 fields were")
    ]
    assert (f"data.extra by {ALICE}" in received[0], "<" in received[0]) == (True, False)


def test_the_rules_and_panels_on_prometheus_with_two_replicas(box, new_app, admin, alice, reinstall, tmp_path):
    old, fresh = (new_app(mode="audit").deploy(config_map("settings")) for _ in range(2))
    box.driftstamp.command("unlock", old.namespace, "--reason", "incident")
    for app in (old, fresh):
        alice.patch(app.git["settings"], {"data": {"a": "1", "b": "1"}})
    drained(box)
    box.driftstamp.stop()
    aged = re.sub(
        r'"time":"[^"]+"', f'"time":"{timestamp(time.time() - 4 * 86400)}"', annotations(old["settings"])[RECORD]
    )
    admin.patch(old.git["settings"], annotated({RECORD: aged}))
    first = reinstall(history={"sweepInterval": "1s"})
    second = box.driftstamp.spawn("second", "127.0.0.1", free_port()).wait_until_ready()
    server = Prometheus(box.processes, tmp_path, [first, second])
    query = server.query

    def firing(app):
        return {found["metric"]["alertname"] for found in query(f'ALERTS{{namespace="{app.namespace}"}}')}

    try:
        wait("the alerts", lambda: firing(old) == {"DriftstampOldDrift", "DriftstampHotfixKeptTooLong"})
        wait("both replicas", lambda: len(query(f'driftstamp_drifted_fields{{app="{fresh.name}"}}')) == 2)
        assert firing(fresh) == set()
        panels = yaml.safe_load((manifests.CHART / "files/dashboard.yaml").read_text())["panels"]
        queries = {panel["title"]: panel["targets"][0]["expr"] for panel in panels}
        wait("a result for each panel", lambda: all(map(query, queries.values())), 20)
        by_app = {found["metric"]["app"]: found["value"][1] for found in query(queries["Drift by Application"])}
        assert (by_app[old.name], by_app[fresh.name]) == ("2", "2")
        assert int(query(queries["Fields edited by hand"])[0]["value"][1]) == sum(map(int, by_app.values()))
        assert query(queries["Oldest drift"])[0]["metric"]["app"] == old.name
        assert {rule["health"] for rule in server.rules()} == {"ok"}
    finally:
        server.stop()
        second.stop()

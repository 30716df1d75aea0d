"""Installations of Argo CD that the settings don't name, and the programs that write on people's behalf."""

import json

import pytest

from tests.e2e.waiting import drained, history, reviews
from tests.sandbox.api import Refused, reference
from tests.sandbox.application import Application
from tests.sandbox.objects import LAST_APPLIED, TRACKING_ID, annotated, changes, config_map, is_clean, record
from tests.sandbox.processes import wait

EXTRA = {"data": {"extra": "1"}}
ACCOUNT = "system:serviceaccount:"


def test_two_installations_that_each_have_an_app_with_one_name(box, new_app, alice, reinstall):
    first = new_app(ignoreDifferences=[{"kind": "ConfigMap", "jsonPointers": ["/data/extra"]}])
    first.deploy(config_map("first"))
    with box.argocd.second_installation("gitops"):
        second = Application(box.argocd, f"{first.name}-second", home="gitops")
        second.manifest["metadata"]["name"] = first.name
        second.commit(config_map("second")).sync(prune=False)
        first.wait("both to list it", lambda: first.refresh() == {"second"})
        second.wait("both to list it", lambda: second.refresh() == {"first"})

        assert is_clean(alice.patch(first.git["first"], EXTRA))
        live = alice.patch(second.git["second"], EXTRA)
        assert (record(live)["app"], changes(live)["data.extra"].get("held")) == (f"gitops_{first.name}", None)
        second.wait("the condition", lambda: "configmap/second" in second.warning())
        assert (second.refresh(), first.warning()) == ({"first", "second"}, "")
        second.sync(prune=False)
        assert second["second"]["data"] == {"colour": "blue"}

        # Both have it in Git.
        for app in (first, second):
            both = config_map("both")
            both["metadata"]["namespace"] = first.namespace
            app.commit(both).sync(prune=False)
        assert not {"both"} & (first.refresh() | second.refresh())
        assert changes(alice.patch(both, EXTRA))["data.extra"]["reason"] == "unknown-app"

        report = box.driftstamp.command("doctor").stdout
        assert "note  Argo CD's version" in report
        assert "the version of Argo CD in gitops is unknown" in report
        assert "ok    Argo CD's identities" in report
        second.remove()


def test_an_installation_in_another_namespace_is_found(box, team_app, alice, reinstall):
    app = team_app(automated={"selfHeal": True}).deploy(config_map("settings"))
    reinstall(argocd={"namespace": "elsewhere"})
    alice.patch(app.git["settings"], EXTRA)
    wait("self-heal", lambda: is_clean(app["settings"]))
    assert app["settings"]["data"] == {"colour": "blue"}
    assert history(box, app.namespace, 1, action="Edit")[0]["app"] == f"argocd_{app.name}"
    assert "configmap/settings" in box.driftstamp.command("history", "-A", "--app", app.name).stdout


def test_a_look_alike_of_an_installation_ends_no_watch(box, new_app, alice, admin):
    app = new_app().deploy(config_map("settings"))
    controller = admin.get(reference("apps/v1", "StatefulSet", "argocd-application-controller", "argocd"))
    controller["metadata"] = {"name": "c", "namespace": app.namespace, "labels": controller["metadata"]["labels"]}
    excluding = reference("v1", "ConfigMap", "argocd-cm", app.namespace) | {"data": {"resource.exclusions": "[{}]"}}
    for manifest in (excluding, controller):
        alice.create(manifest)
    try:
        assert f"{app.namespace}:argocd-application-controller" not in box.driftstamp.command("doctor").stdout
        assert not changes(alice.patch(app.git["settings"], EXTRA))["data.extra"].get("held")
    finally:
        for manifest in (excluding, controller):
            alice.delete(manifest)


def test_argocd_agent_is_a_person_only_for_what_it_relays(box, new_app, admin):
    mirrored = config_map("mirrored")
    mirrored["metadata"]["annotations"] = {"argocd.argoproj.io/source-uid": "1"}
    app = new_app(mode="block").deploy(config_map("settings"), mirrored)
    agent = admin.acting_as(ACCOUNT + "argocd:argocd-agent-agent", agent="argocd-agent")
    before = reviews(box)
    agent.patch(mirrored, EXTRA)
    agent.patch(app.manifest, {"spec": {"revisionHistoryLimit": 3}})
    agent.create(reference("v1", "ConfigMap", "keys", app.namespace))
    assert reviews(box) == before
    for relayed in (lambda: agent.patch(app.git["settings"], EXTRA), lambda: agent.delete(app.git["settings"])):
        with pytest.raises(Refused, match="refuses manual edits"):
            relayed()


def test_the_refresh_of_newer_releases_is_not_stored(box, team_app, admin):
    child = team_app(parent=True).deploy(config_map("settings"))
    server = admin.acting_as(ACCOUNT + "argocd:argocd-server", agent="argocd-server")
    stamps = {f"argocd.argoproj.io/{what}-timestamp": "2027-01-01T00:00:00Z" for what in ("refresh", "hydrate")}
    for application in (child.manifest, child.parent.manifest):
        assert is_clean(server.patch(application, annotated(stamps)))
    drained(box)
    assert box.driftstamp.history(kind="Application", name=child.name) == []
    assert box.driftstamp.history(kind="Application", name=child.parent.name) == []


def test_a_pipeline_that_applies_a_tracking_id_is_no_migration(new_app, admin, operator):
    app = new_app("server").deploy(config_map("settings"))
    operator.patch(app.git["settings"], {"data": {"old": "1"}}, fieldManager="kubectl-client-side-apply")
    tracking = {TRACKING_ID: app["settings"]["metadata"]["annotations"][TRACKING_ID]}
    applied = EXTRA | annotated({LAST_APPLIED: json.dumps(EXTRA | annotated(tracking))})
    live = admin.acting_as(ACCOUNT + "ci:runner").patch(
        app.git["settings"], applied, fieldManager="kubectl-client-side-apply"
    )
    assert changes(live)["data.extra"]["reason"] == "pipeline"


def test_the_name_behind_an_opaque_id(box, new_app, admin):
    app = new_app().deploy(config_map("settings"))
    live = admin.with_extra("u-b4qkhsnliz", "username", "dana").patch(app.git["settings"], EXTRA)
    change, (entry,) = changes(live)["data.extra"], history(box, app.namespace, 1)
    assert (change["user"], change["alias"]) == (entry["user"], entry["alias"]) == ("u-b4qkhsnliz", "dana")
    for command, user in (("list", "dana"), ("history", "dana"), ("history", "u-b4*")):
        assert "dana (u-b4qkhsnliz)" in box.driftstamp.command(command, "-n", app.namespace, "--user", user).stdout

"""Who is a person, and what is left alone, in block mode too."""

import copy
import time

import pytest

from tests.e2e.waiting import assert_settles, drained, history, reviews
from tests.identities import CASES, CONFIGURED, CONFIGURED_CASES
from tests.sandbox.api import Refused, reference
from tests.sandbox.objects import (
    LABEL,
    annotated,
    annotations,
    changes,
    config_map,
    deployment,
    is_clean,
    role,
    widget,
    with_env,
)
from tests.sandbox.processes import wait

MANUAL = ("person", "shared", "ui", "agent", "pipeline")


def check_identities(box, app, cases):
    """The conditions call the webhook for exactly those whom the server takes for people."""
    admin = box.kubernetes.admin
    for user, group, manager, role_name in cases:
        binding = box.kubernetes.bind("cluster-admin", {"kind": "User", "name": user}, app.namespace)
        client = admin.acting_as(user, group or "system:authenticated", agent=manager)
        wait("the binding", lambda client=client: is_allowed(client, app.git["settings"]))
        for option in (manager, None):
            before = reviews(box)
            live = client.patch(app.git["settings"], {"data": {"extra": "1"}}, dryRun="All", fieldManager=option)
            is_manual = role_name in MANUAL
            is_diff = option == "argocd-controller" and role_name in ("ui", "argocd")
            if not is_diff:
                assert (reviews(box) - before, len(changes(live))) == (is_manual, is_manual), (user, manager, option)
            if is_manual and not is_diff:
                change = changes(live)["data.extra"]
                assert change.get("shared", False) == (role_name in ("ui", "agent", "shared")), user
                assert ("pipeline" in change.get("held", "")) == (role_name == "pipeline"), user
        admin.delete(binding)


def is_allowed(client, manifest):
    try:
        return client.get(manifest)
    except Refused:
        return False


def test_built_in_identities(box, new_app):
    check_identities(box, new_app().deploy(config_map("settings")), CASES)


def test_configured_identities(box, new_app, reinstall):
    reinstall({"settings": {"identities": CONFIGURED}})
    check_identities(box, new_app().deploy(config_map("settings")), CONFIGURED_CASES)


def test_controllers_are_left_alone(box, new_app, admin, alice, operator, mode):
    app = new_app(mode=mode).deploy(deployment("web"), widget("database", routes=[{"host": "a", "weight": 1}]))
    web = app.git["web"]
    admin.acting_as("system:serviceaccount:keda:keda-operator").patch(
        web, {"spec": {"replicas": 4}}, subresource="/scale"
    )
    operator.patch(web, with_env("RELOADER_HASH"), "strategic")
    operator.patch(app.git["database"], {"spec": {"routes": [{"host": "a", "weight": 20}]}})
    for user in ("aksService", "eks:addon-manager"):
        admin.acting_as(user, agent="kubectl").patch(web, annotated({user.replace(":", "-"): "1"}))
    assert all(is_clean(app[name]) for name in app.git)
    drained(box)
    assert box.driftstamp.history(app.namespace, kind="Deployment") == []


def test_a_copied_tracking_id_or_record_tracks_nothing(box, new_app, alice, operator, mode):
    app = new_app().deploy(widget("database"))
    parent = alice.patch(app.git["database"], {"spec": {"limits": {"cpu": "1"}}})["metadata"]
    app.set_mode(mode)
    child = config_map("database")
    child["metadata"] |= {"namespace": app.namespace, "annotations": parent["annotations"], "labels": parent["labels"]}
    operator.create(child)
    before = reviews(box)
    operator.patch(child, {"data": {"a": "1"}})
    edited = alice.patch(child, {"data": {"b": "1"}})
    assert reviews(box) == before
    assert (annotations(edited), edited["metadata"]["labels"]) == (parent["annotations"], {LABEL: "true"})
    listed = box.driftstamp.command("list", "-n", app.namespace).stdout
    assert "widget/database" in listed
    assert "configmap" not in listed


@pytest.mark.parametrize("sync_mode", ["client", "server-ssd", "replace"])
def test_argo_cd_own_writes_are_no_drift(box, new_app, alice, sync_mode, mode):
    app = new_app(sync_mode, mode)
    legacy = config_map("legacy")
    legacy["metadata"]["namespace"] = app.namespace
    alice.kubectl("apply", "-f", "-", stdin=legacy)
    app.deploy(role("reader"), legacy, config_map("pruned"))
    pruned = app.git.pop("pruned")
    wider = role("reader")
    wider["rules"][0]["verbs"].append("list")
    app.deploy(wider, config_map("legacy", colour="red"))
    assert alice.find(pruned) is None
    assert all(is_clean(app[name]) for name in app.git)
    drained(box)
    assert [entry["action"] for entry in box.driftstamp.history(app.namespace)] == ["ModeChange"]


def test_an_impersonated_sync_is_no_drift(box, new_app, admin, alice, configure_argocd, mode):
    configure_argocd({"application.sync.impersonation.enabled": "true"})
    app = new_app(mode=mode, project="impersonated")
    box.kubernetes.service_account(app.namespace, "deployer")
    project = admin.get(reference("argoproj.io/v1alpha1", "AppProject", "default", "argocd"))
    accounts = [{"server": "*", "namespace": "*", "defaultServiceAccount": "deployer"}]
    spec = project["spec"] | {"destinationServiceAccounts": accounts}
    admin.apply(reference(project["apiVersion"], "AppProject", "impersonated", "argocd") | {"spec": spec})
    app.deploy(config_map("settings"), role("reader"))
    if mode == "surface":
        alice.patch(app.git["settings"], {"data": {"extra": "1"}})
    app.deploy(config_map("settings", colour="red"), role("reader") | {"rules": []})
    assert app["settings"]["data"] == {"colour": "red"}
    assert all(is_clean(app[name]) for name in app.git)
    assert f"{app.namespace}:deployer" in box.kubernetes.audit_log.read_text()


def test_routine_operations_are_no_drift(box, new_app, alice, mode):
    rollout = reference("argoproj.io/v1alpha1", "Rollout", "canary") | {"spec": {"replicas": 1}}
    external = reference("external-secrets.io/v1", "ExternalSecret", "external") | {"spec": {"a": 1}}
    app = new_app(mode=mode).deploy(deployment("web"), deployment("clicked"), rollout, external)
    app.self_heal()
    alice.kubectl("-n", app.namespace, "rollout", "restart", "deploy/web")
    app.in_ui("POST", "clicked", "restart", "/actions")
    alice.patch(rollout, {"spec": {"paused": False}})
    alice.patch(external, annotated({"force-sync": "1"}))
    templates = {name: app[name]["spec"]["template"] for name in ("web", "clicked")}
    assert all(template["metadata"]["annotations"] for template in templates.values())
    assert_settles(app)
    assert {name: app[name]["spec"]["template"] for name in templates} == templates
    assert all(is_clean(app[name]) for name in app.git)
    entries = history(box, app.namespace, 4, action="Routine")
    assert sorted(entry["target"]["name"] for entry in entries) == sorted(app.git)
    assert [entry["person"] for entry in entries if "person" in entry] == ["admin"]


@pytest.mark.parametrize("mode", ["audit", "surface", "block"])
def test_an_application_that_another_manages(box, new_app, admin, alice, mode):
    child = new_app().commit(config_map("settings"))
    child.self_heal()
    manifest = copy.deepcopy(child.manifest)
    manifest["metadata"].pop("annotations")
    manifest["spec"]["syncPolicy"].pop("syncOptions")
    manifest["spec"]["source"]["directory"] = {"recurse": False}
    parent = new_app().commit(manifest)
    parent.sync()
    argocd = reference("v1", "Namespace", "argocd")
    admin.patch(argocd, {"metadata": {"labels": {"driftstamp.dev/mode": mode}}})
    try:
        child.wait_for("Synced")
        child.wait("the sync to end", lambda: "operation" not in child.live())
        box.argocd.call("GET", f"applications/{child.name}", refresh="normal")
        box.argocd.call("POST", f"applications/{child.name}/sync", {})
        assert is_clean(child.live())
        turn_off = {"spec": {"syncPolicy": {"automated": None}}}
        if mode == "block":
            with pytest.raises(Refused, match=r"403.*spec\.syncPolicy\.automated"):
                alice.patch(manifest, turn_off)
        else:
            assert list(changes(alice.patch(manifest, turn_off))) == ["spec.syncPolicy.automated.selfHeal"]
            child.refresh()
            assert list(changes(child.live())) == ["spec.syncPolicy.automated.selfHeal"]
            parent.wait_for("OutOfSync")
    finally:
        admin.patch(argocd, {"metadata": {"labels": {"driftstamp.dev/mode": None}}})
        time.sleep(0.2)


def test_deletion_in_progress_is_never_held_up(new_app, alice, operator, mode):
    stuck = config_map("stuck")
    stuck["metadata"]["finalizers"] = ["example.com/stuck"]
    app = new_app(mode=mode).deploy(stuck, config_map("child"), config_map("rest"))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "stuck", "uid": app["stuck"]["metadata"]["uid"]}
    operator.patch(app.git["child"], {"metadata": {"ownerReferences": [owner]}})
    operator.delete(stuck)
    alice.patch(stuck, {"metadata": {"finalizers": None}})
    wait("garbage collection", lambda: alice.find(app.git["child"]) is None)
    alice.delete(reference("v1", "Namespace", app.namespace))
    wait("the namespace to empty", lambda: alice.find(app.git["rest"]) is None)


def test_configured_routine_operations_and_unstamped_kinds(box, new_app, alice, reinstall):
    routine = [{"kind": "ConfigMap", "paths": ["data.reload"]}]
    reinstall({"settings": {"routine": routine, "unstamped": [{"group": "example.com", "kind": "Widget"}]}})
    app = new_app().deploy(config_map("settings"), widget("database"))
    assert is_clean(alice.patch(app.git["settings"], {"data": {"reload": "now"}}))
    assert is_clean(alice.patch(app.git["database"], {"spec": {"limits": {"cpu": "1"}}}))
    assert sorted(entry["action"] for entry in history(box, app.namespace, 2)) == ["Edit", "Routine"]

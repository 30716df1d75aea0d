"""Drift that involves no edit at admission time: each report without driftstamp, and with it."""

import json

import pytest

from tests.e2e.waiting import assert_settles, history, reviews
from tests.kinds import thirty_kinds
from tests.sandbox.api import reference, run
from tests.sandbox.kubernetes import ALICE
from tests.sandbox.objects import (
    CONTAINER,
    annotated,
    changes,
    config_map,
    content,
    deployment,
    in_container,
    is_clean,
    pod_template,
    role,
    secret,
    service,
    widget,
    with_env,
)
from tests.sandbox.other_webhook import other_webhook
from tests.sandbox.processes import wait


def scan(box, app, *flags):
    done = box.driftstamp.command(
        "scan", *(flags or ("-n", app.namespace)), "--app", app.name, "-ojson", "--exit-code", check=False
    )
    items = json.loads(done.stdout)["items"]
    assert done.returncode == any(item["changes"] for item in items), done.stderr
    return {item["target"]["name"]: item for item in items}


def paths(found):
    return [change["path"] for change in found]


def switch_on(app, alice):
    app.set_mode("surface")
    manifest = next(iter(app.git.values()))
    wait("surface mode", lambda: changes(alice.patch(manifest, annotated({"probe": "1"}), dryRun="All")))


def test_a_hidden_edit(new_app, alice):
    app = new_app("server", "off").deploy(widget("without"), widget("with"))

    def adopt_and_drop(name):
        app.deploy(widget(name, limits={"memory": "1Gi"})).deploy(widget(name))
        return app[name]["spec"].get("limits")

    app.patch_in_ui("without", {"spec": {"limits": {"memory": "1Gi"}}})
    assert not app.refresh()
    assert adopt_and_drop("without") == {"memory": "1Gi"}
    switch_on(app, alice)
    app.patch_in_ui("with", {"spec": {"limits": {"memory": "1Gi"}}})
    assert app.refresh() == {"with"}
    assert adopt_and_drop("with") is None
    app.self_heal()
    assert_settles(app)


def test_b_removal_from_git(new_app, alice):
    noted = config_map("noted")
    noted["metadata"]["annotations"] = {"note": "1"}
    web = deployment("web")
    web["spec"]["template"]["spec"]["containers"][0]["env"].append({"name": "OLD", "value": "1"})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    app = new_app("client-ssd", "off").deploy(
        config_map("keyed", a="1", b="2"),
        noted,
        web,
        widget("custom", limits={"cpu": "1"}),
        secret("keys", a="YQ==", b="Yg=="),
        deployment("default", revisionHistoryLimit=10),
        service("unchanged"),
        reference("v1", "PersistentVolumeClaim", "claim") | {"spec": claim | {"volumeMode": "Filesystem"}},
    )
    app.commit(
        config_map("keyed", a="1"),
        config_map("noted"),
        deployment("web"),
        widget("custom"),
        secret("keys", a="YQ=="),
        deployment("default"),
    )
    app.wait_for("Synced")
    switch_on(app, alice)
    # The diff is cached until the commit or the object changes.
    app.commit().wait_for("OutOfSync")
    assert app.refresh() == {"keyed", "noted", "web", "custom", "keys"}
    assert app.diff("keyed")[1]["data"] == {"a": "1"}
    assert app["keyed"]["data"] == {"a": "1", "b": "2"}

    # Removing this one might be refused, so a note shows it in place of the removal.
    app.commit(reference("v1", "PersistentVolumeClaim", "claim") | {"spec": claim})
    wait("the note", lambda: "claim" in app.refresh())
    app.self_heal()
    assert_settles(app)
    assert app["keyed"]["data"] == {"a": "1"}
    assert all(is_clean(app[name]) for name in app.git)


def test_zero_values_in_git_cause_no_false_drift(new_app):
    def pod(name, **fields):
        manifest = deployment(name, template=pod_template(name, imagePullPolicy="", stdin=False))
        manifest["spec"]["template"]["spec"] |= fields
        return manifest

    app = new_app("client-ssd").deploy(
        service("address", clusterIP=""),
        service("port", type="NodePort", ports=[{"port": 80, "nodePort": 0}]),
        pod("defaults", dnsPolicy="", hostNetwork=False),
        pod("dropped", automountServiceAccountToken=False),
        config_map("empty", a="", b="1"),
    )
    assert not app.refresh()
    app.commit(pod("dropped"), config_map("empty", b="1")).wait_for("OutOfSync")
    assert app.refresh() == {"dropped", "empty"}


@pytest.mark.parametrize("webhook", ["surface", "off"])
def test_c_legacy_owner(box, new_app, alice, webhook, tmp_path):
    app = new_app("server", webhook)
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: legacy, version: 1.0.0}")
    for manifest in (config_map("settings", a="1", b="2", c="3"), deployment("web"), service("front")):
        (tmp_path / "templates" / f"{manifest['kind']}.yaml").write_text(json.dumps(manifest))
    run(["helm", "install", "-n", app.namespace, "legacy", tmp_path], env=box.driftstamp.environment(alice))
    app.deploy(config_map("settings", a="1", b="2", c="3"), deployment("web"), service("front"))
    app.deploy(config_map("settings", a="1", b="2"))
    assert "c" in app["settings"]["data"]

    found = scan(box, app)
    helm_own = {f'metadata.annotations["meta.helm.sh/release-{name}"]' for name in ("name", "namespace")}
    helm_own.add('metadata.labels["app.kubernetes.io/managed-by"]')
    assert {name: set(paths(item["changes"])) - helm_own for name, item in found.items()} == {
        "settings": {"data.c"},
        "web": set(),
        "front": set(),
    }
    assert paths(found["settings"]["shared"]) == ["data.a", "data.b"]
    assert all(change["manager"] == "helm" and "user" not in change for change in found["settings"]["changes"])

    before = app["settings"]
    plan = box.driftstamp.command("surface", "--app", app.name, "--dry-run").stdout
    assert 'removed by the next sync: data.c = "3"' in plan
    assert "--yes" in box.driftstamp.command("surface", "--app", app.name, check=False).stderr
    assert app["settings"] == before
    box.driftstamp.command("surface", "--app", app.name, "--yes")
    app.wait("OutOfSync", lambda: app.out_of_sync() == set(app.git))
    assert "c" not in app.diff("settings")[1]["data"]
    app.set_mode("surface")
    app.deploy(config_map("settings", a="1"))
    assert app["settings"]["data"] == {"a": "1"}
    assert scan(box, app) == {}
    app.self_heal()
    assert_settles(app)


def test_d_two_argo_cd_managers(box, new_app):
    app = new_app("server").deploy(role("reader"))
    app.deploy(role("reader") | {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]})
    managers = {entry["manager"] for entry in app["reader"]["metadata"]["managedFields"]}
    assert managers - {"before-first-apply"} == {"argocd-controller", "argocd-application-controller"}
    assert scan(box, app) == {}
    assert is_clean(app["reader"])
    app.self_heal()
    assert_settles(app)


def collector(limit):
    return widget("collector", config={"processors": {"batch": {"limit": limit}}})


def test_e_nested_change_in_git(box, new_app, alice, reinstall):
    app = new_app("server-ssd", "off").deploy(collector(1))
    app.commit(collector(2)).wait_for("Synced")
    switch_on(app, alice)
    app.commit().wait_for("OutOfSync")
    live, predicted = (side["metadata"] for side in app.diff("collector"))
    assert "spec.config.processors.batch.limit" in predicted["annotations"]["driftstamp.dev/pending"]
    assert not (predicted.get("labels") or live.get("labels"))
    assert is_clean(app["collector"])
    assert app["collector"]["spec"]["config"]["processors"]["batch"]["limit"] == 1
    app.self_heal()
    assert_settles(app)
    assert app["collector"]["spec"]["config"]["processors"]["batch"]["limit"] == 2
    assert is_clean(app["collector"])

    before = reviews(box)
    app.commit().wait_for("Synced")
    assert reviews(box) == before
    reinstall({"settings": {"argocd": {"repairDiff": False}}})
    app.commit(collector(3)).wait_for("Synced")


@pytest.mark.parametrize("default", ["surface", "audit"])
def test_other_mutating_webhooks_cause_no_false_drift(box, new_app, alice, reinstall, default):
    reinstall({"settings": {"defaultMode": default}})
    ignored = [{"group": "*", "kind": "Widget", "jsonPointers": ["/spec/limits"]}]
    app = new_app("server-ssd", mode="surface", ignoreDifferences=ignored)
    app.deploy(widget("rewritten", limits={"cpu": "1"}))

    def add_note(_):
        return [{"op": "add", "path": "/metadata/annotations/touched", "value": "yes"}]

    def lower_size(body):
        return [
            {"op": "add", "path": "/spec/size", "value": json.loads(body)["request"]["object"]["spec"]["size"].lower()}
        ]

    with (
        other_webhook(box, "before", app.namespace, ["widgets"], add_note),
        other_webhook(box, "later", app.namespace, ["widgets"], lower_size),
    ):
        live = alice.patch(app.git["rewritten"], {"metadata": {"labels": {"a": "1"}}}, dryRun="All")
        assert live["metadata"]["annotations"]["touched"] == "yes"
        assert list(changes(live)) == ["metadata.labels.a"]
        app.commit(widget("rewritten", size="SMALL", limits={"cpu": "2"})).wait_for("Synced")
        assert not app.refresh()


@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_a_fresh_cluster_scans_clean_even_after_kubectl_made_it(box, new_app, alice, sync_mode):
    app = new_app(sync_mode)
    app.commit(*thirty_kinds(app.name))
    assert len({manifest["kind"] for manifest in app.git.values()}) >= 30
    if sync_mode == "client":
        # Whoever creates an object owns its defaults too.
        alice.kubectl("create", "-f", app.folder)
    app.sync()
    assert [path for item in scan(box, app, "-A").values() for path in paths(item["changes"])] == []
    for manifest in app.git.values():
        if "namespace" not in manifest["metadata"]:
            alice.delete(manifest)


def test_scan_reads_saved_output(box, new_app, alice, operator, tmp_path):
    app = new_app(mode="off").deploy(deployment("web"))
    alice.kubectl("-n", app.namespace, "set", "env", "deploy/web", "UNSEEN=1")
    operator.patch(app.git["web"], with_env("INJECTED"), "strategic")
    live = scan(box, app)
    assert paths(live["web"]["changes"]) == [f"{CONTAINER}.env[name=UNSEEN]"]
    for output in ("yaml", "json"):
        file = tmp_path / f"saved.{output}"
        file.write_text(
            alice.kubectl("-n", app.namespace, "get", "deploy,rs", "-o", output, "--show-managed-fields").stdout
        )
        assert scan(box, app, "-f", file, "--kubeconfig", "/nonexistent") == live


@pytest.mark.parametrize("webhook", ["surface", "off"])
@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_accept_keeps_a_field_and_surface_releases_a_held_one(box, new_app, alice, bob, sync_mode, webhook):
    app = new_app(sync_mode).deploy(deployment("web"), config_map("settings"))
    alice.patch(
        app.git["web"], in_container(env=[{"name": "KEPT", "value": "1"}, {"name": "GONE", "value": "1"}]), "strategic"
    )
    app.set_mode("audit")
    wait(
        "audit",
        lambda: alice.patch(app.git["settings"], {"data": {"a": "1"}}, dryRun="All") and "audit mode" in alice.warnings,
    )
    alice.patch(app.git["settings"], {"data": {"held": "1"}})
    app.set_mode(webhook)
    box.driftstamp.command("accept", "-n", app.namespace, "deploy/web", f"{CONTAINER}.env[name=KEPT]", user=bob)
    box.driftstamp.command("surface", "-n", app.namespace, "cm/settings", "--yes", user=bob)
    assert list(changes(app["web"])) == [f"{CONTAINER}.env[name=GONE]"]
    assert changes(app["settings"])["data.held"]["user"] == ALICE
    assert "accepted by bob@example.com" in json.dumps(app["web"]["metadata"]["managedFields"])
    if webhook == "surface":
        assert [history(box, app.namespace, 1, action=action)[0]["user"] for action in ("Accept", "Surface")] == [
            "bob@example.com"
        ] * 2
    app.sync()
    assert sorted(
        entry["name"] for entry in content(app["web"])["spec"]["template"]["spec"]["containers"][0]["env"]
    ) == ["KEPT", "MODE"]
    assert app["settings"]["data"] == {"colour": "blue"}
    assert scan(box, app) == {}

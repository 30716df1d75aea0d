"""A cluster that an Argo CD elsewhere manages, through an argocd-manager token."""

import re
import time

import pytest

from tests.e2e.waiting import history
from tests.sandbox.api import Refused, reference, run
from tests.sandbox.objects import changes, config_map, is_clean, role
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import ROOT

HUB_RULES = [
    {"apiGroups": ["argoproj.io"], "resources": ["applications", "appprojects"], "verbs": ["list", "watch"]},
    {
        "apiGroups": [""],
        "resources": ["configmaps"],
        "resourceNames": ["argocd-cm", "argocd-cmd-params-cm"],
        "verbs": ["list", "watch"],
    },
    {"apiGroups": [""], "resources": ["events"], "verbs": ["list"]},
    {"apiGroups": ["apps"], "resources": ["statefulsets", "deployments"], "verbs": ["list", "watch"]},
]


@pytest.fixture(scope="module")
def spoke(box):
    with sandbox(argocd=False, controllers=False) as spoke:
        cluster = spoke.kubernetes
        box.argocd.register(cluster, cluster.service_account("kube-system", "argocd-manager"))
        yield spoke
        box.argocd.unregister()


def remote_app(new_app, spoke, sync_mode, **spec):
    return new_app(sync_mode, server=spoke.kubernetes.url, target=spoke.kubernetes.admin, **spec)


def test_without_the_hub_fields_are_held(new_app, spoke):
    app = remote_app(new_app, spoke, "client").deploy(config_map("settings"))
    live = spoke.kubernetes.alice.patch(app.git["settings"], {"data": {"extra": "1"}})
    assert changes(live)["data.extra"]["held"] == "the Application's rules are unknown"
    assert not app.refresh()
    app.sync()
    assert list(changes(app["settings"])) == ["data.extra"]
    app.wait_for("Synced")


@pytest.mark.parametrize("sync_mode", ["client", "server-ssd", "replace"])
def test_with_the_hub_all_works(box, new_app, spoke, sync_mode):
    box.kubernetes.admin.apply(
        reference("rbac.authorization.k8s.io/v1", "ClusterRole", "hub-reader") | {"rules": HUB_RULES}
    )
    reader = box.kubernetes.service_account("argocd", "spoke-reader", "hub-reader")
    spoke.driftstamp.start(argocd={"hubKubeconfig": str(reader.kubeconfig)})
    ignored = [{"kind": "ConfigMap", "jsonPointers": ["/data/ignored"]}]
    app = remote_app(new_app, spoke, sync_mode, ignoreDifferences=ignored).deploy(
        config_map("settings"), role("reader")
    )
    spoke.kubernetes.alice.patch(app.git["settings"], {"data": {"extra": "1", "ignored": "1"}})
    app.patch_in_ui("settings", {"data": {"clicked": "1"}})
    recorded = changes(app["settings"])
    assert {path: change.get("held") for path, change in recorded.items()} == {"data.extra": None, "data.clicked": None}
    assert recorded["data.clicked"]["user"] == "system:serviceaccount:kube-system:argocd-manager"
    assert history(spoke, app.namespace, 2)[-1]["person"] == "admin"
    app.wait_for("OutOfSync")

    app.set_mode("block")
    with pytest.raises(RuntimeError, match="refuses manual edits"):
        app.patch_in_ui("settings", {"data": {"denied": "1"}})
    app.deploy(role("reader") | {"rules": []})
    assert not {"extra", "clicked"} & set(app["settings"]["data"])
    assert all(is_clean(app[name]) for name in app.git)


def test_argo_cd_installed_later_is_picked_up(spoke):
    spoke.driftstamp.start()
    admin, alice = spoke.kubernetes.admin, spoke.kubernetes.alice
    tracking = {"argocd.argoproj.io/tracking-id": "late:/ConfigMap:default/late"}
    target = spoke.kubernetes.stagehand.create(
        reference("v1", "ConfigMap", "late", "default", annotations=tracking) | {"data": {"a": "1"}}
    )

    def held():
        return changes(alice.patch(target, {"metadata": {"labels": {"a": "1"}}}, dryRun="All"))[
            "metadata.labels.a"
        ].get("held")

    assert held()
    with pytest.raises(Refused):
        admin.request("GET", "/apis/argoproj.io/v1alpha1")
    spoke.argocd.install()
    admin.create(reference("argoproj.io/v1alpha1", "Application", "late", "argocd") | {"spec": {}})
    wait("the Application to be seen", lambda: not held(), 15)


def test_the_condition_is_written_on_the_hub_once_the_right_is_granted(box, new_app, spoke):
    hub, name = box.kubernetes, "driftstamp-hub"
    hub.admin.apply(reference("v1", "Namespace", name))
    hub.admin.apply(reference("rbac.authorization.k8s.io/v1", "ClusterRole", "hub-reader") | {"rules": HUB_RULES})
    account = hub.service_account(name, "driftstamp", "hub-reader")
    (script,) = re.findall(r"^helm template .*", (ROOT / "docs/install.md").read_text(), re.MULTILINE)
    run(["bash", "-euo", "pipefail", "-c", script], env=box.driftstamp.environment(hub.admin), cwd=ROOT)
    spoke.driftstamp.start(argocd={"hubKubeconfig": str(account.kubeconfig)})
    app = remote_app(new_app, spoke, "client").deploy(config_map("settings"))
    spoke.kubernetes.alice.patch(app.git["settings"], {"data": {"extra": "1"}})
    text = wait("the condition", app.warning, 10)
    # The hub's own driftstamp knows of no such drift, and must leave it.
    written = app.status()["conditions"]
    time.sleep(3)
    assert (app.status()["conditions"], "data.extra" in text) == (written, True)
    with pytest.raises(Refused, match="may change only"):
        account.patch(app.manifest, {"spec": {"project": "other"}})


def test_a_hotfix_is_kept_under_a_remote_argo_cd(new_app, spoke):
    app = remote_app(new_app, spoke, "client").deploy(config_map("settings"))
    spoke.driftstamp.command("unlock", app.namespace, "--reason", "incident")
    spoke.kubernetes.alice.patch(app.git["settings"], {"data": {"colour": "red"}})
    app.commit(config_map("settings", colour="blue", release="2")).sync()
    assert (app["settings"]["data"], app.refresh()) == ({"colour": "red", "release": "2"}, {"settings"})
    app.deploy(config_map("settings", colour="red", release="2"))
    assert is_clean(app["settings"])

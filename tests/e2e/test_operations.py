"""Installing, checking, losing the API server, and removing. These have a cluster of their own."""

import json
import shutil
import signal

import pytest

from tests.sandbox import manifests
from tests.sandbox.api import Refused, reference, run
from tests.sandbox.application import SYNC_MODES, Application
from tests.sandbox.driftstamp import REGISTRATIONS
from tests.sandbox.objects import (
    LAST_APPLIED,
    annotations,
    changes,
    config_map,
    content,
    deployment,
    is_clean,
    with_env,
)
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox

EXTRA = {"data": {"extra": "1"}}
BINDING = reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "driftstamp")


@pytest.fixture(scope="module")
def own_box():
    with sandbox(driftstamp=False) as box:
        yield box


@pytest.fixture
def installed(own_box):
    own_box.driftstamp.install()
    own_box.driftstamp.start()
    return own_box


def doctor(box):
    done = box.driftstamp.command("doctor", check=False)
    assert done.returncode == ("FAIL" in done.stdout) == ("Fix: " in done.stdout), done.stderr
    return done.stdout


def test_doctor(installed):
    admin = installed.kubernetes.admin
    Application(installed.argocd, "checked").deploy(config_map("settings"))
    assert "FAIL" not in doctor(installed)
    installed.driftstamp.stop()
    admin.delete(BINDING)
    admin.delete(REGISTRATIONS[1])
    admin.patch(REGISTRATIONS[0], [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
    controller = reference("apps/v1", "StatefulSet", "argocd-application-controller", "argocd")
    admin.patch(controller, {"spec": {"template": {"spec": {"serviceAccountName": "renamed"}}}})
    installed.argocd.configure({"application.resourceTrackingMethod": "lable"})
    report = doctor(installed)
    installed.argocd.configure({})
    for finding in (
        "is missing",
        "no valid CA",
        "may not watch",
        "'lable'",
        "identities.argocd.users",
        "gets no answer",
    ):
        assert finding in report
    assert "ok" not in report.split()


def test_watches_outlive_a_restart_a_gap_and_a_new_token(installed):
    cluster, replica = installed.kubernetes, installed.driftstamp.replica
    app = Application(installed.argocd, "restarted").deploy(config_map("settings"))

    def is_seen(mode):
        app.set_mode(mode)
        edit = lambda: changes(cluster.alice.patch(app.git["settings"], EXTRA, dryRun="All")).get("data.extra")  # noqa: E731
        return wait(f"{mode} mode", lambda: (change := edit()) and ("held" in change) == (mode == "audit"), 30)

    # While the replica sleeps, the API server restarts and forgets the version that its watches had reached.
    replica.process.send_signal(signal.SIGSTOP)
    app.set_mode("audit")
    cluster.restart_api_server()
    replica.process.send_signal(signal.SIGCONT)
    assert is_seen("audit")

    account = reference("v1", "ServiceAccount", "driftstamp", "driftstamp")
    cluster.admin.delete(account)
    installed.driftstamp.install()
    cluster.restart_api_server()
    assert is_seen("surface")
    assert replica.process.poll() is None


def test_uninstall_unlocks_keeps_the_history_and_cleanup_changes_no_field(installed):
    alice = installed.kubernetes.alice
    apps = [Application(installed.argocd, f"clean-{mode}", mode).deploy(deployment("web")) for mode in SYNC_MODES]
    originals = [annotations(app["web"]).get(LAST_APPLIED) for app in apps]
    for app in apps:
        assert changes(alice.patch(app.git["web"], with_env("KEPT"), "strategic"))
    edited = [content(app["web"]) for app in apps]
    refusal = installed.driftstamp.command("cleanup", "-n", apps[0].namespace, "--kind", "deploy", "--yes", check=False)
    assert "uninstall driftstamp" in refusal.stderr
    apps[0].set_mode("block")
    count = len(
        wait(
            "the history",
            lambda: (
                installed.driftstamp.history(apps[0].namespace, action="ModeChange") and installed.driftstamp.history()
            ),
        )
    )

    installed.driftstamp.uninstall()
    assert len(installed.driftstamp.history()) >= count

    def is_open():
        try:
            return alice.patch(apps[0].git["web"], with_env("FREE"), "strategic", dryRun="All")
        except Refused:
            return False

    wait("the strict namespace to open", is_open, 10)
    assert "deployment/web in clean-client" in installed.driftstamp.command("cleanup", "-A", "--dry-run").stdout
    assert not is_clean(apps[0]["web"])
    installed.driftstamp.command("cleanup", "-A", "--yes")
    assert [content(app["web"]) for app in apps] == edited
    assert [annotations(app["web"]).get(LAST_APPLIED) for app in apps] == originals
    for app in apps:
        assert all(map(is_clean, [app["web"], *alice.list("apps/v1", "ReplicaSet", app.namespace)]))
        assert not app.refresh()
    for app in apps[:4]:
        app.sync()
        assert "KEPT" in json.dumps(app["web"]["spec"])


def test_helm_installs_and_uninstalls_and_the_pods_are_restricted(own_box):
    admin, environment = own_box.kubernetes.admin, own_box.driftstamp.environment(own_box.kubernetes.admin)
    own_box.driftstamp.install()
    own_box.driftstamp.uninstall()
    admin.apply(reference("v1", "Namespace", "driftstamp", labels={"pod-security.kubernetes.io/enforce": "restricted"}))
    options = [
        "--set=autoscaling.enabled=true,monitoring.dashboard=true,settings.defaultMode=off",
        f"--values={manifests.CHART}/values-explicit-rules.yaml",
    ]
    options += ['--set-json=networkPolicy={"enabled":true,"from":[{"ipBlock":{"cidr":"127.0.0.0/8"}}]}']
    run(
        ["helm", "install", "driftstamp", manifests.CHART, "-n", "driftstamp", "--take-ownership", *options],
        env=environment,
    )
    wait("the Pods to be admitted", lambda: admin.list("v1", "Pod", "driftstamp"))
    run(["helm", "uninstall", "driftstamp", "-n", "driftstamp"], env=environment)
    assert not any(map(admin.find, REGISTRATIONS))
    assert admin.find(reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "manualedits.driftstamp.dev"))


@pytest.mark.parametrize("sync_mode", ["client", "server-ssd"])
def test_the_chart_stays_synced_when_argo_cd_deploys_it(own_box, sync_mode):
    own_box.driftstamp.install()
    own_box.driftstamp.uninstall()
    admin = own_box.kubernetes.admin
    app = Application(own_box.argocd, "driftstamp", sync_mode)
    shutil.copytree(manifests.CHART, app.folder, dirs_exist_ok=True)
    app.point_at_head().sync()
    own_box.driftstamp.connect()
    own_box.driftstamp.start()
    assert admin.get(REGISTRATIONS[0])["webhooks"][0]["clientConfig"]["caBundle"]
    assert not app.refresh()
    app.sync()
    assert not app.refresh()
    own_box.driftstamp.wait_until_called()
    app.remove()

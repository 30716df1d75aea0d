"""Block mode, break-glass, and what an outage does to them."""

import copy
import signal
import time

import pytest

from tests.e2e.runbook import follow, runbook
from tests.e2e.waiting import assert_settles, drained, history
from tests.sandbox.api import Refused, reference
from tests.sandbox.kubernetes import ALICE, BOB, CAROL
from tests.sandbox.objects import (
    CONTAINER,
    TRACKING_ID,
    annotated,
    changes,
    config_map,
    deployment,
    in_container,
    is_clean,
    widget,
    with_env,
)
from tests.sandbox.processes import wait

EXTRA = {"data": {"extra": "1"}}


def denial(write, *arguments, **options):
    with pytest.raises(Refused, match="refuses manual edits") as refused:
        write(*arguments, **options)
    assert refused.value.status == 403
    return str(refused.value)


def is_open(user, manifest):
    try:
        return user.patch(manifest, EXTRA, dryRun="All")
    except Refused:
        return False


def test_every_manual_write_is_denied(box, new_app, alice):
    app = new_app(mode="block")
    gadget = widget(f"{app.name}-gadget", "Gadget")
    app.deploy(deployment("web"), config_map("settings"), widget("database", replicas=1), gadget)
    web, settings, before = app.git["web"], app.git["settings"], app["settings"]
    for dry_run in (None, "All"):
        denial(alice.patch, settings, EXTRA, dryRun=dry_run)
        denial(alice.patch, web, {"spec": {"replicas": 3}}, subresource="/scale", dryRun=dry_run)
        denial(alice.delete, settings, dryRun=dry_run)
    denial(alice.patch, settings, annotated({TRACKING_ID: None}))
    denial(alice.patch, settings, EXTRA | {"metadata": {"managedFields": [{}]}})
    denial(alice.patch, settings, EXTRA, fieldManager="argocd-controller")
    denial(alice.patch, settings, EXTRA | annotated({"driftstamp.dev/request": '{"action":"accept"}'}))
    denial(alice.patch, app.git["database"], {"spec": {"replicas": 3}}, subresource="/scale")
    denial(alice.patch, gadget, {"spec": {"size": "large"}})
    denial(alice.delete, gadget)
    denial(alice.patch, web, annotated({TRACKING_ID: None}), subresource="/status")
    alice.patch(web, {"status": {"collisionCount": 1}}, subresource="/status")
    denial(alice.request, "DELETE", alice.path(settings, named=False))
    with pytest.raises(RuntimeError, match="refuses manual edits"):
        app.patch_in_ui("settings", EXTRA)
    with pytest.raises(RuntimeError, match="refuses manual edits"):
        app.in_ui("DELETE", "settings")
    assert app["settings"] == before

    source = app.manifest["spec"]["source"]
    source["repoURL"] = "https://deploy:t0ken@git.invalid/shop.git"
    app.manifest["metadata"]["annotations"] = {"argocd.argoproj.io/skip-reconcile": "true"}
    alice.apply(app.manifest)
    message = wait(
        "the cache", lambda: "shop.git" in (text := denial(alice.patch, web, with_env("A"), "strategic")) and text
    )
    for part in (
        f"{CONTAINER}.env[name=A]",
        f"Application {app.name}",
        f"https://git.invalid/shop.git (path {app.name})",
        f"driftstamp unlock {app.namespace} deployment.apps/web --for 1h --reason",
    ):
        assert part in message
    assert "t0ken" not in message

    entries = history(box, app.namespace, 6, action="Denial")
    assert {entry["reason"] for entry in entries} == {"update", "scale", "delete"}
    assert any(line.get("action") == "Denial" and line["user"] == ALICE for line in box.driftstamp.replica.log())
    assert {entry["action"] for entry in box.driftstamp.history(app.namespace)} == {"Denial", "ModeChange"}


def test_undoing_drift_passes(new_app, alice):
    app = new_app().deploy(config_map("settings"))
    settings = app.git["settings"]
    alice.patch(settings, {"data": {"extra": "1", "colour": "red"}})
    app.set_mode("block")
    wait(
        "block mode",
        lambda: not is_open(alice, app.git["settings"] | {}) or denial(alice.patch, settings, {"data": {"a": "1"}}),
    )
    denial(alice.patch, settings, {"data": {"extra": "2"}})
    assert list(changes(alice.patch(settings, {"data": {"extra": None}}))) == ["data.colour"]
    assert is_clean(alice.patch(settings, {"data": {"colour": "blue"}}))


@pytest.mark.parametrize("sync_mode", ["client", "server-ssd", "replace"])
def test_a_hotfix_under_break_glass_survives_self_heal(box, new_app, bob, sync_mode):
    app = new_app(sync_mode, "block").deploy(deployment("web"), config_map("settings"))
    app.self_heal()
    box.driftstamp.command("unlock", app.namespace, "deploy/web", "--for", "1h", "--reason", "incident 7", user=bob)
    denial(bob.patch, app.git["settings"], EXTRA)
    bob.patch(app.git["web"], in_container(image="app:2"), "strategic", dryRun="All")
    assert f"It is kept, and {app.name} is OutOfSync until Git has it" in bob.warnings
    hotfix = copy.deepcopy(app.git["web"])
    hotfix["spec"]["template"]["spec"]["containers"][0]["env"].append({"name": "HOTFIX", "value": "1"})
    if sync_mode == "replace":
        bob.patch(hotfix, with_env("HOTFIX"), "strategic")
    else:
        # This drops the tracking id, so Argo CD syncs for its own reasons.
        bob.kubectl("apply", "-f", "-", stdin=hotfix)
        app.sync()
    assert_settles(app)
    assert changes(app["web"])[f"{CONTAINER}.env[name=HOTFIX]"]["held"] == "break-glass: incident 7"

    box.driftstamp.command("lock", app.namespace, user=bob)
    denial(bob.patch, app.git["web"], with_env("LATE"), "strategic")
    for action in ("Unlock", "Edit", "Lock"):
        (entry,) = history(box, app.namespace, 1, action=action)
        assert (entry["user"], entry["reason"], entry["outcome"]) == (BOB, "incident 7", "Confirmed")


def test_rbac_decides_who_unlocks_and_the_window_ends(box, new_app):
    app = new_app(mode="block").deploy(config_map("settings"))
    carol, settings, subject = box.kubernetes.carol, app.git["settings"], {"kind": "User", "name": CAROL}

    def unlock(*flags):
        return box.driftstamp.command("unlock", app.namespace, *flags, user=carol, check=False)

    box.kubernetes.bind("admin", subject, app.namespace)
    assert "forbidden" in unlock("--reason", "mine").stderr
    box.kubernetes.bind("driftstamp-unlock", subject, app.namespace)
    assert "at most 4h" in unlock("--reason", "long", "--for", "5h").stderr
    assert "--reason" in unlock("--reason", " ").stderr
    assert "not found" in unlock("cm/setings", "--reason", "typo").stderr

    claim = {"reason": "r", "duration": "2s", "user": BOB, "expires": "2099-01-01T00:00:00Z"}
    made = carol.create(reference("driftstamp.dev/v1alpha1", "Unlock", "mine", app.namespace) | {"spec": claim})
    assert made["spec"]["user"] == CAROL
    with pytest.raises(Refused, match="can't be changed"):
        box.kubernetes.admin.patch(made, {"spec": {"expires": claim["expires"]}})
    wait("the window", lambda: is_open(carol, settings), 1)
    time.sleep(2)
    denial(carol.patch, settings, EXTRA)


def test_block_by_default_with_an_exempt_group(box, new_app, admin, alice, bob, operator, reinstall):
    app = new_app().deploy(config_map("settings"))
    reinstall({"settings": {"defaultMode": "block", "block": {"exemptGroups": ["sre"]}}})
    wait("block mode", lambda: not is_open(alice, app.git["settings"]))
    denial(admin.patch, app.git["settings"], EXTRA)
    assert changes(bob.patch(app.git["settings"], EXTRA))["data.extra"]["held"]
    for namespace in ("kube-system", "driftstamp"):
        tracking = {TRACKING_ID: f"{app.name}:/ConfigMap:{namespace}/{app.name}"}
        spared = operator.create(reference("v1", "ConfigMap", app.name, namespace, annotations=tracking))
        assert bool(changes(alice.patch(spared, EXTRA))) == (namespace == "kube-system")
        alice.delete(spared)
    admin.patch(reference("v1", "Namespace", app.namespace), {"metadata": {"labels": {"driftstamp.dev/mode": "audit"}}})
    wait("audit mode", lambda: is_open(alice, app.git["settings"] | {}))
    (entry,) = history(box, app.namespace, 1, action="ModeChange")
    assert (entry["user"], entry["changes"][0]["new"]) == ("admin", "audit")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["down", "hung"])
def test_an_outage_stops_only_manual_edits_in_strict_namespaces(box, new_app, admin, alice, operator, reinstall, fault):
    strict = new_app(mode="block").deploy(config_map("settings"), deployment("web"))
    lax = new_app().deploy(config_map("settings"))
    alice.patch(lax.git["settings"], {"data": {"drift": "1"}})
    doomed = new_app(mode="block").deploy(config_map("settings"))
    drained(box)
    box.driftstamp.replica.process.send_signal(fault)

    with pytest.raises(Refused, match="failed calling webhook"):
        alice.patch(strict.git["settings"], EXTRA)
    if fault == signal.SIGKILL:
        with pytest.raises(Refused, match="failed calling webhook"):
            alice.patch(strict.git["web"], {"spec": {"replicas": 2}}, subresource="/scale")
    started = time.monotonic()
    lease = operator.create(reference("coordination.k8s.io/v1", "Lease", "leader", strict.namespace))
    operator.patch(lease, {"spec": {"holderIdentity": "me"}})
    operator.patch(strict.git["settings"], {"data": {"controller": "1"}})
    operator.patch(strict.git["web"], {"spec": {"replicas": 2}}, subresource="/scale")
    alice.patch(operator.create(reference("v1", "ConfigMap", "untracked", strict.namespace)), EXTRA)
    assert time.monotonic() - started < 2, "a write waited for the webhook"
    alice.create(reference("v1", "ConfigMap", "new", strict.namespace))
    strict.deploy(config_map("settings", colour="red"))
    lax.sync()
    assert "drift" not in lax["settings"]["data"]
    alice.patch(lax.git["settings"], EXTRA)
    admin.delete(reference("v1", "Namespace", doomed.namespace))
    wait("the namespace to empty", lambda: admin.find(doomed.git["settings"]) is None)

    done = box.driftstamp.command("unlock", strict.namespace, "--reason", "outage", check=False)
    assert done.stderr.split("with: ")[1].strip() in runbook("If driftstamp is down").replace("shop", strict.namespace)
    follow(box, strict, "If driftstamp is down", admin)
    wait("the namespace to open", lambda: is_open(alice, strict.git["settings"]))

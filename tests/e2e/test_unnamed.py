"""An Argo CD that signs in as a cloud role, which no setting names, and people who claim its field manager."""

import pytest

from tests.e2e.waiting import drained, history
from tests.sandbox.api import Refused
from tests.sandbox.application import SYNC_MODES
from tests.sandbox.kubernetes import ALICE, CLOUD_ROLE
from tests.sandbox.objects import (
    LAST_APPLIED,
    TRACKING_ID,
    annotations,
    changes,
    config_map,
    deployment,
    hook,
    is_clean,
    role,
    with_env,
)
from tests.sandbox.sandbox import sandbox

SETTING = 'identities.argocd.users: ["arn:aws:sts::111122223333:assumed-role/argocd/*"]'
EXTRA = {"data": {"extra": "1"}}


@pytest.fixture(scope="module")
def own_box(box):
    with sandbox(argocd=False, controllers=False) as spoke:
        box.argocd.register(spoke.kubernetes, spoke.kubernetes.cloud_role)
        yield spoke
        box.argocd.unregister()


@pytest.fixture(scope="module", params=["with the hub", "without"])
def has_hub(request, box, own_box):
    hub = {"hubKubeconfig": str(box.driftstamp.account.kubeconfig)} if request.param == "with the hub" else {}
    own_box.driftstamp.start(argocd=hub)
    return bool(hub)


@pytest.fixture
def spoke_app(new_app, own_box):
    cluster = own_box.kubernetes
    return lambda *args, **options: new_app(*args, server=cluster.url, target=cluster.stagehand, **options)


def as_synced(live):
    """All of an object that a sync decides."""
    metadata, namespace = live["metadata"], live["metadata"]["namespace"]
    owners = {entry["manager"] + entry["operation"]: entry["fieldsV1"] for entry in metadata["managedFields"]}
    kept = [live.get(name) for name in ("data", "rules", "spec")], metadata.get("labels"), annotations(live), owners
    return str(kept).replace(namespace, "")


@pytest.mark.parametrize("sync_mode", ["client", "server-ssd", "replace"])
def test_its_syncs_end_as_without_driftstamp(own_box, has_hub, spoke_app, sync_mode):
    watched, alone = spoke_app(sync_mode), spoke_app(sync_mode, "off")
    for app in (watched, alone):
        app.deploy(config_map("settings", a="1", b="1"), config_map("pruned"), role("reader"), deployment("web"))
        del app.git["pruned"]
        app.commit(
            config_map("settings", a="1"),
            role("reader") | {"rules": []},
            deployment("web", replicas=2),
            hook("migrate"),
        )
        # This cluster has no garbage collector.
        app.sync(syncOptions=[*SYNC_MODES[sync_mode][0], "PrunePropagationPolicy=background"])
        app.wait_for("Synced")
    for name in ("settings", "reader", "web"):
        assert as_synced(watched[name]) == as_synced(alone[name])
    drained(own_box)
    entries = own_box.driftstamp.history(watched.namespace)
    # A delete names no field manager, so only the Application tells a prune.
    blamed = [(entry["action"], entry["target"]["name"]) for entry in entries if entry["action"] != "Sync"]
    assert blamed == ([] if has_hub else [("Delete", "pruned")])
    assert {entry["user"] for entry in entries} == {CLOUD_ROLE}
    if has_hub:
        own_box.kubernetes.alice.patch(watched.git["web"], with_env("DEBUG"), "strategic")
        watched.wait_for("OutOfSync")
        del watched.git["migrate"]
        watched.commit().sync(prune=False)
        watched.wait_for("Synced")
        assert is_clean(watched["web"])
        assert watched["web"]["spec"] == alone["web"]["spec"]


@pytest.mark.parametrize("sync_mode", ["client", "server"])
def test_a_person_who_claims_its_manager_is_recorded(own_box, has_hub, spoke_app, sync_mode):
    app, alice = spoke_app(sync_mode).deploy(config_map("patched"), config_map("applied")), own_box.kubernetes.alice
    patched = alice.patch(
        app.git["patched"], {"data": {"extra": "1", "colour": "red"}}, fieldManager="argocd-controller"
    )
    assert {path: change["user"] for path, change in changes(patched).items()} == {
        "data.extra": ALICE,
        "data.colour": ALICE,
    }

    # Only the Application can tell this from a sync.
    whole = config_map("applied", colour="blue", extra="1")
    whole["metadata"] |= {
        "namespace": app.namespace,
        "annotations": {TRACKING_ID: annotations(app["applied"])[TRACKING_ID]},
    }
    assert list(changes(alice.apply(whole, "argocd-controller"))) == (["data.extra"] if has_hub else [])
    (entry,) = history(own_box, app.namespace, 1, name="applied", user="alice_example.com")
    assert (entry["action"], entry["changes"][0]["new"]) == ("Edit" if has_hub else "Sync", "1")


def test_block_mode_and_doctor_give_the_setting_that_names_it(own_box, has_hub, spoke_app):
    app = spoke_app(mode="audit").deploy(config_map("settings"))
    history(own_box, app.namespace, 1, action="Sync")
    report = own_box.driftstamp.command("doctor", check=False).stdout
    assert "FAIL  Argo CD's identities" in report
    assert f"{CLOUD_ROLE} wrote" in report
    assert SETTING in report
    app.set_mode("block")
    with pytest.raises(AssertionError, match=r"refuses manual edits") as failed:
        app.deploy(config_map("settings", colour="red"))
    assert SETTING in str(failed.value)
    with pytest.raises(Refused) as denied:
        own_box.kubernetes.alice.patch(app.git["settings"], EXTRA, fieldManager="argocd-controller")
    assert ("identities" in str(denied.value)) == (not has_hub)


def test_once_it_is_named_block_mode_lets_it_sync(own_box, spoke_app):
    own_box.driftstamp.install({"settings": {"identities": {"argocd": {"users": [SETTING.split('"')[1]]}}}})
    own_box.driftstamp.start()
    app = spoke_app(mode="block").deploy(config_map("settings")).deploy(config_map("settings", colour="red"))
    assert '"red"' in annotations(app["settings"])[LAST_APPLIED]
    assert CLOUD_ROLE not in own_box.driftstamp.command("doctor", check=False).stdout

"""What outlives a revert: ManualEdits, Events, the audit log, the log, notifications and metrics."""

import copy
import csv
import gzip
import json
import re
import threading
import time
from functools import partial

import pytest
import yaml

from tests.e2e.policies import no_deletes
from tests.e2e.waiting import drained, history, reviews
from tests.sandbox.api import Refused, reference, run
from tests.sandbox.kubernetes import ALICE, BOB
from tests.sandbox.objects import (
    CONTAINER,
    annotated,
    config_map,
    content,
    deployment,
    in_container,
    is_clean,
    pod_template,
    secret,
    widget,
    with_env,
)
from tests.sandbox.other_webhook import other_webhook
from tests.sandbox.processes import wait
from tests.sandbox.receiver import receiver
from tests.sandbox.tools import ROOT


def events(box, app):
    found = box.kubernetes.admin.list("v1", "Event", app.namespace)
    return [event for event in found if event["source"].get("component") == "driftstamp"]


def logged(box, app):
    return [line for line in box.driftstamp.replica.log() if line.get("namespace") == app.namespace and "entry" in line]


def audited(box, app, file=None):
    done = box.driftstamp.command(
        "history", "--audit-log", file or box.kubernetes.audit_log, "-n", app.namespace, "-ojson"
    )
    return json.loads(done.stdout)["items"]


def status_of(write):
    """The status with which a write is refused, or None."""
    try:
        write()
    except Refused as error:
        return error.status
    return None


def test_an_edit_outlives_its_revert_in_every_output(box, new_app, alice, bob, tmp_path):
    app = new_app().deploy(deployment("web"), config_map("doomed"))
    app.self_heal()
    alice.patch(app.git["web"], with_env("HOTFIX", "the-value"), "strategic")
    app.wait("self-heal", lambda: is_clean(app["web"]))
    app.self_heal(on=False)
    bob.delete(app.git["doomed"])
    edit, delete = history(box, app.namespace, 2)
    assert (edit["action"], edit["user"], edit["app"], edit["outcome"]) == ("Edit", ALICE, app.name, "Confirmed")
    assert edit["changes"] == [
        {"path": f"{CONTAINER}.env[name=HOTFIX]", "op": "add", "new": {"name": "HOTFIX", "value": "the-value"}}
    ]
    assert (delete["action"], delete["user"], delete["outcome"], delete["blockable"]) == (
        "Delete",
        BOB,
        "Confirmed",
        True,
    )

    drained(box)
    packed = tmp_path / "audit.log.gz"
    packed.write_bytes(gzip.compress(box.kubernetes.audit_log.read_bytes(), 1))
    for output in (events(box, app), logged(box, app), audited(box, app), audited(box, app, packed)):
        text = json.dumps(output)
        assert (len(output), ALICE in text, BOB in text, "HOTFIX" in text, "the-value" in text) == (
            2,
            True,
            True,
            True,
            False,
        )
    table = alice.kubectl(
        "-n", "driftstamp", "get", "manualedits", "-l", f"driftstamp.dev/namespace={app.namespace}"
    ).stdout
    assert re.search(rf"Edit +{ALICE} +{app.namespace} +Deployment +web +Confirmed", table)


def test_writes_that_did_not_happen_leave_nothing(box, new_app, alice, bob, mode):
    app = new_app(mode=mode).deploy(deployment("web"), config_map("settings"), config_map("spare"))
    web, settings = app.git["web"], app.git["settings"]
    alice.patch(settings, {"data": {"colour": "blue"}})
    denied = 403 if mode == "block" else None
    for write, refusal in (
        (lambda: alice.patch(settings, {"data": {"extra": "1"}}, dryRun="All"), denied),
        (lambda: alice.delete(settings, dryRun="All"), denied),
        (lambda: alice.patch(web, in_container(imagePullPolicy="Sometimes"), "strategic"), 422),
    ):
        assert status_of(write) == refusal
    # The version that follows the refused write is another's.
    box.kubernetes.admin.acting_as("system:serviceaccount:operators:any").patch(web, with_env("OTHER"), "strategic")
    drained(box)
    assert [entry["action"] for entry in box.driftstamp.history(app.namespace)] == ["ModeChange"]
    assert events(box, app) == logged(box, app) == []
    assert [entry["action"] for entry in audited(box, app)] == ["ModeChange"]


def test_concurrent_edits_are_each_stored_once(box, new_app, alice):
    app = new_app().deploy(config_map("settings"))
    writers = [
        threading.Thread(target=alice.using("tool").patch, args=(app.git["settings"], {"data": {f"key{number}": "1"}}))
        for number in range(12)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    alice.delete(app.git["settings"])
    drained(box)
    entries = box.driftstamp.history(app.namespace, action="Edit")
    assert sorted(change["path"] for entry in entries for change in entry["changes"]) == sorted(
        f"data.key{n}" for n in range(12)
    )


def test_an_unreadable_kind_is_unconfirmed(box, new_app, alice):
    app = new_app().deploy(secret("keys"))
    alice.patch(app.git["keys"], {"stringData": {"a": "1"}})
    (entry,) = history(box, app.namespace, 1)
    assert (entry["outcome"], entry["note"]) == ("Unconfirmed", "driftstamp may not read secrets")


def test_a_forged_review_becomes_no_history_and_no_write(box, new_app, alice, operator):
    app = new_app().deploy(config_map("settings"), deployment("web", replicas=1))
    old, scale = app["settings"], alice.request("GET", alice.path(app.git["web"]) + "/scale")
    new = copy.deepcopy(old) | {"data": {"colour": "red"}}
    ghost = copy.deepcopy(old)
    ghost["metadata"]["uid"] = "never-existed"
    for request in (
        {"operation": "UPDATE", "oldObject": old, "object": new, "resource": {"resource": "configmaps"}},
        {"operation": "DELETE", "oldObject": old, "resource": {"resource": "configmaps"}},
        {"operation": "DELETE", "oldObject": ghost, "resource": {"resource": "configmaps"}},
        {
            "operation": "UPDATE",
            "oldObject": scale,
            "object": scale | {"spec": {"replicas": 5}},
            "subResource": "scale",
            "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
            "options": {"fieldManager": "kubectl"},
        },
    ):
        review = {"request": {"uid": "1", "userInfo": {"username": BOB}, **request}}
        assert box.driftstamp.replica.request("POST", "/mutate", json=review).json()["response"]["auditAnnotations"]
    operator.patch(old, {"data": {"other": "1"}})
    operator.patch(app.git["web"], {"spec": {"replicas": 5}}, subresource="/scale")
    drained(box)
    assert box.driftstamp.history(app.namespace) == events(box, app) == []
    assert is_clean(app["web"])


@pytest.mark.parametrize("source", ["record", "history"])
def test_an_exported_edit_can_be_committed(box, new_app, alice, source):
    app = new_app().deploy(
        deployment("web"), widget("database", routes=[{"host": "a"}]), config_map("settings", a="1", b="2")
    )
    app.deploy(deployment("probed", template=pod_template("probed", livenessProbe={"httpGet": {"port": 80}})))
    env = [{"name": "MODE", "$patch": "delete"}, {"name": "HOTFIX", "value": "yes"}]
    alice.patch(app.git["web"], in_container(env=env, resources={"limits": {"memory": "1Gi"}}), "strategic")
    alice.patch(app.git["probed"], in_container(livenessProbe=None), "strategic")
    alice.patch(app.git["database"], {"spec": {"routes": [{"host": "a", "weight": 5}, {"host": "b"}]}})
    alice.patch(app.git["settings"], {"data": {"b": None, "c": "no"}})
    edited = {name: content(app[name]) for name in app.git}
    if source == "history":
        history(box, app.namespace, 4)
        app.sync()

    for name, manifest in app.git.items():
        patch = box.driftstamp.command("export", "-n", app.namespace, f"{manifest['kind']}/{name}").stdout
        (app.folder / f"{name}-patch.yaml").write_text(patch)
    kustomization = {
        "resources": [f"{name}.json" for name in app.git],
        "patches": [{"path": f"{name}-patch.yaml"} for name in app.git],
    }
    (app.folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    app.deploy(*yaml.safe_load_all(alice.kubectl("kustomize", app.folder).stdout))
    assert {name: content(app[name]) for name in app.git} == edited
    assert all(is_clean(app[name]) for name in app.git)


def test_notifications_are_retried_and_never_slow_admission(box, new_app, alice, reinstall, tmp_path):
    app, release = new_app().deploy(config_map("settings"), deployment("web")), threading.Event()
    with receiver(lambda received: 503 if release.wait(20) and len(received) == 1 else 200) as (url, received):
        (tmp_path / "url").write_text(url + "\n")
        reinstall(notify={"urlFile": str(tmp_path / "url")}, clusterName="prod")
        alice.acting_as("<!channel>").patch(app.git["settings"], {"data": {"first": "the-value"}})
        wait("the first try", lambda: received)
        alice.kubectl("-n", app.namespace, "rollout", "restart", "deploy/web")
        alice.patch(app.git["web"], {"metadata": {"finalizers": ["example.com/a"]}})
        history(box, app.namespace, 3)
        release.set()
        wait("the retry", lambda: len(received) == 3)
        where = f"in {app.namespace}, Application {app.name}"
        assert [json.loads(body)["text"] for body in received] == [
            *[f"[prod] &lt;!channel&gt; edited configmap/settings {where}: data.first. A sync reverts it."] * 2,
            f"[prod] {ALICE} edited deployment/web {where}: metadata.finalizers. It stays.",
        ]
        reinstall(notify={"urlFile": str(tmp_path / "url"), "format": "json"})
        alice.patch(app.git["settings"], {"data": {"third": "the-value"}})
        wait("plain JSON", lambda: len(received) == 4)
        body = json.loads(received[3])
        assert (body["user"], body["stays"], body["changes"]) == (ALICE, "none", [{"path": "data.third", "op": "add"}])


def test_overflow_is_counted_and_shutdown_drains(box, new_app, alice, reinstall):
    app = new_app().deploy(deployment("web"), config_map("settings"))
    replica = reinstall(history={"queueSize": 1})
    # A refused write keeps its place in the queue while it may yet commit.
    with pytest.raises(Refused):
        alice.patch(app.git["web"], in_container(imagePullPolicy="Sometimes"), "strategic")
    alice.patch(app.git["settings"], {"data": {"dropped": "1"}})
    assert replica.metric("driftstamp_errors_total", kind="history_overflow") == 1
    assert any("queue is full" in line["event"] for line in replica.log())
    replica.process.kill()
    replica.process.wait()

    replica = reinstall()
    for number in range(20):
        alice.patch(app.git["settings"], {"data": {"count": str(number)}})
    assert replica.stop() == 0
    assert len(box.driftstamp.history(app.namespace)) == 20


def test_the_documented_questions(box, new_app, alice, bob):
    app = new_app().deploy(deployment("web"), config_map("settings"))
    alice.patch(app.git["web"], with_env("DEBUG"), "strategic")
    bob.delete(app.git["settings"])
    alice.patch(app.manifest, {"spec": {"revisionHistoryLimit": 3}})
    history(box, app.namespace, 2)
    history(box, None, 1, destination=app.namespace)
    (box.home / "audit.log.gz").write_bytes(gzip.compress(box.kubernetes.audit_log.read_bytes(), 1))
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.DOTALL)
    blocks = [block for block in blocks if "--archive" not in block]  # test_archive.py runs those
    assert len(blocks) >= 12
    for block in blocks:
        script = re.sub(r"\bshop\b", app.namespace, block)
        output = run(
            ["bash", "-euo", "pipefail", "-c", script], env=box.driftstamp.environment(alice), cwd=box.home
        ).stdout
        assert re.search("DEBUG|bob@example.com|alice@example.com", output), block


def test_an_ended_unlock_is_swept_away(new_app, alice, reinstall):
    window = reference("driftstamp.dev/v1alpha1", "Unlock", "old", new_app().namespace)
    alice.create(window | {"spec": {"reason": "r", "duration": "1s"}})
    reinstall(history={"sweepInterval": "0.3s"})
    wait("the sweep", lambda: not alice.find(window))


def test_a_refresh_is_not_stored(box, team_app):
    app = team_app(parent=True, automated={}).deploy(config_map("settings"))
    before = reviews(box)
    box.argocd.call("GET", f"applications/{app.name}", refresh="normal", appNamespace=app.namespace)
    assert reviews(box) > before
    drained(box)
    assert box.driftstamp.history(app.namespace) == events(box, app) == logged(box, app) == []


@pytest.mark.parametrize(("refuser", "stored"), [("policy", []), ("webhook", ["Unconfirmed"])])
def test_a_refused_delete_is_not_confirmed_by_a_later_prune(box, new_app, alice, admin, refuser, stored):
    app = new_app().deploy(config_map("settings"), config_map("doomed"))
    doomed = app.git.pop("doomed")
    refusing = {
        "policy": partial(no_deletes, admin, ALICE, doomed),
        "webhook": partial(
            other_webhook, box, "no", app.namespace, ["configmaps"], lambda _: False,
            kind="Validating", operation="DELETE",
        ),
    }  # fmt: skip
    with refusing[refuser](), pytest.raises(Refused):
        alice.delete(doomed)
    time.sleep(2)
    app.deploy()
    assert admin.find(doomed) is None
    drained(box)
    assert [entry["outcome"] for entry in box.driftstamp.history(app.namespace)] == stored


@pytest.mark.parametrize("binding", [("RoleBinding", "driftstamp"), ("ClusterRoleBinding", "driftstamp-view")], ids=str)
def test_a_right_that_is_missing_for_a_while_loses_nothing(box, new_app, admin, alice, binding):
    app = new_app().deploy(config_map("settings"))
    bound = admin.get(reference("rbac.authorization.k8s.io/v1", *binding, "driftstamp"))
    admin.patch(bound, {"subjects": None})
    try:
        time.sleep(0.3)
        alice.patch(app.git["settings"], {"data": {"extra": "1"}})
        time.sleep(3)
        assert box.driftstamp.history(app.namespace) == []
    finally:
        admin.patch(bound, {"subjects": bound["subjects"]})
    assert [entry["outcome"] for entry in history(box, app.namespace, 1)] == ["Confirmed"]


def test_no_entry_can_be_changed_and_a_deletion_leaves_one(box, new_app, admin, alice, bob, reinstall):
    app = new_app().deploy(config_map("settings"))
    alice.patch(app.git["settings"], {"data": {"extra": "1"}})
    (entry,) = history(box, app.namespace, 1)
    stored = reference("driftstamp.dev/v1alpha1", "ManualEdit", entry["name"], "driftstamp")
    copied = reference("driftstamp.dev/v1alpha1", "RecentEdit", entry["name"], app.namespace)
    for user, patch in (
        (admin, {"spec": {"user": BOB}}),
        (admin, {"spec": {"changes": [entry["changes"][0] | {"new": "2"}]}}),
        (admin, {"status": {"end": "undone"}}),
        (admin, {"metadata": {"labels": {"driftstamp.dev/user": "bob"}}}),
        (admin, {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "a"}]}}),
        (box.driftstamp.account, {"spec": {"user": BOB}}),
    ):
        for manifest in (stored, copied):
            with pytest.raises(Refused, match="history can't be changed"):
                user.patch(manifest, patch)

    box.driftstamp.stop()
    with pytest.raises(Refused, match="failed calling webhook"):
        bob.delete(stored)
    reinstall()
    bob.delete(stored)
    (erase,) = history(box, app.namespace, 1, action="Erase")
    assert (erase["user"], erase["erased"], erase["target"]) == (BOB, entry["name"], entry["target"])
    assert erase["reason"] == f"Edit by {ALICE} at {entry['time']}"
    wait("the copy to go", lambda: not admin.find(copied))


def test_the_reason_and_the_cluster_are_everywhere(box, new_app, alice, reinstall):
    app = new_app().deploy(config_map("settings"))
    replica = reinstall(clusterName="prod-eu")
    cause = annotated({"kubernetes.io/change-cause": '=HYPERLINK("ticket 7")'})
    alice.patch(app.git["settings"], cause | {"data": {"first": "é,\n1"}})
    alice.patch(app.git["settings"], {"data": {"second": "1"}})
    entries = history(box, app.namespace, 2)
    assert [(entry["cluster"], entry.get("reason")) for entry in entries] == [
        ("prod-eu", '=HYPERLINK("ticket 7")'),
        ("prod-eu", None),
    ]
    drained(box)
    assert {line["cluster"] for line in replica.log()[-3:]} == {"prod-eu"}
    table = box.driftstamp.command("history", "-n", app.namespace, "-ocsv").stdout
    row = next(csv.DictReader(table.splitlines()))
    assert [row[name] for name in ("cluster", "reason", "change", "path", "new", "end")] == [
        "prod-eu", '\'=HYPERLINK("ticket 7")', "added", "data.first", '"é,\\n1"', "live",
    ]  # fmt: skip

"""What people make by hand, and what they do to the Pods, claims and namespaces of an Application."""

import json

import pytest

from tests.e2e.waiting import drained, history, reviews
from tests.sandbox.api import Refused, reference
from tests.sandbox.kubernetes import ALICE, BOB, CAROL
from tests.sandbox.objects import (
    CONTAINER,
    RECORD,
    annotations,
    changes,
    claim,
    config_map,
    deployment,
    is_clean,
    pod_template,
    secret,
)
from tests.sandbox.processes import wait
from tests.sandbox.tools import KUBERNETES

CAN_RESIZE = KUBERNETES >= "1.33"
DEBUG = f"{CONTAINER}.env[name=DEBUG].value"


def within(app, manifest):
    manifest["metadata"]["namespace"] = app.namespace
    return manifest


def told(entries):
    return [(entry["action"], entry["target"]["kind"], entry["user"], entry.get("app")) for entry in entries]


def test_creations_are_recorded_and_listed(box, new_app, admin, operator, editor_in, mode):
    app = new_app(mode=mode).deploy(deployment("web"))
    carol, before = editor_in(app), reviews(box)
    operator.create(within(app, config_map("by-operator")))
    operator.create(within(app, config_map("applied")), fieldManager="operator")
    assert reviews(box) == before
    carol.kubectl("-n", app.namespace, "autoscale", "deploy/web", "--min=1", "--max=3")
    carol.kubectl("-n", app.namespace, "create", "secret", "generic", "keys", "--from-literal=a=hunter2")
    admin.acting_as("system:serviceaccount:ci:runner", agent="helm").create(within(app, config_map("release")))
    admin.create(reference("v1", "ConfigMap", app.name, "kube-public"))
    entries = history(box, app.namespace, 3, action="Create")
    assert told(entries) == [
        ("Create", "HorizontalPodAutoscaler", CAROL, app.name),
        ("Create", "Secret", CAROL, app.name),
        ("Create", "ConfigMap", "system:serviceaccount:ci:runner", app.name),
    ]
    assert [entry["outcome"] for entry in entries] == ["Confirmed", "Unconfirmed", "Confirmed"]
    drained(box)
    assert box.driftstamp.history("kube-public") == []
    for user in (admin, carol):
        listed = box.driftstamp.command("scan", "-n", app.namespace, "--hand-made", "-o", "json", user=user).stdout
        assert [item["target"]["name"] for item in json.loads(listed)["items"]] == ["release", "web", "keys"]


def test_block_creates(box, new_app, alice, bob, operator, reinstall):
    reinstall({"settings": {"block": {"creates": True}}})
    app, elsewhere = new_app(mode="block").deploy(config_map("settings")), new_app().deploy(config_map("settings"))
    with pytest.raises(Refused, match=r"403.*creating it was denied"):
        alice.create(within(app, config_map("extra")))
    alice.create(within(elsewhere, config_map("extra")))
    operator.create(within(app, config_map("by-operator")))
    (entry,) = history(box, app.namespace, 1, action="Denial")
    assert (entry["reason"], entry.get("count", 1)) == ("create", 1)
    box.driftstamp.command("unlock", app.namespace, "--for", "1m", "--reason", "incident", user=bob)
    bob.create(within(app, config_map("extra")))
    assert history(box, app.namespace, 1, action="Create")[0]["reason"] == "incident"
    box.driftstamp.stop()
    with pytest.raises(Refused, match="failed calling webhook"):
        alice.create(within(app, config_map("in-an-outage")))
    operator.create(within(app, config_map("in-an-outage")))


@pytest.mark.parametrize("sync_mode", ["client", "server"])
@pytest.mark.parametrize("source", ["live", "git"])
def test_an_object_that_is_made_again_is_drift(box, new_app, alice, sync_mode, source):
    watched, alone = (new_app(sync_mode, mode).deploy(deployment("web")) for mode in (None, "off"))
    for app in (watched, alone):
        again = json.loads(alice.kubectl("get", "-n", app.namespace, "deploy/web", "-o", "json").stdout)
        again = again if source == "live" else within(app, deployment("web"))
        again["spec"]["template"]["spec"]["containers"][0]["env"].append({"name": "DEBUG", "value": "1"})
        warned = alice.kubectl("replace", "--force", "-f", "-", stdin=again).stderr
        assert ("by hand" in warned) == (app is watched)
    assert changes(watched["web"])[DEBUG]["user"] == ALICE
    assert DEBUG in box.driftstamp.command("list", "-n", watched.namespace).stdout
    watched.wait("the condition", lambda: "deployment/web" in watched.warning())
    assert watched.refresh() == alone.refresh()
    for app in (watched, alone):
        app.deploy(deployment("web", minReadySeconds=1))
    assert watched["web"]["spec"] == alone["web"]["spec"]
    stays = "DEBUG" in str(alone["web"]["spec"])
    assert stays == ((sync_mode, source) != ("client", "live"))
    assert list(changes(watched["web"])) == [DEBUG] * stays
    drained(box)
    deleted, made = box.driftstamp.history(watched.namespace, kind="Deployment")
    assert (deleted["action"], made["action"], made["outcome"], made["end"] == "live") == (
        "Delete",
        "Create",
        "Confirmed",
        stays,
    )


def test_block_mode_denies_making_a_tracked_object_again(box, new_app, alice, operator):
    app = new_app(mode="block").deploy(secret("keys"))
    live = app["keys"]
    operator.delete(live)
    for again in (live | {"metadata": live["metadata"] | {"resourceVersion": ""}}, app.git["keys"]):
        with pytest.raises(Refused, match=f"belongs to the Argo CD Application {app.name}.*creating it was denied"):
            alice.create(again)


def test_no_record_can_be_brought_along(new_app, alice, operator):
    app = new_app().deploy(config_map("settings"))
    for writer, name in ((alice, "one"), (operator, "two")):
        change = {"path": "data.colour", "op": "add", "new": "blue", "user": BOB}
        forged = {"v": 1, "uid": f"new ConfigMap/{app.namespace}/{name}", "app": app.name, "changes": [change]}
        manifest = within(app, config_map(name))
        manifest["metadata"] |= {
            "labels": {"driftstamp.dev/drifted": "true"},
            "annotations": {RECORD: json.dumps(forged)},
        }
        assert RECORD not in annotations(writer.create(manifest))


def test_pods_claims_and_the_namespace(box, new_app, alice, mode):
    resources = {"requests": {"cpu": "1"}}
    template = {"metadata": {"name": "my-data"}, "spec": claim("data")["spec"]}
    database = deployment("my-db", "StatefulSet", volumeClaimTemplates=[template])
    app = new_app(mode=mode).deploy(deployment("web", template=pod_template("web", resources=resources)))
    other = new_app()
    other.manifest["spec"]["destination"]["namespace"] = app.namespace
    other.deploy(within(app, database))
    (pod,) = wait("a Pod", lambda: alice.list("v1", "Pod", app.namespace, labelSelector="app=web"))
    pod |= {"apiVersion": "v1", "kind": "Pod"}
    data = within(app, claim("my-data-my-db-0"))
    wait("the claim", lambda: alice.find(data))

    resize = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "2"}}}]}}
    if CAN_RESIZE:
        alice.patch(pod, resize, "strategic", "/resize")
    alice.kubectl("-n", app.namespace, "debug", pod["metadata"]["name"], "--image=busybox", "--container=shell")
    assert is_clean(alice.patch(pod, {"metadata": {"labels": {"quarantined": "yes"}}}))
    alice.delete(pod)
    alice.delete(data)
    entries = history(box, app.namespace, 4 + CAN_RESIZE, user="alice_example.com")
    assert told(entries) == [
        *[("Change", "Pod", ALICE, app.name)] * (2 + CAN_RESIZE),
        ("Delete", "Pod", ALICE, app.name),
        ("Delete", "PersistentVolumeClaim", ALICE, other.name),
    ]
    assert [entry["changes"][0]["path"] for entry in entries[:-2]] == [
        *(["spec.containers[name=app].resources.requests.cpu"] if CAN_RESIZE else []),
        "spec.ephemeralContainers[name=shell]",
        "metadata.labels.quarantined",
    ]
    assert not any(entry.get("blockable") or "end" in entry for entry in entries)
    alice.delete(reference("v1", "Namespace", app.namespace))
    assert told(history(box, app.namespace, 1, kind="Namespace", action="Delete")) == [
        ("Delete", "Namespace", ALICE, None)
    ]

"""How each edit ended: as a review showed it, or as the sweep finds it after an outage."""

import json
import time

import pytest

from tests.e2e.waiting import drained, history
from tests.sandbox.api import reference
from tests.sandbox.kubernetes import ALICE, BOB
from tests.sandbox.objects import RECORD, annotations, config_map, deployment, secret, with_env
from tests.sandbox.processes import wait
from webhook.model.times import timestamp

ARGO = "system:serviceaccount:argocd:argocd-application-controller"
OPERATOR = "system:serviceaccount:operators:brand-new"
EXTRA = {"data": {"extra": "MQ=="}}


def ends(box, app, action="Edit"):
    """For each object, how its first entry ended and who did that."""
    found = {}
    for entry in box.driftstamp.history(app.namespace, action=action):
        last = entry.get("ends", [{}])[-1]
        found.setdefault(entry["target"]["name"], (entry.get("end"), last.get("user"), last.get("revision")))
    return found


def test_each_way_to_end(box, new_app, alice, bob, operator, sync_mode):
    names = ("reverted", "adopted", "undone", "accepted", "edited", "controlled", "deleted", "pruned", "live")
    app = new_app(sync_mode).deploy(*map(config_map, names), secret("keys"))
    for name in (*names[:-1], "keys"):
        alice.patch(app.git[name], EXTRA)
    bob.patch(app.git["undone"], {"data": {"extra": None}})
    bob.patch(app.git["keys"], {"data": {"extra": None}})
    box.driftstamp.command("accept", "-n", app.namespace, "cm/accepted", "--reason", "it is fine", user=bob)
    bob.patch(app.git["edited"], {"data": {"extra": "2"}})
    operator.patch(app.git["controlled"], {"data": {"extra": "2"}})
    bob.delete(app.git["deleted"])
    del app.git["pruned"]
    app.deploy(config_map("adopted", colour="blue", extra="MQ=="))
    alice.patch(app.git["live"], EXTRA)
    drained(box)
    assert ends(box, app) == {
        "reverted": ("reverted", ARGO, app.revision),
        "adopted": ("adopted", ARGO, app.revision),
        "undone": ("undone", BOB, None),
        "keys": ("undone", BOB, None),
        "accepted": ("accepted", BOB, None),
        "edited": ("overwritten", BOB, None),
        "controlled": ("overwritten", OPERATOR, None),
        "deleted": ("deleted", BOB, None),
        "pruned": ("deleted", ARGO, app.revision),
        "live": ("live", None, None),
    }
    table = " ".join(box.driftstamp.command("history", "-n", app.namespace).stdout.split())
    for row in ("undone undone added data.extra", "undone - put back data.extra", "edited reverted changed data.extra"):
        assert f"configmap/{row}" in table
    told = box.driftstamp.command("history", "-n", app.namespace, "cm/accepted", "-odiff").stdout
    assert f"by {BOB}: it is fine" in told


def test_an_edit_is_live_until_its_last_field_has_ended(box, new_app, alice):
    app = new_app().deploy(deployment("web"))
    alice.patch(app.git["web"], with_env("DEBUG") | {"metadata": {"finalizers": ["example.com/a"]}}, "strategic")
    app.sync()
    drained(box)
    assert ends(box, app) == {"web": ("live", ARGO, app.revision)}
    alice.patch(app.git["web"], {"metadata": {"finalizers": None}})
    drained(box)
    assert [end["how"] for end in box.driftstamp.history(app.namespace)[0]["ends"]] == ["reverted", "undone"]


def test_scales_end_even_before_they_reach_the_record(box, team_app, alice):
    healed = team_app(automated={"selfHeal": True}).deploy(deployment("web", replicas=1))
    quick = team_app().deploy(deployment("web", replicas=1), deployment("back", replicas=1))
    for app, name, counts in ((healed, "web", [3]), (quick, "web", [2, 3]), (quick, "back", [2, 1])):
        for count in counts:
            alice.patch(app.git[name], {"spec": {"replicas": count}}, subresource="/scale")
    healed.settle()
    drained(box)
    assert ends(box, healed, "Scale")["web"][::2] == ("reverted", healed.revision)
    assert ends(box, quick, "Scale") == {"web": ("overwritten", ALICE, None), "back": ("undone", ALICE, None)}
    assert [entry["target"]["name"] for entry in box.driftstamp.history(quick.namespace, end="live")] == ["web"]


@pytest.fixture
def earlier(box, admin, reinstall):
    """Makes edits as if a minute ago, with a replica that was killed before it could store them."""

    def edit(*manifests):
        box.driftstamp.stop()
        for manifest in manifests:
            live = admin.get(manifest)
            change = {"path": "data.extra", "op": "add", "new": "MQ==", "user": ALICE, "manager": "kubectl"}
            change |= {"time": timestamp(time.time() - 60), "version": live["metadata"]["resourceVersion"]}
            record = {"v": 1, "uid": live["metadata"]["uid"], "changes": [change | {"held": "audit mode"}]}
            record["app"] = live["metadata"]["namespace"]
            stamp = {"labels": {"driftstamp.dev/drifted": "true"}, "annotations": {RECORD: json.dumps(record)}}
            admin.patch(manifest, EXTRA | {"metadata": stamp}, fieldManager="kubectl")

    return edit


def test_a_lost_entry_is_recovered_once_and_an_erased_one_is_not(box, new_app, admin, bob, earlier, reinstall):
    app = new_app().deploy(config_map("settings"), secret("keys"))
    earlier(*app.git.values())
    reinstall(history={"sweepInterval": "0.3s"})
    (entry,) = history(box, app.namespace, 1)
    assert (entry["user"], entry["changes"][0]["new"], entry["end"]) == (ALICE, "MQ==", "live")
    assert (entry["outcome"], entry["note"]) == ("Unconfirmed", "it was recovered from the object's record")
    # The server can't list Secrets, so there it takes a write to show the record.
    bob.patch(app.git["keys"], {"data": {"extra": None}})
    wait("the end", lambda: ends(box, app).get("keys") == ("undone", BOB, None))

    reinstall()
    admin.delete(reference("driftstamp.dev/v1alpha1", "ManualEdit", entry["name"], "driftstamp"))
    history(box, app.namespace, 1, action="Erase")
    reinstall(history={"sweepInterval": "0.3s"})
    time.sleep(2)
    assert (list(ends(box, app)), RECORD in annotations(app["settings"])) == (["keys"], True)


def test_ends_in_an_outage_are_inferred(box, new_app, admin, earlier, reinstall):
    app = new_app("replace").deploy(*map(config_map, ("reverted", "adopted", "deleted", "overwritten", "live")))
    earlier(*app.git.values())
    reinstall(history={"sweepInterval": "0.3s"})
    history(box, app.namespace, 5)
    box.driftstamp.stop()
    app.commit(config_map("adopted", extra="MQ=="))
    app.sync(resources=[{"kind": "ConfigMap", "name": name} for name in ("reverted", "adopted")])
    admin.delete(app.git["deleted"])
    admin.patch(app.git["overwritten"], {"data": {"extra": "2"}}, fieldManager="portal")
    reinstall(history={"sweepInterval": "0.3s"})
    wait("the sweep", lambda: len(box.driftstamp.history(app.namespace, end="live")) == 1, 20)
    assert {name: end[0] for name, end in ends(box, app).items()} == {name: name for name in app.git}
    assert ends(box, app)["overwritten"][1] == "portal"

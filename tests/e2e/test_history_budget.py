"""The history's limits: what goes when it is full, and what a query then says."""

import json
import threading
import time
from pathlib import Path

import pytest

from tests.e2e.waiting import drained, history
from tests.sandbox.api import Refused, reference
from tests.sandbox.objects import config_map, secret
from tests.sandbox.processes import free_port, wait
from webhook.model.times import seconds_at, timestamp

VERSION, BUDGET = "driftstamp.dev/v1alpha1", 512 * 1024


def everything(admin):
    """All that the history stores, as of one revision."""
    path = f"/apis/{VERSION}/"
    first = admin.request("GET", path + "manualedits")
    exact = {"resourceVersion": first["metadata"]["resourceVersion"], "resourceVersionMatch": "Exact"}
    rest = (admin.request("GET", path + plural, **exact)["items"] for plural in ("recentedits", "historygaps"))
    return first["items"] + [item for items in rest for item in items]


def size(items):
    return sum(len(json.dumps(item, separators=(",", ":"))) for item in items)


@pytest.fixture
def emptied(box, admin, reinstall):
    """Starts from no history, and leaves no gap, which would keep later tests' entries from recovery."""

    def empty():
        drained(box)
        box.driftstamp.stop()
        server = admin.acting_as("system:serviceaccount:driftstamp:driftstamp")
        shelves = {(item["kind"].lower(), item["metadata"]["namespace"]) for item in everything(admin)}
        for kind, namespace in shelves:
            server.request("DELETE", f"/apis/{VERSION}/namespaces/{namespace}/{kind}s")

    empty()
    # Earlier tests' records would bring their entries back.
    gap = {"until": timestamp(0), "editsUntil": timestamp(time.time())}
    admin.create(reference(VERSION, "HistoryGap", "all.entries", "driftstamp") | {"spec": gap})
    yield
    empty()


def test_retried_denials_take_one_small_entry(box, new_app, admin, alice):
    app = new_app("server", mode="block").deploy(config_map("large", text="a" * 550_000))
    for _ in range(5):
        with pytest.raises(Refused, match="refuses manual edits"):
            alice.patch(app.git["large"], {"data": {"text": "b" * 550_000}})
    drained(box)
    (entry,) = box.driftstamp.history(app.namespace, action="Denial")
    assert (entry["count"], entry["changes"]) == (5, [{"path": "data.text", "op": "replace", "omitted": "denied"}])
    assert size([admin.get(reference(VERSION, "ManualEdit", entry["name"], "driftstamp"))]) < 3000
    assert "Denial x5" in box.driftstamp.command("history", "-n", app.namespace).stdout


@pytest.mark.parametrize("mode", ["surface", "block"], ids=["edits", "denials"])
def test_a_flood_stays_in_the_budget_and_pushes_out_only_its_own(
    box, new_app, admin, alice, bob, reinstall, emptied, mode
):
    limits = {"maxBytes": "512Ki"}
    reinstall(history=limits)
    quiet = new_app().deploy(config_map("settings"), secret("keys"))
    noisy = new_app(mode=mode).deploy(config_map("settings"), secret("keys"))
    for manifest in quiet.git.values():
        bob.patch(manifest, {"data": {"extra": "MQ=="}})
    kept = history(box, quiet.namespace, 2)

    # A second replica gets reviews of Secrets, which nothing can check, as the first gets the API server's.
    second = box.driftstamp.spawn("second", "127.0.0.1", free_port(), history=limits).wait_until_ready()
    old, sizes, is_over = noisy["keys"], [], threading.Event()

    def watch():
        client = admin.using("watcher")
        while not is_over.wait(0.1):
            sizes.append(size(everything(client)))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for number in range(150):
            try:
                alice.patch(noisy.git["settings"], {"data": {"text": str(number) * 300}})
            except Refused:
                assert mode == "block"
            new = old | {"data": {f"key{number}": "MQ=="}}
            request = {"uid": "1", "operation": "UPDATE", "userInfo": {"username": f"user{number}"}}
            request |= {"oldObject": old, "object": new, "resource": {"resource": "secrets"}}
            second.request("POST", "/validate" if mode == "block" else "/mutate", json={"request": request})
        drained(box)
    finally:
        assert second.stop() == 0
        is_over.set()
        watcher.join()
    assert BUDGET / 2 < max(sizes) <= BUDGET
    assert box.driftstamp.history(quiet.namespace) == kept
    assert size(everything(admin)) <= box.driftstamp.replica.metric("driftstamp_history_bytes") + 2000

    def is_told(app, since="1d"):
        return "may be missing" in box.driftstamp.command("history", "-n", app.namespace, "--since", since).stderr

    assert [is_told(noisy), is_told(noisy, "2099-01-01"), is_told(quiet)] == [True, False, False]


def test_retention_by_count_and_age(box, new_app, admin, alice, reinstall, emptied):
    reinstall()
    app = new_app().deploy(config_map("settings"))
    for number in range(4):
        alice.patch(app.git["settings"], {"data": {"count": str(number)}})
    drained(box)
    reinstall(history={"maxCount": 2, "teamMaxAge": "1s", "sweepInterval": "0.3s"})
    wait("the sweep", lambda: len(box.driftstamp.history()) == 2 and not admin.list(VERSION, "RecentEdit"))
    assert [entry["changes"][0]["new"] for entry in box.driftstamp.history()] == ["2", "3"]
    reinstall(history={"maxAge": "1s", "sweepInterval": "0.3s"})
    wait("the sweep", lambda: not box.driftstamp.history())
    assert "may be missing" in box.driftstamp.command("history", "-n", "default", "--since", "1d").stderr


def test_the_first_releases_entries_are_migrated_whole(box, admin, reinstall, emptied):
    text = (Path(__file__).parents[1] / "unit/released-2d9486c.json").read_text()
    released = json.loads(text.replace('"shop"', '"default"'))["manualEdits"]
    made = seconds_at(admin.get(reference("v1", "Namespace", "default"))["metadata"]["creationTimestamp"])
    for edit in released:
        # The delete dates from an earlier namespace with that name, and so is not for this one's team.
        edit["spec"]["time"] = timestamp(made - 60 * (edit["spec"]["action"] == "Delete"))
        metadata = {name: edit["metadata"][name] for name in ("name", "namespace", "labels")}
        admin.create(edit | {"metadata": metadata})
    reinstall(history={"sweepInterval": "0.3s"})
    wait("the sweep", lambda: len(box.driftstamp.history("default", end="deleted")) == 7)
    stored = {item["metadata"]["name"]: item for item in admin.list(VERSION, "ManualEdit", "driftstamp")}
    copied = {item["metadata"]["name"] for item in admin.list(VERSION, "RecentEdit")}
    for edit in released:
        name = edit["metadata"]["name"]
        assert (stored[name]["spec"], name in copied) == (edit["spec"], edit["spec"]["action"] != "Delete")
        assert edit["metadata"]["labels"].items() <= stored[name]["metadata"]["labels"].items()

"""How many calls and requests things take. The times are in loadtest/."""

import json
from collections import Counter

import pytest

from tests.e2e.waiting import reviews
from tests.sandbox.objects import LAST_APPLIED, annotations, changes, config_map, is_clean, secret

EXTRA = {"data": {"extra": "MQ=="}}


def writes_during(box, app, *arguments):
    """What the command prints, and its writes to each of the app's objects. A dry run counts as one."""
    start = box.kubernetes.audit_log.stat().st_size
    printed = box.driftstamp.command(*arguments, "-n", app.namespace, "--kind", "cm,secret", user=box.kubernetes.bob)
    # The API server logs a request after it has answered, so a later one shows that all are there.
    box.kubernetes.stagehand.patch(app.git["c0"], {})
    events = map(json.loads, box.kubernetes.audit_log.read_bytes()[start:].splitlines())
    written = [event["objectRef"] for event in events if event["user"]["username"].startswith("bob")]
    return printed.stdout, Counter(each["name"] for each in written if each.get("namespace") == app.namespace)


@pytest.mark.parametrize("label", [None, "audit", "surface"])
def test_where_audit_is_the_default_only_diffs_that_need_repair_make_calls(box, new_app, reinstall, label):
    reinstall({"settings": {"defaultMode": "audit"}})
    app = new_app("client-ssd", mode=label).deploy(config_map("settings", kept="1", dropped="1"))
    before = reviews(box)
    app.commit(config_map("settings", kept="1"))
    app.wait("the new commit", lambda: app.status()["sync"].get("revision") == app.revision)
    if label == "surface":
        assert app.refresh() == {"settings"}
        assert "dropped" not in app.diff("settings")[1]["data"]
    assert (reviews(box) > before) == (label == "surface")


@pytest.mark.parametrize("label", ["audit", "surface"])
def test_a_diff_takes_one_dry_run_and_shows_the_same(box, new_app, label):
    apps = [new_app("client-ssd", mode=mode).deploy(config_map("settings", a="1")) for mode in ("off", label)]
    shown, requests = [], []
    for app in apps:
        app.commit(config_map("settings", a="2")).wait_for("OutOfSync")
        shown.append(app.diff("settings")[1]["data"])
        logged = [event["requestURI"] for event in map(json.loads, box.kubernetes.audit_log.read_bytes().splitlines())]
        dry_runs = [uri for uri in logged if f"/{app.namespace}/configmaps/settings?dryRun" in uri]
        # An apply is forced, and the migration between two of them is not.
        requests.append({"apply" if "force=true" in uri else "migration" for uri in dry_runs})
    assert (shown[0], shown[0]["a"]) == (shown[1], "2")
    assert requests == [{"apply", "migration"}, {"apply"}]


def test_surface_with_yes_writes_once_to_each_object_and_tells_what_its_plan_did(box, new_app, alice):
    app = new_app(mode="audit").deploy(*(config_map(f"c{number}") for number in range(5)), secret("keys"))
    for manifest in app.git.values():
        alice.patch(manifest, {"metadata": {"labels": {"by": "hand"}}})
    alice.patch(app.git["keys"], EXTRA)
    app.set_mode("surface")
    plan, _ = writes_during(box, app, "surface", "--all", "--dry-run")
    told, writes = writes_during(box, app, "surface", "--all", "--yes")
    assert sorted(told.splitlines()) == sorted([*plan.splitlines(), "Surfaced 6 objects."])
    assert "stays, held: data.extra" in told
    # For each kind, one dry run finds out whether there is a webhook.
    assert (writes.keys(), writes.total()) == (app.git.keys(), 6 + 2)
    assert app.refresh() == app.git.keys()


def test_cleanup_writes_once_to_each_object_and_leaves_no_manager_of_its_own(box, new_app, alice, sync_mode):
    app = new_app(sync_mode).deploy(*(config_map(f"c{number}") for number in range(5)))
    applied = {name: annotations(app[name]).get(LAST_APPLIED) for name in app.git}
    for manifest in app.git.values():
        assert changes(alice.patch(manifest, EXTRA))
    app.set_mode("off")
    app.wait(
        "mode off", lambda: "data.a" not in changes(alice.patch(app.git["c0"], {"data": {"a": "1"}}, dryRun="All"))
    )
    _, writes = writes_during(box, app, "cleanup", "--yes")
    assert (writes.keys(), writes.total()) == (app.git.keys(), 5 + 1)
    for name in app.git:
        live = app[name]
        assert (is_clean(live), annotations(live).get(LAST_APPLIED), live["data"]["extra"]) == (
            True,
            applied[name],
            "MQ==",
        )
        assert "driftstamp" not in json.dumps(live["metadata"]["managedFields"])

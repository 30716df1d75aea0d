"""When Argo CD will revert an edit, from the Application, its project and the controller's settings."""

import pytest

from webhook.argo.application import parse_application
from webhook.argo.config import parse_backoff
from webhook.argo.forecast import revert
from webhook.argo.tracking import Installation
from webhook.argo.windows import are_open, parse_windows
from webhook.model.record import encode
from webhook.model.times import seconds_at

NOON = "2027-01-04T12:00:00Z"  # a Monday
NOW = seconds_at(NOON)
HEAL = {"selfHeal": True}


def application(automated=HEAL, revision="a", attempts=0, phase="Succeeded", results=(), earlier=None, **status):
    state = {"phase": phase, "finishedAt": NOON, "operation": {"sync": {"autoHealAttemptsCount": attempts}}}
    state["syncResult"] = {"revision": "a", "resources": results}
    spec = {"project": "p", "destination": {"namespace": "shop"}, "syncPolicy": {"automated": automated}}
    status = {"sync": {"revision": revision}, "operationState": state} | status
    return parse_application(
        encode({"metadata": {"name": "a", "namespace": "argocd"}, "spec": spec, "status": status}), earlier
    )


@pytest.mark.parametrize(
    ("app", "told"),
    [
        (None, "a sync will revert it (driftstamp can't tell when)"),
        (application(None), "the next sync will revert it (self-heal is off)"),
        (application(HEAL | {"enabled": False}), "the next sync will revert it (self-heal is off)"),
        (application({}), "the next commit or sync will revert it (self-heal is off)"),
        (application({}, "b"), "auto-sync will revert it at once"),
        (application(), "self-heal will revert it at once"),
        (application(attempts=3), "self-heal will revert it in about 18 s"),
        (application(attempts=900), "self-heal will revert it in about 300 s"),
        (application(attempts=900, revision="b"), "self-heal will revert it at once"),
        (application(phase="Running"), "self-heal will revert it after the sync that is running"),
        (
            application(conditions=[{"type": "ComparisonError"}]),
            "self-heal will revert it once the app's error is gone",
        ),
        (application(phase="Failed"), "the next commit or sync will revert it (the last sync failed)"),
    ],
)
def test_when(app, told):
    assert str(revert(app, Installation(windows={"argocd/p": ()}), NOW)) == told


def test_unknown_windows_and_other_backoffs_are_told():
    backoff = parse_backoff(
        {"controller.self.heal.backoff.timeout.seconds": "0", "controller.self.heal.timeout.seconds": "30"}
    )
    told = revert(application(), Installation(backoff=backoff), NOW)
    assert str(told) == "self-heal will revert it in about 30 s (unless a sync window is closed)"


def window(kind, schedule="0 11 * * *", duration="1h30m", **fields):
    return {"kind": kind, "schedule": schedule, "duration": duration, "applications": ["*"]} | fields


@pytest.mark.parametrize(
    ("windows", "is_open"),
    [
        ([], True),
        ([window("deny")], False),
        ([window("deny", duration="30m")], True),
        ([window("deny", "0 0 ? * SAT", "48h")], True),
        ([window("deny", timeZone="Asia/Tokyo")], True),
        ([window("deny", "0 20 * * *", timeZone="Asia/Tokyo")], False),
        ([window("deny", applications=["other"])], True),
        ([window("deny", applications=["other"], namespaces=["sh*"])], False),
        ([window("deny", applications=["other"], namespaces=["sh*"], andOperator=True)], True),
        ([window("allow", duration="30m")], False),
        ([window("allow", duration="30m"), window("allow")], True),
        ([window("allow"), window("deny")], False),
        ([window("deny", "whenever")], None),
    ],
)
def test_sync_windows(windows, is_open):
    assert are_open(parse_windows(encode({"spec": {"syncWindows": windows}})), application(), NOW) is is_open


def test_a_refusal_is_remembered_until_a_sync_passes():
    def result(status, message=""):
        return [{"kind": "Widget", "name": "w", "status": status, "message": message}]

    failed = application(phase="Running", results=result("SyncFailed"))
    retrying = application(phase="Running", earlier=failed)
    passed = application(results=result("Synced"), earlier=retrying)
    in_diff = application(conditions=[{"message": "in dryrun mode for resource Widget/w: denied"}], earlier=passed)
    crossed = application(phase="Failed", results=result("SyncFailed", "the object has been modified; try again"))
    refused = [app.last_sync.refused == {("Widget", "", "w")} for app in (failed, retrying, passed, in_diff, crossed)]
    assert refused == [True, True, False, True, False]

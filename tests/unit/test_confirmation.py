"""The history's confirmation: an entry and the object's versions in, the stored outcome out."""

import pytest

from tests.sandbox.objects import RECORD
from webhook.history.confirm import Succession, confirm
from webhook.history.scales import first_of_run
from webhook.model.entry import Entry, Target
from webhook.model.record import Change
from webhook.model.resource import Resource
from webhook.model.times import timestamp

ADD_A, SET_B = Change("data.a", "add", new="1"), Change("data.b", "replace", "1", "2")


def version(record=None, deleting=False, **data):
    metadata = {"annotations": {RECORD: record} if record else {}, "deletionTimestamp": "now" if deleting else None}
    return Resource.from_json({"metadata": metadata, "data": data})


def entry(action, changes, resource_version="5", second=0):
    return Entry(
        action,
        timestamp(second),
        "alice",
        Target("v1", "ConfigMap", "a", resource_version=resource_version),
        changes=changes,
    )


# The action, its changes, the record that it stamped, the two versions, and the outcome with the changes kept.
ROWS = {
    "the edit and its stamp": ("Edit", [ADD_A], "ours", version(), version("ours", a="1"), ("Confirmed", [ADD_A])),
    "another's write came next": ("Edit", [ADD_A], "ours", version(), version(other="1"), None),
    "another's same edit": ("Edit", [ADD_A], "ours", version(), version("theirs", a="1"), None),
    "the reply came too late": ("Edit", [ADD_A], "ours", version(), version(a="1"), ("Unconfirmed", [ADD_A])),
    "a later webhook undid half": (
        "Edit", [ADD_A, SET_B], "ours", version(b="1"), version("ours", a="1", b="1"), ("Confirmed", [ADD_A]),
    ),
    "a false old value": ("Edit", [SET_B], None, version(b="0"), version(b="2"), None),
    "the object went instead": ("Edit", [ADD_A], "ours", version(), None, None),
    "a delete": ("Delete", [], None, version(), None, ("Confirmed", [])),
    "a delete that waits for a finalizer": ("Delete", [], None, version(), version(deleting=True), ("Confirmed", [])),
    "a refused delete": ("Delete", [], None, version(), version(a="1"), None),
    "a delete of what never was": ("Delete", [], None, None, None, None),
    "an accept of all": ("Accept", [ADD_A], None, version("old", a="1"), version(a="1"), ("Confirmed", [ADD_A])),
    "a surface that lost a race": ("Surface", [ADD_A], "ours", version(a="1"), version("theirs", a="1"), None),
}  # fmt: skip


@pytest.mark.parametrize("name", ROWS)
def test_confirm(name):
    action, changes, record, before, after, expected = ROWS[name]
    stored = confirm(entry(action, changes), record, Succession(before, after))
    assert (stored and (stored.outcome, stored.changes)) == expected


@pytest.mark.parametrize(
    ("scales", "start"),
    [
        ([(0, 2, 3)], 2),
        ([(0, 2, 3), (0, 3, 0), (1, 0, 5)], 2),
        ([(0, 2, 3), (4, 3, 4), (8, 4, 5)], 2),
        ([(0, 2, 3), (9, 3, 4)], 3),
        ([(0, 9, 2), (0, 2, 3), (1, 2, 4)], 2),
    ],
    ids=["alone", "through zero", "a long run", "after a pause", "after another's scale"],
)
def test_a_run_of_scales_is_recorded_from_its_start(scales, start):
    entries = [
        entry("Scale", [Change("spec.replicas", "replace", old, new)], str(number), second)
        for number, (second, old, new) in enumerate(scales, 9)
    ]
    later = entry("Scale", [Change("spec.replicas", "replace", 7, 8)], "100")
    assert first_of_run(entries[-1], [later, *entries]).changes[0].old == start

"""What release 0.1.0 stored. The file holds objects, history and an unlock as commit 2d9486c wrote them."""

import json
from pathlib import Path

import msgspec
import pytest

from tests.sandbox.objects import CONTAINER, config_map, record
from tests.unit.simulated import Simulated
from webhook.context.unlocks import parse_unlock
from webhook.history.manual_edits import ManualEdit
from webhook.model.holds import code_of
from webhook.model.record import encode, stored_record
from webhook.model.resource import Resource

RELEASED = json.loads(Path(__file__).with_name("released-2d9486c.json").read_text())
OBJECTS = {live["metadata"]["name"]: live for live in RELEASED["objects"]}


def without_codes(value):
    stored = json.loads(encode(value))
    for change in stored.get("changes", ()):
        change.pop("reason", None)
    return stored


@pytest.mark.parametrize("name", OBJECTS)
def test_a_record_opens_whole(name):
    assert without_codes(stored_record(Resource.from_json(OBJECTS[name]))) == record(OBJECTS[name])


def test_the_history_and_an_unlock_open_whole():
    edits = RELEASED["manualEdits"]
    assert {edit["spec"]["action"] for edit in edits} == {"Edit", "Scale", "Delete", "Denial", "Unlock", "ModeChange"}
    assert [without_codes(msgspec.convert(edit, ManualEdit).spec) for edit in edits] == [edit["spec"] for edit in edits]
    (unlock,) = RELEASED["unlocks"]
    assert msgspec.to_builtins(parse_unlock(encode(unlock)).spec) == unlock["spec"]


@pytest.mark.parametrize(
    ("name", "path", "stored", "surfaced"),
    [
        ("web", f"{CONTAINER}.env[name=DEBUG]", None, None),
        ("web", "spec.replicas", "replicas", "replicas"),
        ("settings", "data.tuned", "owned-before", "owned-before"),
        ("keys", "data.token", "sensitive", "sensitive"),
        ("co-owned", "data.both", "co-owned", "co-owned"),
        ("audited", "data.extra", "audit", None),
        ("hotfix", "data.extra", "break-glass", None),
    ],
)
def test_a_hold_lasts_and_only_one_of_circumstance_is_lifted(name, path, stored, surfaced):
    simulated = Simulated(config_map(name))
    simulated.live = OBJECTS[name]
    assert simulated.controller_sets({"metadata.labels.seen": "1"}).fates()[path][0] == stored
    assert simulated.request("surface").fates()[path][0] == surfaced


@pytest.mark.parametrize(
    ("sentence", "code"),
    [
        ("its value is too large to keep on the record", "too-large"),
        ("the annotations have no room for a hand-over", "no-room"),
        ("removing it could fail or lose data", "one-way"),
        ("a sync would remove all of spec.limits, which holds others' fields", "takes-more"),
        ("spec.type stays, and may depend on it", "depended-on"),
        ("an exempt group wrote it in block mode", "exempt"),
        ("block mode", "block"),
        ("a pipeline wrote it", "pipeline"),
        ("the Application's rules are unknown", "unknown-app"),
        ("this Argo CD is older than 3.1", "old-argo"),
        ("it outlived a sync", "outlived"),
        ("audit mode owned it", "owned-before"),
        ("anything else", "unknown"),
    ],
)
def test_a_released_sentence_has_its_code(sentence, code):
    assert code_of(sentence) == code

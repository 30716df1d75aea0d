import json
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.sandbox.objects import LABEL, LAST_APPLIED, MARKER, RECORD, annotations, changes, is_clean, record
from tests.unit import strategies
from tests.unit.reviews import NOW, POLICY, admit, edited, facts, list_keys, review, synced
from webhook.admission import recorder
from webhook.admission.guard import guard
from webhook.fields.diff import diff
from webhook.fields.paths import spell
from webhook.model.errors import InputError
from webhook.model.record import stored_record
from webhook.model.resource import Resource
from webhook.model.review import check_field_sets, parse_review


def known(server_side):
    return facts(sync_options=("ServerSideApply=true",) * server_side)


def edit(live, spec, user="alice", server_side=False):
    return admit(live, edited(live, spec), known(server_side), user)


@given(strategies.specs, strategies.specs, st.booleans())
def test_the_patch_applies_and_stamping_twice_equals_stamping_once(before, after, server_side):
    old = synced(before, server_side)
    once = edit(old, after, server_side=server_side)
    assert once["spec"] == after
    assert set(changes(once)) == {spell(found.path) for found in diff(before, after, list_keys, ("f:spec",))}
    assert admit(old, once, known(server_side)) == once
    assert admit(once, once, known(server_side)) == once


@given(strategies.specs, st.lists(strategies.specs, min_size=1, max_size=3), st.booleans())
def test_undoing_any_edits_leaves_no_trace(original, edits, server_side):
    # A field set can't say that Argo CD applied an empty map once fields inside it are handed over.
    assume(not (server_side and "{}" in json.dumps(original)))
    live = first = synced(original, server_side)
    for spec in (*edits, original):
        live = edit(live, spec, server_side=server_side)
    assert is_clean(live)
    assert annotations(live) == annotations(first)


@given(strategies.specs, strategies.specs)
def test_block_mode_denies_exactly_what_is_recorded(before, after):
    old = synced(before)
    write = parse_review(json.dumps(review(old, edited(old, after))).encode())
    assert bool(guard(write, POLICY, facts("block"), NOW).denial) == bool(changes(edit(old, after)))


def test_taking_back_ones_own_item_of_a_plain_list_leaves_the_others():
    live = edit(edit(synced({"list": [0]}), {"list": [0, 1]}), {"list": [0, 1, 2]}, "bob")
    assert changes(live)["spec.list"]["earlier"] == ["alice"]
    change = changes(edit(live, {"list": [0, 2]}))["spec.list"]
    assert (change["user"], change["old"], change["new"], "earlier" in change) == ("bob", [0], [0, 2], False)


def test_reordering_is_drift():
    a, b = {"name": "a"}, {"name": "b"}
    change = changes(edit(synced({"items": [a, b]}), {"items": [b, a]}))["spec.items"]
    assert (change["op"], change["new"]) == ("reorder", ["[name=b]", "[name=a]"])


def test_names_cannot_break_a_warning_or_the_marker():
    old = synced({"a": 1})
    write = review(old, edited(old, {"a": 1, "b\n" * 200: 1}), "eve\n\x1b[2J")
    warning, _ = recorder.record(parse_review(json.dumps(write).encode()), POLICY, facts(), NOW).warnings
    assert warning.isprintable()
    assert len(warning) <= 256
    assert annotations(admit(old, write["request"]["object"], user="eve\n"))[MARKER].isprintable()


@pytest.mark.parametrize("room", [0, 100, 700, 1500, 2100, 3000, 6000, 30_000])
@pytest.mark.parametrize("count", [1, 40, 2000])
def test_the_annotations_never_pass_the_limit(room, count):
    old = synced({"a": 1})

    def size(live):
        return sum(len(key.encode()) + len(value.encode()) for key, value in annotations(live).items())

    annotations(old)["pad"] = "x" * (256 * 1024 - size(old) - len("pad") - room)
    live = edit(old, {"a": 1} | {f"ключ{number}": "é" * 50 for number in range(count)})
    assert size(live) <= 256 * 1024
    assert LABEL in live["metadata"]["labels"]
    if room > 2100:
        assert admit(live, live, user="system:kube-controller-manager") == live
    if RECORD in annotations(live):
        assert len(changes(live)) + record(live).get("dropped", {"count": 0})["count"] == count
    handed = {
        path.removeprefix('spec["').removesuffix('"]') for path, change in changes(live).items() if "held" not in change
    }
    assert set(json.loads(annotations(live)[LAST_APPLIED])["spec"]) == {"a"} | handed


def test_a_replacement_that_leaves_no_room_for_last_applied_still_succeeds():
    old = synced({"a": "x" * 1000})
    new = edited(old, old["spec"] | {"b": 1})
    del annotations(new)[LAST_APPLIED]
    annotations(new)["pad"] = "x" * (256 * 1024 - 200)
    assert annotations(admit(old, new)) == annotations(new)


def test_a_record_of_format_1_opens():
    text = """{"v": 1, "uid": "the-uid", "app": "shop", "marked": true, "made": ["applyEntry"], "later": 1, "changes": [
        {"path": "spec.items[name=a]", "op": "add", "new": {"name": "a"}, "user": "u", "manager": "m",
         "time": "2027-01-02T00:00:00Z", "graft": 2},
        {"path": "data.key", "op": "replace", "omitted": "sensitive", "held": "why", "declared": true}]}"""
    live = synced({})
    live["metadata"] |= {"labels": {LABEL: "true"}, "annotations": {RECORD: text}}
    first, second = stored_record(Resource.from_json(live)).changes
    assert (first.steps, first.new, first.inserted_depth) == (("f:spec", "f:items", 'k:{"name":"a"}'), {"name": "a"}, 2)
    assert (second.omitted, second.held, second.declared) == ("sensitive", "why", True)


def places(value):
    """Every container in a JSON value, with each of its keys."""
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def damage(value, data):
    container, key = data.draw(st.sampled_from(list(places(value))))
    container[key] = data.draw(strategies.any_json)
    return value


def drifted():
    return edit(
        synced({"a": 1, "items": [{"name": "p"}, {"name": "q"}]}),
        {"b": [2], "items": [{"name": "q"}, {"name": "p", "x": 1}]},
    )


@given(st.data())
def test_a_damaged_review_is_refused_or_decided(data):
    old = drifted()
    body = json.dumps(damage(review(old, edited(old, {"c": 3, "items": [{"name": "r"}]})), data)).encode()
    with suppress(InputError):
        write = parse_review(body)
        check_field_sets(write)
        assert not recorder.record(write, POLICY, facts(), NOW).denial


@given(st.data())
def test_a_damaged_record_never_stops_the_next_edit_being_recorded(data):
    old = drifted()
    annotations(old)[RECORD] = json.dumps(damage(record(old), data))
    assert changes(edit(old, old["spec"] | {"c": 3}))["spec.c"]["user"] == "alice"


@given(st.binary(max_size=40))
def test_noise_is_no_review(body):
    with pytest.raises(InputError):
        parse_review(body)

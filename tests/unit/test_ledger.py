"""Which entry a full history drops next, and who gets the last places in the queue."""

import asyncio
import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.history.ledger import Ledger, Slot
from webhook.history.work_queue import WorkQueue

_numbers = itertools.count(1)


def slots(count, namespace="shop", author="alice", action="Edit", outcome="Confirmed", size=2000, is_live=False):
    """A `{}` in the namespace or the author gives each entry another."""
    return [
        Slot(
            "uid", number, "ManualEdit", "driftstamp", str(number), size, number, action, outcome,
            namespace.format(number), author.format(number), is_live,
        )
        for number in itertools.islice(_numbers, count)
    ]  # fmt: skip


def kept(entries, most_bytes, most_entries=100_000):
    ledger = Ledger(most_bytes, most_entries)
    for slot in entries:
        ledger.put(slot.shelf, slot.name, slot)
        while victim := ledger.surplus(most_bytes, slot):
            ledger.put(victim.shelf, victim.name, None)
    assert ledger.size == sum(slot.size for slot in ledger) <= most_bytes
    return set(ledger)


@pytest.mark.parametrize(
    "flood",
    [
        {"action": "Denial", "outcome": "Unconfirmed", "namespace": "other", "author": "bob"},
        {"action": "Routine", "author": "bob"},
        {"author": "bob"},
        {"namespace": "other"},
        {"namespace": "other{}", "author": "bob"},
        {"namespace": "other", "author": "account{}"},
        {"author": "bob", "size": 20_000},
    ],
    ids=str,
)
@pytest.mark.parametrize("outcome", ["Confirmed", "Unconfirmed"])
def test_a_flood_pushes_out_nobody_elses_edits(flood, outcome):
    quiet = slots(10, outcome=outcome)
    assert kept(quiet + slots(300, **{"outcome": outcome} | flood), 100_000) > set(quiet)


@pytest.mark.parametrize("flood", [{"outcome": "Unconfirmed"}, {"action": "Denial"}, {"namespace": "other"}], ids=str)
def test_in_a_full_history_a_flood_gets_no_more_than_the_others_have(flood):
    full = [slot for author in "abcdefghij" for slot in slots(9, author=author)]
    assert len(kept(full + slots(300, author="mallory", **flood), 90 * 2000) - set(full)) <= 9


def test_forged_entries_under_ever_new_names_leave_the_confirmed_ones():
    real = slots(30)
    assert kept(real + slots(300, "n{}", "u{}", outcome="Unconfirmed"), 100_000) > set(real)


def test_ten_thousand_denials_leave_another_namespaces_secret_edits():
    edits = slots(5, outcome="Unconfirmed")
    assert kept(edits + slots(10_050, "other", "bob", "Denial", "Unconfirmed"), 2**28, 10_000) > set(edits)


def test_one_source_loses_its_large_entries_first_then_the_ended_then_the_old():
    live, old, new, large = slots(1, is_live=True), slots(1), slots(1), slots(1, size=50_000)
    entries = live + old + new + large
    assert [kept(entries, room) for room in (6000, 4000, 2000)] == [set(live + old + new), set(live + new), set(live)]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 30)), max_size=8))
def test_whoever_keeps_to_an_equal_share_loses_nothing(bursts):
    entries = [slot for author, count in bursts for slot in slots(count, author=author)]
    made, left = (Counter(slot.author for slot in found) for found in (entries, kept(entries, 30 * 2000)))
    assert all(left[author] >= min(count, 10) for author, count in made.items())


def test_one_source_cannot_fill_the_queue():
    async def submitted():
        queue = WorkQueue(None, 100, 10**6)
        return [sum(queue.submit(None, 1, source, 60) for _ in range(100)) for source in ("alice", "bob")]

    assert asyncio.run(submitted()) == [50, 7]

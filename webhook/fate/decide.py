"""The one place where fates are decided."""

from msgspec.structs import replace

from webhook.context.write import Write
from webhook.drift.live import Drift
from webhook.fate.keeping import with_keeps
from webhook.fate.marker import is_marked
from webhook.fate.room import fitted, free_bytes
from webhook.fate.rules import RULES
from webhook.fate.situation import Situation
from webhook.model.holds import Hold
from webhook.model.record import Change


def fate(change: Change, situation: Situation) -> Hold | None:
    """Return the hold of the first rule that has one, or None for a change that is handed over."""
    for rule in RULES:
        if hold := rule(change, situation):
            return hold
    return None


def decide(write: Write, drift: Drift) -> Drift:
    """Return the drift as the record will have it: cut to size, each change with its fate, and marked or not.

    A hold lasts. Holding one field can endanger the next, so the rules run until they hold nothing more.
    """
    drift = with_keeps(write, drift)
    room = free_bytes(write) if drift else 0
    while True:
        drift = fitted(drift, room)
        situation = Situation(write, drift, room)
        holds = [None if change.held else fate(change, situation) for change in drift.changes]
        if not any(holds):
            return replace(drift, marked=is_marked(situation))
        decided = [change.held_for(hold) if hold else change for change, hold in zip(drift.changes, holds, strict=True)]
        drift = replace(drift, changes=decided)

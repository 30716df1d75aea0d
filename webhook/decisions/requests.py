"""Changes to the record that somebody asks for: `surface`, `accept`, `cleanup`, and a scale that has committed."""

from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from webhook.decisions import findings, holds
from webhook.decisions.drift import Drift, live_drift
from webhook.decisions.managers import Managers
from webhook.decisions.patch import Patch
from webhook.decisions.policy import Policy
from webhook.decisions.stamp import stamp
from webhook.decisions.subject import Subject
from webhook.fields import paths, sets
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, same
from webhook.model.errors import InputError
from webhook.model.record import Change
from webhook.model.text import clip, printable
from webhook.model.times import seconds_at, timestamp

# Scales this close together may be recorded out of order.
BURST_SECONDS = 5
_LONGEST_MANAGER = 100  # the API server allows 128 bytes


class Request(Struct, omit_defaults=True):
    action: Literal["surface", "accept", "cleanup", "scale"]
    # None means all that the action applies to.
    paths: list[str] | None = None
    scale: Change | None = None
    mark: bool = True


class Outcome(NamedTuple):
    patch: Patch
    # The changes that the request was about, as they now stand.
    changes: list[Change]
    released: list[Change]
    drift: Drift
    app: str


def parse_request(text: str) -> Request:
    try:
        return msgspec.json.decode(text, type=Request)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the request can't be read: {error}") from None


def carry_out(request: Request, subject: Subject, user: str, policy: Policy, time: str) -> Outcome:
    drift = live_drift(subject.old, subject.stored)
    managers = Managers(subject, time, restore=False)
    chosen: list[Change] = []
    released: list[Change] = []
    if request.action == "scale" and request.scale:
        chosen = _add_scale(subject, drift, request.scale)
    elif request.action == "cleanup":
        chosen, drift = drift.changes, Drift()
        for change in chosen:
            managers.take_back(change, change.manager)
    else:
        found = findings.find(subject, policy)
        recorded = paths.Region(change.steps for change in drift.changes)
        unrecorded = [change for change in found.foreign if not recorded.touches(change.steps)]
        wanted = None if request.paths is None else paths.Region(map(paths.parse, request.paths))
        chosen = [change for change in drift.changes + unrecorded if wanted is None or wanted.covers(change.steps)]
        if request.action == "accept":
            _accept(subject, drift, managers, chosen, user)
            drift.dropped = drift.dropped if wanted else None
        else:
            chosen, released = _surface(subject, drift, chosen), found.shared
            for change in released:
                _release(subject, managers, policy, change)
    mark = request.mark and bool(drift.fresh)
    return Outcome(
        stamp(subject, drift, time, mark=mark, managers=managers), chosen, released, drift, subject.tracked.app_name
    )


def _add_scale(subject: Subject, drift: Drift, scale: Change) -> list[Change]:
    if not scale.shows_in(subject.new.content):
        return []
    recently = timestamp(seconds_at(scale.time) - BURST_SECONDS)
    for earlier in subject.stored.changes if subject.stored else ():
        if earlier.path == scale.path and (same(earlier.new, scale.old) or earlier.time >= recently):
            scale.op, scale.old, scale.declared = earlier.op, earlier.old, earlier.declared
            scale.held = earlier.held or scale.held * (not earlier.declared or holds.is_circumstantial(scale.held))
    drift.changes = [change for change in drift.changes if change.path != scale.path]
    if same(scale.old, scale.new):
        drift.settled = [] if scale.held else [scale]
    else:
        drift.changes.append(scale)
        drift.fresh.append(scale)
    return [scale]


def _surface(subject: Subject, drift: Drift, chosen: list[Change]) -> list[Change]:
    recorded = set(map(id, drift.changes))
    for change in chosen:
        if id(change) not in recorded:
            reason = holds.about_field(subject, change, Difference(change.steps, ABSENT, change.new))
            drift.changes.append(change)
        elif holds.is_circumstantial(change.held):
            reason = ""
        else:
            continue
        change.held = reason or holds.about_argo(subject)
        drift.fresh.append(change)
    return [change for change in chosen if change.held] + [change for change in drift.fresh if not change.held]


def _release(subject: Subject, managers: Managers, policy: Policy, change: Change) -> None:
    """End a legacy manager's share in a field that Argo CD owns, and in the list items that hold it."""
    legacy = {entry.manager for entry in findings.suspects(subject.new, policy)}
    managers.take(subject.shape.unit(change.steps), lambda entry: entry.manager in legacy)
    for depth, step in enumerate(change.steps, 1):
        if step[0] == "k":
            managers.take((*change.steps[:depth], sets.SELF), lambda entry: entry.manager in legacy)


def _accept(subject: Subject, drift: Drift, managers: Managers, chosen: list[Change], user: str) -> None:
    # The name of the new owner says who decided, and keeps the field out of later scans.
    owner = clip("accepted by " + printable(user).encode("ascii", "backslashreplace").decode(), _LONGEST_MANAGER)
    accepted, tools = set(map(id, chosen)), {change.manager for change in chosen}
    drift.changes = [change for change in drift.changes if id(change) not in accepted]
    for change in chosen:
        if change.op in ("add", "replace"):
            unit = subject.shape.unit(change.steps)
            managers.give_to(owner, managers.take(unit, lambda entry: entry.tool in tools))
        managers.take_back(change, owner)

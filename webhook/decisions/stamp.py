"""From an object's drift to the JSON patch that stamps it."""

from collections.abc import Collection

from webhook.argo.applied import Applied
from webhook.decisions import hazards, holds, manifest, messages
from webhook.decisions.drift import Drift
from webhook.decisions.managers import Managers, reassign
from webhook.decisions.patch import Patch, Wanted, set_stamp
from webhook.decisions.subject import Subject
from webhook.model import names
from webhook.model.record import VERSION, Change, Dropped, Record, encode
from webhook.model.resource import Resource
from webhook.model.shrink import shrink

ANNOTATION_LIMIT = 256 * 1024  # the API server's, for keys and values together
STORAGE_LIMIT = 1536 * 1024  # etcd's, for one object
RECORD_LIMIT = 64 * 1024
# For the marker (twice, as it is in last-applied too), the keys and the record's head.
_RESERVE = 2048

NO_ROOM = "the annotations have no room for a hand-over"
ENDANGERED = "a sync would also revert a field that is held"


def stamp(
    subject: Subject,
    drift: Drift,
    time: str,
    *,
    mark: bool = False,
    editors: Collection[str] = (),
    by_argo: bool = False,
    protect: bool = False,
    managers: Managers | None = None,
) -> Patch:
    """Also brings `drift` up to date: what had to be held, what was left out, whether it is marked.

    With `protect`, what is held is also kept from the ways in which `kubectl apply` would give it to Argo CD.
    """
    new = subject.new
    managers = managers or Managers(subject, time, restore=bool(editors))
    # Only Argo CD may bring a new last-applied. From anyone else it would undo the hand-over, or widen it.
    applied = subject.newly_applied if by_argo else subject.applied
    room = _room(new)
    # Measured without the hand-over, or each write would find less room than the one before.
    plain = (
        manifest.restored(subject, applied.manifest) if applied.is_grafted else new.annotations.get(names.LAST_APPLIED)
    )
    if protect and new.annotations.get(names.LAST_APPLIED) != subject.old.annotations.get(names.LAST_APPLIED):
        plain = manifest.restored(subject, applied.manifest)
    spare = room - _size({names.LAST_APPLIED: plain})
    _fit(drift, min(RECORD_LIMIT, (spare - _RESERVE) // 2))
    _decide_marker(subject, drift, editors, mark=mark)
    annotations = _annotations(subject, drift, applied, plain)
    if _size(annotations) > room:
        _unmark(drift, NO_ROOM)
        _fit(drift, spare - _RESERVE // 2)
        annotations = _annotations(subject, drift, applied, plain)
        if _size(annotations) > room:
            annotations = dict.fromkeys(names.OWN_ANNOTATIONS) | ({names.LAST_APPLIED: plain} if spare >= 0 else {})
    if protect or drift.marked or drift.settled or (subject.stored and subject.stored.marked):
        reassign(managers, subject, drift, editors)
    managers.own_stamp(marked=drift.marked)
    return set_stamp(new, annotations, labelled=bool(drift), managers=managers.result())


def _room(resource: Resource) -> int:
    """The bytes that our annotations and last-applied may take before the API server or etcd refuses the write."""
    ours = {name: resource.annotations.get(name) for name in names.WRITTEN_ANNOTATIONS}
    taken = _size(ours)
    # JSON overstates what is stored, so a small record is always tried.
    storage = max(STORAGE_LIMIT - resource.size - 16 * 1024, 3 * _RESERVE)
    return min(ANNOTATION_LIMIT - _size(resource.annotations), storage) + taken


def _size(annotations: dict[str, str] | Wanted) -> int:
    return sum(
        [
            len(name) + (len(value) if value.isascii() else len(value.encode()))
            for name, value in annotations.items()
            if value is not None
        ]
    )


def _fit(drift: Drift, limit: int) -> None:
    whole = drift.changes
    for change in whole:
        change.graft, change.overwrote = 0, False
    drift.changes, left_out = shrink(whole, limit, hold=True)
    if left_out:
        # What is left out can't be handed over, and a sync could take it along with its neighbours.
        _hold_all(whole, NO_ROOM)
        drift.changes, left_out = shrink(whole, limit, hold=True)
    if drift.changes is not whole:
        fresh = set(map(id, drift.fresh))
        drift.fresh = [change for change, was in zip(drift.changes, whole, strict=False) if id(was) in fresh]
    if left_out:
        before = drift.dropped or Dropped(0)
        drift.dropped = Dropped(
            before.count + len(left_out),
            before.declared + sum(change.declared for change in left_out),
            tuple(sorted({*before.managers, *(change.manager for change in left_out)}))[:10],
        )


def _decide_marker(subject: Subject, drift: Drift, editors: Collection[str], *, mark: bool) -> None:
    if not drift or not (drift.marked or mark):
        _unmark(drift, holds.OUTLIVED)
        return
    hazards.hold_hazardous(subject, drift, editors)
    drift.marked = True
    app = subject.tracked.app
    held = [change for change in drift.changes if change.held]
    # Under self-heal the marker starts a sync. That must be of some use, and must not cost a held field.
    if app and app.self_heal and len(held) == len(drift.changes):
        drift.marked = False
    elif (app is None or app.self_heal) and any(hazards.is_swept(subject, change) for change in held):
        _unmark(drift, ENDANGERED)


def _unmark(drift: Drift, reason: str) -> None:
    drift.marked = False
    _hold_all(drift.changes, reason)


def _hold_all(changes: list[Change], reason: str) -> None:
    for change in changes:
        change.held = change.held or reason


def _annotations(subject: Subject, drift: Drift, applied: Applied, plain: str | None) -> Wanted:
    """The values that our annotations and last-applied must have. None removes one."""
    wanted: Wanted = dict.fromkeys(names.OWN_ANNOTATIONS)
    wanted[names.LAST_APPLIED] = plain
    # A replacement comes without a uid.
    record = Record(VERSION, subject.old.meta.uid, drift.changes, subject.tracked.app_name, dropped=drift.dropped)
    if not subject.old.meta.namespace:
        record.destination = subject.tracked.namespace
    if drift.marked:
        record.marked = True
        wanted[names.MARKER] = marker = messages.summary(drift)
        if applied.entry is None:
            record.made = ("applyEntry",)
        if not applied.server_side:
            if applied.manifest is None:
                record.made += ("lastApplied",)
            wanted[names.LAST_APPLIED] = manifest.grafted(subject, applied.take_manifest(), drift.changes, marker)
    if drift:
        wanted[names.RECORD] = encode(record).decode()
    return wanted

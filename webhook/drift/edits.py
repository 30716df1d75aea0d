"""The drift after a person's write. Edits add up, and one that is undone drops out."""

from typing import Any, NamedTuple

from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.drift.counting import Counted, count
from webhook.drift.live import Drift, Origin, live_drift, still_dropped
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document, clone, is_empty, same
from webhook.fields.paths import Path, Region
from webhook.model.record import Change, digest_of, item_steps

_MOST_EARLIER_USERS = 5


class Edit(NamedTuple):
    drift: Drift
    # What this write did, which for a second edit of a field is not its drift.
    changes: list[Change]
    routine: list[Change]
    # What is no drift and is still a change for the history.
    noted: list[Change]


def after_edit(write: Write) -> Edit:
    obj, counted = write.obj, count(write)
    routine = _no_drift(write, counted.routine)
    if write.is_beside:
        return Edit(Drift(), [], routine, _no_drift(write, counted.edit + counted.ignored))
    before = live_drift(obj.old, obj.record)
    region = Region(found.path for found in obj.differences if before.changes)
    drift = _merged(write, before, counted, region)
    meets_drift = any(region.touches(change.steps) for change in before.changes)
    changes = _own_changes(write, counted, drift) if meets_drift else drift.fresh
    # Parents often ignore a child's sync policy, so that people may turn auto-sync off.
    return Edit(drift, changes, routine, _no_drift(write, counted.ignored) if obj.old.is_argo_kind else [])


def _no_drift(write: Write, differences: list[Difference]) -> list[Change]:
    return [signed_change(write, found).but(routine=True) for found in differences]


def _own_changes(write: Write, counted: Counted, drift: Drift) -> list[Change]:
    """Return what this write did where there was drift. What leaves no new drift was put back."""
    fresh = Region(change.steps for change in drift.fresh)
    changes = [_first_change(write, found) for found in counted.edit]
    return [change if fresh.touches(change.steps) else change.but(put_back=True) for change in changes]


def repeats_key(obj: TrackedObject, change: Change) -> bool:
    """Tell whether a keyed list had to be recorded whole, because two of its items have one key."""
    return (
        change.sets_value and type(change.new) is list and bool(change.new) and obj.list_keys(change.steps) is not None
    )


def is_untouched(obj: TrackedObject, change: Change) -> bool:
    if change.op == "reorder" and not change.omitted:
        return change.shows_in(obj.new.content)
    return same(obj.old.content.get(change.steps), obj.new.content.get(change.steps))


def _merged(write: Write, before: Drift, counted: Counted, region: Region) -> Drift:
    """Add an edit to the drift. Where its `region` has earlier changes, it is compared with what was before them."""
    obj = write.obj
    changes = [change for change in before.changes if not region.touches(change.steps)]
    touched = [_recognised(obj, change) for change in before.changes if region.touches(change.steps)]
    earlier = {(change.steps, change.op == "reorder"): change for change in touched}
    origins, settled = {}, []
    for found in _since_baseline(obj, touched, counted) if touched else counted.edit:
        previous = earlier.pop((found.path, found.reordered), None)
        if previous is None:
            changes.append(_first_change(write, found))
            origins[changes[-1].path] = Origin.FIRST_EDIT
        elif is_untouched(obj, previous):
            changes.append(previous)
        elif _is_partial_undo(previous, found):
            changes.append(_partly_undone(previous, signed_change(write, found)))
        else:
            changes.append(_following(previous, signed_change(write, found)))
            origins[previous.path] = Origin.LATER_EDIT
    for change in earlier.values():
        if _has_unknown_past(change) and change.shows_in(obj.new.content):
            changes.append(change)
        elif not change.held or (change.declared and (change.kept or write.mode != "audit")):
            settled.append(change)
    dropped = still_dropped(before.dropped, obj.new, synced=False)
    return Drift(changes, dropped, before.marked, origins, _staying(obj, counted), settled, tools=write.tools)


def _recognised(obj: TrackedObject, change: Change) -> Change:
    """Return a change with its old value again, if the write brings back the value that the record has a digest of."""
    value = obj.new.content.get(change.steps)
    is_back = change.digest and value is not ABSENT and digest_of(obj.old.meta.uid, value) == change.digest
    return change.but(old=value, omitted="", digest="") if is_back and change.omitted else change


def signed_change(write: Write, found: Difference) -> Change:
    """Return a difference as a change that says who made it, with what and when."""
    review = write.review
    return write.obj.change(
        found,
        user=review.user,
        alias=review.request.user_info.alias,
        manager=review.manager,
        time=write.time,
        version=write.obj.old.meta.resource_version,
        shared=write.actor.is_shared,
        applied=write.manifest is not None,
    )


def _first_change(write: Write, found: Difference) -> Change:
    """Return the change for a field that had no drift, which is when it can be told whether Git declares it."""
    obj, change = write.obj, signed_change(write, found)
    # A default goes with the map that holds it, and a sync brings back both.
    comes_back = bool(change.removed_depth) and is_default(obj, found.path, found.old)
    is_declared = (obj.applied.declares(found.path) or comes_back) and not repeats_key(obj, change)
    if change.adds_item and _was_empty(obj, change.steps[:-1]):
        change = change.but(filled=True)
    return change.but(declared=True) if is_declared else change


def _was_empty(obj: TrackedObject, items: Path) -> bool:
    """Tell whether a list was there, and empty, before any edit."""
    filled = (change.steps[:-1] for change in obj.record.changes if change.filled) if obj.record else ()
    return obj.old.content.get(items) == [] or items in filled


def _following(previous: Change, change: Change) -> Change:
    """Return a new value for a field that had drifted already."""
    earlier = [user for user in (*previous.earlier, previous.user) if user not in ("", change.user)]
    change = change.but(
        earlier=tuple(earlier[-_MOST_EARLIER_USERS:]),
        declared=previous.declared,
        filled=previous.filled,
        applied=change.applied or previous.applied,
        held=previous.held,
        reason=previous.reason,
        digest=previous.digest,
        kept=previous.kept,
    )
    if _has_unknown_past(previous):
        return change.without_values(previous.omitted or "size").but(op="replace" if change.op == "add" else change.op)
    return change


def _staying(obj: TrackedObject, counted: Counted) -> list[Path]:
    """Return the excused fields that a sync keeps. The defaults in a map that the edit made go when the map goes."""
    outermost_new = obj.old.content.outermost_missing
    excused = [found.path for found in counted.excused if found.new is not ABSENT]
    made = {outermost_new(found.path) for found in counted.edit if excused and found.old is ABSENT}
    return [path for path in excused if outermost_new(path) not in made or obj.shape.is_owned(path)]


def _has_unknown_past(change: Change) -> bool:
    return bool(change.omitted) and change.op != "add"


def _since_baseline(obj: TrackedObject, touched: list[Change], counted: Counted) -> list[Difference]:
    """Compare the new version with the old one as it was before the `touched` changes."""
    baseline = Document(clone(obj.old.content.root))
    for change in reversed(touched):
        if change.op == "add":
            _take_out(obj, baseline, change.steps)
        elif change.op == "reorder" and not change.omitted:
            baseline.reorder(change.steps, item_steps(change.old))
        elif not change.omitted:
            baseline.put(change.steps, clone(change.old))
    meant = {found.path for found in counted.edit} | {change.steps for change in touched}
    relevant, skipped = Region(meant), Region(found.path for found in counted.excused)
    was_reordered = any(found.reordered for found in counted.edit) or any(old.op == "reorder" for old in touched)
    return [
        found
        for found in obj.changes_since(baseline)
        if relevant.touches(found.path)
        and not skipped.covers(found.path)
        # A restored item is appended to the baseline, and an undone addition can leave an empty map behind.
        and (was_reordered or not found.reordered)
        and (found.path in meant or not (found.old is ABSENT and is_empty(found.new)))
    ]


def _take_out(obj: TrackedObject, baseline: Document, path: Path) -> None:
    """Remove a field and the maps that were made to hold it. A custom resource may have had an empty one from Git."""
    baseline.drop(path)
    parent = path[:-1]
    if parent and is_empty(baseline.get(parent)) and (obj.is_built_in or not obj.applied.declares(parent)):
        _take_out(obj, baseline, parent)


def _is_partial_undo(previous: Change, found: Difference) -> bool:
    """Tell whether a list without keys only lost items that had been added by hand."""
    if previous.omitted or found.reordered:
        return False
    original = [] if found.old is ABSENT else found.old
    return _is_subsequence(original, found.new) and _is_subsequence(found.new, previous.new)


def _is_subsequence(part: Any, whole: Any) -> bool:
    if not (isinstance(part, list) and isinstance(whole, list)):
        return False
    remaining = iter(whole)
    return all(any(same(item, candidate) for candidate in remaining) for item in part)


def _partly_undone(previous: Change, change: Change) -> Change:
    authors = [user for user in (*previous.earlier, previous.user) if user != change.user] or [previous.user]
    # What is left is an earlier edit's, whose version the record no longer has.
    version = previous.version if authors[-1] == previous.user else ""
    return previous.but(
        new=change.new,
        user=authors[-1],
        alias=previous.alias if version else "",
        earlier=tuple(authors[:-1]),
        version=version,
    )

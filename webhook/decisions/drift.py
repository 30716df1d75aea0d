"""An object's drift, and how a write moves it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from webhook.argo.applied import Applied
from webhook.decisions import holds
from webhook.decisions.subject import Subject
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document, clone, is_empty, same
from webhook.fields.paths import Path, Region
from webhook.model import names
from webhook.model.record import Change, Dropped, Record, item_steps
from webhook.model.resource import Resource

MakeChange = Callable[[Difference], Change]


@dataclass(slots=True)
class Drift:
    changes: list[Change] = field(default_factory=list)
    dropped: Dropped | None = None
    # The marker is in place: no sync has happened since it was set.
    marked: bool = False
    # Those of `changes` that this write made.
    fresh: list[Change] = field(default_factory=list)
    # Changes that this write undid, or that Git adopted. Their fields return to Argo CD.
    settled: list[Change] = field(default_factory=list)

    # Fields that this write set and that are no drift, so that a sync may keep them.
    others: list[Path] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.changes or self.dropped)


def live_drift(resource: Resource, record: Record | None) -> Drift:
    """What is still true of a record. The webhook may have missed writes, a sync among them."""
    if record is None:
        return Drift()
    marked = record.marked and names.MARKER in resource.annotations
    synced = record.marked and not marked
    changes = [
        change.copy()
        for change in record.changes
        if not (synced and (change.declared or not change.held))
        and change.shows_in(resource.content)
        and not _was_reclaimed(change, resource)
    ]
    return Drift(changes, _still_dropped(record.dropped, resource, synced=synced), marked)


def after_edit(
    subject: Subject, before: Drift, edit: list[Difference], excused: list[Difference], make: MakeChange
) -> Drift:
    """A person's write. Where it meets earlier changes, the object is compared with how it was before them."""
    after = Drift([], _still_dropped(before.dropped, subject.new, synced=False), before.marked)
    after.others = _not_brought_along(subject, _set_in(excused), edit) if excused else []
    touched: list[Change] = []
    if before.changes:
        region = Region(found.path for found in edit + excused)
        for change in before.changes:
            (touched if region.touches(change.steps) else after.changes).append(change)
    earlier = {(change.steps, change.op == "reorder"): change for change in touched}
    for found in _since_baseline(subject, touched, edit, excused) if touched else edit:
        previous = earlier.pop((found.path, found.reordered), None)
        if previous and _is_untouched(subject, previous):
            after.changes.append(previous)
        elif previous and _is_partial_undo(previous, found):
            after.changes.append(_partly_undone(previous, make(found)))
        else:
            change = make(found)
            if previous:
                _succeed(change, previous)
            else:
                holds.examine(subject, change, found)
            after.changes.append(change)
            after.fresh.append(change)
    for change in earlier.values():
        if _has_unknown_past(change) and change.shows_in(subject.new.content):
            after.changes.append(change)
        elif not change.held:
            after.settled.append(change)
    return after


def after_machine(subject: Subject, before: Drift, *, is_sync: bool) -> Drift:
    """A write by Argo CD or a controller: it can end drift, and never adds any."""
    marked = before.marked and not is_sync and names.MARKER in subject.new.annotations
    surviving = [
        change
        for change in before.changes
        if change.shows_in(subject.new.content)
        and (not change.omitted or change.adds_item or _is_untouched(subject, change))
    ]
    after = Drift(surviving, _still_dropped(before.dropped, subject.new, synced=is_sync), marked)
    if marked and not all(change.held or change.declared for change in surviving):
        after.others = _set_in(subject.changes_since(subject.old.content))
    if is_sync:
        applied = subject.newly_applied
        replaced = applied.replaces or not (applied.server_side or applied.manifest or applied.is_grafted)
        after.changes = []
        for change in surviving:
            adopted = replaced or _is_adopted(subject, applied, change)
            (after.settled if adopted else after.changes).append(change)
        after.dropped = None if replaced else after.dropped
    return after


def _set_in(differences: list[Difference]) -> list[Path]:
    return [found.path for found in differences if found.new is not ABSENT]


def _not_brought_along(subject: Subject, paths: list[Path], edit: list[Difference]) -> list[Path]:
    """The defaults in a map that the edit made, such as a new probe's, are nobody's, and go when the map goes."""

    def outermost_new(path: Path) -> Path:
        return path[: subject.old.content.descend(path)[0] + 1]

    made = {outermost_new(found.path) for found in edit if found.old is ABSENT}
    return [path for path in paths if outermost_new(path) not in made or subject.shape.is_owned(path)]


def _is_adopted(subject: Subject, applied: Applied, change: Change) -> bool:
    if change.op == "remove":
        return change.declared
    return change.held != holds.REPEATED_KEYS and applied.declares(change.steps, subject.shape.unit(change.steps))


def _was_reclaimed(change: Change, resource: Resource) -> bool:
    """Without its value, a held change is known to be reverted only by Argo CD owning the field again."""
    return (
        bool(change.omitted and change.held)
        and change.op == "replace"
        and change.manager not in names.ARGO_MANAGERS
        and not any(entry.claims(change.steps) for entry in resource.managers if not entry.is_argo)
        and any(entry.claims(change.steps) for entry in resource.managers)
    )


def _still_dropped(dropped: Dropped | None, resource: Resource, *, synced: bool) -> Dropped | None:
    if dropped is None:
        return None
    declared = 0 if synced else dropped.declared
    others = dropped.count - dropped.declared
    if resource.managers and not any(entry.tool in dropped.managers for entry in resource.managers):
        others = 0
    return Dropped(declared + others, declared, dropped.managers) if declared + others else None


def _has_unknown_past(change: Change) -> bool:
    return bool(change.omitted) and change.op != "add"


def _since_baseline(
    subject: Subject, touched: list[Change], edit: list[Difference], excused: list[Difference]
) -> list[Difference]:
    baseline = Document(clone(subject.old.content.root))
    for change in reversed(touched):
        if change.op == "add":
            _take_out(subject, baseline, change.steps)
        elif change.op == "reorder" and not change.omitted:
            baseline.reorder(change.steps, item_steps(change.old))
        elif not change.omitted:
            baseline.put(change.steps, clone(change.old))
    meant = {found.path for found in edit} | {change.steps for change in touched}
    relevant, skipped = Region(meant), Region(found.path for found in excused)
    was_reordered = any(found.reordered for found in edit) or any(change.op == "reorder" for change in touched)
    return [
        found
        for found in subject.changes_since(baseline)
        if relevant.touches(found.path)
        and not skipped.covers(found.path)
        # A restored item is appended to the baseline, and an undone addition can leave an empty map behind.
        and (was_reordered or not found.reordered)
        and (found.path in meant or not (found.old is ABSENT and is_empty(found.new)))
    ]


def _take_out(subject: Subject, baseline: Document, path: Path) -> None:
    """With the maps that were made to hold it. A custom resource may have had an empty one from Git."""
    baseline.drop(path)
    parent = path[:-1]
    if (
        parent
        and is_empty(baseline.get(parent))
        and (subject.is_built_in or not subject.applied.declares(parent, parent))
    ):
        _take_out(subject, baseline, parent)


def _is_untouched(subject: Subject, change: Change) -> bool:
    if change.op == "reorder" and not change.omitted:
        return change.shows_in(subject.new.content)
    return same(subject.old.content.get(change.steps), subject.new.content.get(change.steps))


def _is_partial_undo(previous: Change, found: Difference) -> bool:
    """Whether a list without keys only lost items that had been added by hand."""
    if previous.omitted or found.reordered:
        return False
    return _is_subsequence([] if found.old is ABSENT else found.old, found.new) and _is_subsequence(
        found.new, previous.new
    )


def _is_subsequence(part: Any, whole: Any) -> bool:
    if not (isinstance(part, list) and isinstance(whole, list)):
        return False
    remaining = iter(whole)
    return all(any(same(item, candidate) for candidate in remaining) for item in part)


def _partly_undone(previous: Change, change: Change) -> Change:
    previous.new = change.new
    authors = [user for user in (*previous.earlier, previous.user) if user != change.user] or [previous.user]
    previous.user, previous.earlier = authors[-1], tuple(authors[:-1])
    return previous


def _succeed(change: Change, previous: Change) -> None:
    """A new value for a field that had drifted already."""
    change.earlier = tuple(user for user in (*previous.earlier, previous.user) if user not in ("", change.user))[-5:]
    change.declared, change.held = previous.declared, previous.held
    if _has_unknown_past(previous):
        change.omit_values(previous.omitted or "size")
        change.op = "replace" if change.op == "add" else change.op
    if change.omitted == "sensitive":
        change.held = holds.SENSITIVE

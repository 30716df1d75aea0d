"""An entry's next status: a denial was repeated, or changes have ended, as a review or the object itself shows."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from webhook.drift.endings import inferred_end
from webhook.drift.live import live_drift
from webhook.fields.document import same
from webhook.fields.paths import Path, Region
from webhook.history.manual_edits import ManualEdit
from webhook.model import names
from webhook.model.ends import End, Ending, Status
from webhook.model.record import Change, stored_record
from webhook.model.resource import Resource

# For each entry, by name, the ends of its changes, by place.
Ends = dict[str, dict[int, End]]


def with_repeats(stored: ManualEdit, repeats: int, last_time: str) -> Status:
    return Status(count=stored.status.count + repeats, last_time=max(last_time, stored.status.last_time))


def with_ends(stored: ManualEdit, ends: Mapping[int, End]) -> Status:
    """Return the status with these ends. A change's first end stands, unless it is in doubt and this one was seen."""
    drift = [index for index, change in enumerate(stored.spec.changes) if change.is_drift]
    ended = stored.status.ends_by_change()
    for index in filter(ends.__contains__, drift):
        if index not in ended or ((ended[index].inferred or ended[index].unconfirmed) and not ends[index].inferred):
            ended[index] = ends[index]
    if not (ended and stored.status.end):
        return stored.status
    places: dict[End, list[int]] = {}
    for index, end in ended.items():
        places.setdefault(replace(end, changes=()), []).append(index)
    listed = sorted(
        (replace(end, changes=tuple(sorted(found))) for end, found in places.items()), key=lambda end: end.time
    )
    return Status(listed[-1].how if len(ended) == len(drift) else "live", tuple(listed))


def with_endings(stored: ManualEdit, endings: Iterable[Ending]) -> Status:
    """Return the status after recorded changes have ended. A second edit may name just a part of their field."""
    by_end: dict[End, list[Path]] = {}
    for change, end in endings:
        if change.user == stored.spec.user:
            by_end.setdefault(end, []).append(change.steps)
    regions = {end: Region(paths) for end, paths in by_end.items()}
    ends = {
        index: end
        for index, change in enumerate(stored.spec.changes)
        for end, region in regions.items()
        if region.touches(change.steps)
    }
    return with_ends(stored, ends)


def unseen_ends(entries: list[ManualEdit], resource: Resource | None, replaced: str = "") -> Ends:
    """Return the ends that no review showed, from one object's entries in their order, and the object as it is now.

    `replaced` is when a sync last wrote the whole object, which leaves no sign of what it adopted.
    """
    ends: Ends = {stored.metadata.name: {} for stored in entries}
    # For each field, the changes that followed each other with no other write between them.
    runs: dict[str, list[tuple[ManualEdit, int, Change]]] = {}
    recorded = live_drift(resource, stored_record(resource)).changes if resource else []
    paths: dict[str, list[Path]] = {}
    for change in recorded:
        paths.setdefault(change.version, []).append(change.steps)
    on_record = {version: Region(found) for version, found in paths.items()}

    def close(stored: ManualEdit, index: int, end: End | None) -> None:
        regions = (on_record.get(version) for version in (stored.spec.target.resource_version, ""))
        if end and not any(region and region.touches(stored.spec.changes[index].steps) for region in regions):
            ends[stored.metadata.name][index] = end

    for stored in entries:
        entry = stored.spec
        for index, change in enumerate(entry.changes):
            run = runs.pop(change.path, [])
            if run and not change.omitted and not same(run[-1][2].new, change.old):
                close(*run[-1][:2], End("overwritten", inferred=True))
                run = []
            is_undo = change.put_back or (bool(run) and not change.omitted and same(run[0][2].old, change.new))
            if run:
                close(*run[-1][:2], End("undone" if is_undo else "overwritten", entry.time, entry.author))
            if is_undo:
                close(stored, index, End("undone", entry.time, entry.author))
            else:
                runs[change.path] = [*run[:1], (stored, index, change)]
    for *_, (stored, index, change) in runs.values():
        end = inferred_end(change, resource) if resource else End("deleted", inferred=True)
        if end is None and replaced > stored.spec.time:
            end = End("adopted", replaced, names.ARGO_MANAGER, inferred=True)
        close(stored, index, end)
    return ends

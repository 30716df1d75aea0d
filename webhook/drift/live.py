"""An object's drift, and what is still true of a stored record."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from webhook.fields.paths import Path
from webhook.model import names
from webhook.model.record import Change, Dropped, Record
from webhook.model.resource import Resource


class Origin(Enum):
    """How the write in hand brought a change up for a decision."""

    FIRST_EDIT = auto()
    LATER_EDIT = auto()
    SURFACED = auto()


class Drift(Struct, frozen=True):
    changes: list[Change] = []
    dropped: Dropped | None = None
    # The marker is in place: no sync has happened since it was set.
    marked: bool = False

    # The rest tells what the write in hand did. First, by path, the changes that it made or surfaced.
    origins: Mapping[str, Origin] = {}
    # Fields that it set and that are no drift, so that a sync may keep them.
    others: list[Path] = []
    # Changes that it undid, or that Git adopted. Their fields return to Argo CD.
    settled: list[Change] = []
    # Changes that it took off the record, each with the manager that is to own its field.
    let_go: list[tuple[Change, str]] = []
    # Fields that Git declares, whose other owners give up their share.
    released: list[Change] = []
    # The managers that stand for people's tools, and so may lose fields to Argo CD.
    tools: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changes or self.dropped)

    @property
    def fresh(self) -> list[Change]:
        return [change for change in self.changes if change.path in self.origins]


def live_drift(resource: Resource, record: Record | None) -> Drift:
    """Return what is still true of a record. The webhook may have missed writes, a sync among them."""
    if record is None:
        return Drift()
    marked = record.marked and names.MARKER in resource.annotations
    synced = record.marked and not marked
    changes = [
        change.but(inserted_depth=0, overwrote=False)
        for change in record.changes
        if not (synced and (change.declared or not change.held))
        and change.shows_in(resource.content)
        and not _was_reclaimed(change, resource)
    ]
    return Drift(changes, still_dropped(record.dropped, resource, synced=synced), marked)


def still_dropped(dropped: Dropped | None, resource: Resource, *, synced: bool) -> Dropped | None:
    """Return the unlisted changes that may be left, judging by who still owns fields."""
    if dropped is None:
        return None
    declared = 0 if synced else dropped.declared
    others = dropped.count - dropped.declared
    if resource.managers and not any(entry.tool in dropped.managers for entry in resource.managers):
        others = 0
    return Dropped(declared + others, declared, dropped.managers) if declared + others else None


def _was_reclaimed(change: Change, resource: Resource) -> bool:
    """Tell whether Argo CD owns the field again, which is the only sign of a revert where no value is kept."""
    if not (change.omitted and change.held and change.op == "replace") or change.manager in names.ARGO_MANAGERS:
        return False
    owners = [entry for entry in resource.managers if entry.claims(change.steps)]
    return bool(owners) and all(entry.is_argo for entry in owners)

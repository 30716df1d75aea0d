"""Whether the write that an entry describes is the one that led from one version of an object to the next."""

from typing import NamedTuple

from msgspec.structs import replace

from webhook.fields.document import same
from webhook.model import names
from webhook.model.entry import Entry
from webhook.model.record import Change
from webhook.model.resource import Resource


class Succession(NamedTuple):
    # None for a creation.
    before: Resource | None
    # None for a deletion.
    after: Resource | None


def unconfirmed(entry: Entry, why: str) -> Entry:
    return replace(entry, outcome="Unconfirmed", note=why)


def confirm(entry: Entry, record: str | None, versions: Succession) -> Entry | None:
    """Return the entry with its outcome and cut down to what happened, or None if the write didn't.

    `record` is what the review stamped on the object, if anything.
    """
    before, after = versions
    entry = replace(entry, outcome="Confirmed")
    if entry.action in ("Delete", "Lock"):
        return entry if before and (after is None or after.meta.deletion_timestamp) else None
    if after is None or (before is None and entry.target.resource_version):
        return None
    stored = after.annotations.get(names.RECORD)
    if before and entry.action in ("Accept", "Surface"):
        happened = stored == record if record else same(before.content.root, after.content.root)
        return entry if happened else None
    if record is not None and stored != record:
        if before and stored != before.annotations.get(names.RECORD):
            return None
        entry = unconfirmed(entry, "the change was made, but without the stamp that names its author")
    changes = [change for change in entry.changes if _happened(change, before, after)]
    return replace(entry, changes=changes) if changes else None


def _happened(change: Change, before: Resource | None, after: Resource) -> bool:
    if not change.shows_in(after.content):
        return False
    if before is None:
        return True
    was = before.content.get(change.steps)
    started_as_told = bool(change.omitted) or change.op == "reorder" or same(was, change.old)
    return started_as_told and not same(was, after.content.get(change.steps))

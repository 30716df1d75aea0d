"""Whether the write that an entry describes is the one that led from one version of an object to the next."""

from typing import NamedTuple

from msgspec.structs import replace

from webhook.drift.live import live_drift
from webhook.fields.document import same
from webhook.model import names
from webhook.model.ends import Ending
from webhook.model.entry import Entry
from webhook.model.record import Change, stored_record
from webhook.model.resource import Resource


class Succession(NamedTuple):
    # None for a creation.
    before: Resource | None
    # None for a deletion.
    after: Resource | None


def unconfirmed(entry: Entry, why: str) -> Entry:
    return replace(entry, outcome="Unconfirmed", note=why)


def confirm(entry: Entry, record: str | None, versions: Succession, *, is_prompt: bool = True) -> Entry | None:
    """Return the entry with its outcome and cut down to what happened, or None if the write didn't.

    `record` is what the review stamped on the object, if anything. Only that names the writer. Without it, another's
    later write could have had the same effect, so the next version must have come promptly.
    """
    committed = _committed(replace(entry, outcome="Confirmed"), record, versions)
    # A new object's uid names the write.
    if committed and record is None and not is_prompt and versions.before:
        return unconfirmed(committed, "it was seen too late to tell it from another's write with the same effect")
    return committed


def confirm_endings(endings: list[Ending], manager: str, versions: Succession) -> list[Ending]:
    """Return the endings that the write by this field manager has brought about."""
    before, after = versions
    record = stored_record(before) if before else None
    if record is None:
        return []
    ended = {change.origin for change in record.changes}
    is_gone = after is None or bool(after.meta.deletion_timestamp)
    if after and not is_gone:
        ended -= {change.origin for change in live_drift(after, stored_record(after)).changes}
    is_ours = not _is_anothers(manager, versions)
    return [
        Ending(change, end)
        for change, end in endings
        if change.origin in ended and (end.inferred or (is_ours and is_gone == (end.how == "deleted")))
    ]


def _is_anothers(manager: str, versions: Succession) -> bool:
    """Tell whether managedFields show that the next version came from another tool."""
    before, after = versions
    if not (before and after and manager):
        return False
    known = {(entry.identity, entry.time) for entry in before.managers}
    renewed = [entry for entry in after.managers if (entry.identity, entry.time) not in known]
    # The stamp makes entries too: Argo CD's for the marker, and the owners of what it takes back.
    rivals = [entry for entry in renewed if entry.is_argo and not entry.claims(names.MARKER_PATH)]
    rivals += [entry for entry in renewed if entry.subresource == "status"]
    return bool(rivals) and all(entry.tool != manager for entry in renewed)


def _committed(entry: Entry, record: str | None, versions: Succession) -> Entry | None:
    before, after = versions
    if entry.action in ("Delete", "Lock", "Erase") or (entry.action, entry.reason) == ("Sync", "delete"):
        return entry if before and (after is None or after.meta.deletion_timestamp) else None
    if after is None or (before is None and entry.target.resource_version):
        return None
    if before is None and entry.action in ("Create", "Sync"):
        return entry
    stored = after.annotations.get(names.RECORD)
    if before and entry.action in ("Accept", "Surface", "Keep"):
        happened = stored == record if record else same(before.content.root, after.content.root)
        return entry if happened and not _is_anothers(entry.manager, versions) else None
    if record is None and _is_anothers(entry.manager, versions):
        return None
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

"""Accepted drift. The name of its field manager says who accepted it and why, for as long as the value lasts."""

from webhook.context.tracked import TrackedObject
from webhook.drift.findings import owned_values
from webhook.model import names
from webhook.model.record import Change
from webhook.model.resource import Resource
from webhook.model.text import clip, printable

_LONGEST_USER = 88
_LONGEST_MANAGER = 128  # bytes
_BEFORE_REASON = ": "


def acceptor(user: str, reason: str) -> str:
    """Return the manager that is to own accepted fields. It is no person's tool, so scans pass over them."""
    name = printable(names.ACCEPTED_BY + clip(user, _LONGEST_USER) + (reason and _BEFORE_REASON + reason))
    if len(name.encode()) <= _LONGEST_MANAGER:
        return name
    return name.encode()[: _LONGEST_MANAGER - 3].decode(errors="ignore") + "..."


def has_accepted(resource: Resource) -> bool:
    return any(entry.manager.startswith(names.ACCEPTED_BY) for entry in resource.managers)


def accepted_changes(obj: TrackedObject) -> list[Change]:
    """Return the accepted fields, each with who accepted it, when and why."""
    # Anyone can write under such a name, and then the edit is on record.
    recorded = {change.steps for change in obj.record.changes} if obj.record else set()
    changes = []
    for entry in obj.new.managers:
        if entry.manager.startswith(names.ACCEPTED_BY):
            user, _, reason = entry.manager.removeprefix(names.ACCEPTED_BY).partition(_BEFORE_REASON)
            owned = [
                found for found in owned_values(obj, entry.fields, obj.new.content.root) if found.path not in recorded
            ]
            changes += [obj.change(found, user=user, time=entry.time or "", why=reason) for found in owned]
    return changes

"""A history entry as Events, logs, audit annotations and chat carry it: users and paths, and no values."""

from typing import Any

from webhook.admission.messages import listing
from webhook.model.entry import Action, Entry
from webhook.model.record import Change
from webhook.model.text import clip, printable

_MOST_PATHS = 20
_VERBS: dict[Action, str] = {
    "Edit": "edited",
    "Scale": "scaled",
    "Delete": "deleted",
    "Create": "created",
    "Change": "changed",
    "Sync": "wrote, as an Argo CD that no setting names would, to",
    "Routine": "ran a routine operation on",
    "Denial": "was denied a change to",
    "Unlock": "opened",
    "Lock": "closed",
    "ModeChange": "changed the mode of",
    "Accept": "accepted drift on",
    "Surface": "surfaced drift on",
    "Keep": "kept drift on",
    "KeepEnding": "is about to stop keeping drift on",
    "Erase": "deleted a history entry about",
}
_STAYS = {"": "", "all": ". It stays.", "some": ". A sync reverts a part of it.", "none": ". A sync reverts it."}


def sentence(entry: Entry) -> str:
    who = f"{entry.person} (through Argo CD)" if entry.person else entry.who
    app = f", Application {entry.app}" if entry.app else ""
    bare = [Change(change.bare_path, change.op) for change in entry.changes]
    what = f": {listing(bare, 5)}" if bare else ""
    why = f" ({entry.reason})" if entry.reason else ""
    why += f" until {entry.kept_until}, when Argo CD may revert it" if entry.kept_until else ""
    doubt = " [not confirmed]" if entry.is_doubtful else ""
    where = f"[{entry.cluster}] " if entry.cluster else ""
    return printable(
        f"{where}{who} {_VERBS[entry.action]} {entry.target.place}{app}{what}{why}{doubt}{_STAYS[entry.stays]}"
    )


def brief(entry: Entry) -> dict[str, Any]:
    target = entry.target
    facts = {
        "action": entry.action,
        "user": entry.user,
        "person": entry.person,
        "alias": entry.alias,
        "identity": entry.identity,
        "manager": entry.manager,
        "cluster": entry.cluster,
        "app": entry.app,
        "destination": entry.destination,
        "apiVersion": target.api_version,
        "kind": target.kind,
        "namespace": target.namespace,
        "name": target.name,
        "changes": [{"path": clip(change.bare_path, 300), "op": change.op} for change in entry.changes[:_MOST_PATHS]],
        "dropped": max(len(entry.changes) - _MOST_PATHS, 0) + entry.dropped,
        "blockable": entry.blockable,
        "stays": entry.stays,
        "reason": entry.reason,
        "keptUntil": entry.kept_until,
        "outcome": entry.outcome,
    }
    return {name: value for name, value in facts.items() if value}

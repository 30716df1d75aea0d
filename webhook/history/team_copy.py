"""What of an entry the team in its namespace gets to see."""

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from webhook.model import names
from webhook.model.credentials import holds_credential
from webhook.model.entry import Entry, Target
from webhook.model.record import Change


class Rule(Struct):
    """One rule of the `view` role."""

    verbs: list[str]
    apiGroups: list[str] = []
    resources: list[str] = []
    resourceNames: list[str] = []

    def lets_read(self, target: Target) -> bool:
        asked = ((self.verbs, "get"), (self.apiGroups, target.group), (self.resources, target.resource))
        return not self.resourceNames and all(name in allowed or "*" in allowed for allowed, name in asked)


class _Role(Struct):
    rules: list[Rule] | None = None


def parse_rules(raw: Raw, _: object) -> list[Rule]:
    return json.decode(raw, type=_Role).rules or []


def for_team(entry: Entry, namespace: str, view: list[Rule]) -> Entry:
    """Return the entry, without its values unless `view` in this namespace could read them on the object."""
    if namespace == entry.target.home and any(rule.lets_read(entry.target) for rule in view):
        return replace(entry, changes=as_stored_today(entry))
    is_annotation = any(change.steps == names.CHANGE_CAUSE_PATH for change in entry.changes)
    return replace(entry, changes=list(map(_hidden, entry.changes)), reason="" if is_annotation else entry.reason)


def as_stored_today(entry: Entry) -> list[Change]:
    """Return its changes without the values that release 0.1.0 stored and no entry holds now."""
    if entry.action == "Denial":
        return [change.without_values("denied") for change in entry.changes]
    entry = entry.within_depth()
    return [
        change.without_values("sensitive") if holds_credential(change.steps, change.old, change.new) else change
        for change in entry.changes
    ]


def _hidden(change: Change) -> Change:
    return replace(change.without_values("hidden"), path=change.bare_path)

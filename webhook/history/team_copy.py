"""What of an entry the team in its namespace gets to see."""

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from webhook.model.entry import Entry, Target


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


def for_team(entry: Entry, view: list[Rule]) -> Entry:
    """Return the entry, without its values unless `view` could read them on the object."""
    if any(rule.lets_read(entry.target) for rule in view):
        return entry
    return replace(entry, changes=[change.without_values("hidden") for change in entry.changes])

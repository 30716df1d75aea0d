"""Drift that no webhook saw, read from managedFields and last-applied."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.argo.sync import Method
from webhook.context.defaults import is_default
from webhook.context.policy import Policy
from webhook.context.tracked import TrackedObject
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT
from webhook.fields.paths import Path, is_field, is_keyed
from webhook.fields.sets import FieldSet
from webhook.model import names
from webhook.model.record import Change
from webhook.model.resource import Manager, Resource

# The last three are the defaults of client libraries.
_LEGACY_MANAGERS = frozenset({*names.UNKNOWN_MANAGERS, "node-fetch", "curl", "PostmanRuntime"})


class Findings(NamedTuple):
    # A person's tool or a legacy manager owns these, and Argo CD does not.
    foreign: list[Change]
    # Both own these, so removing one from Git would not remove it from the cluster.
    co_owned: list[Change]


def suspects(resource: Resource, policy: Policy) -> list[Manager]:
    """Return the entries of people's tools and of legacy managers."""
    return [
        entry
        for entry in resource.managers
        if entry.subresource != "status"
        and (entry.tool in _LEGACY_MANAGERS or policy.identities.is_persons_tool(entry.tool))
    ]


def maker(resource: Resource, policy: Policy) -> Manager | None:
    """Return the entry of the person's tool that seems to have made an object: the oldest, where nothing owns it."""
    entries = [entry for entry in resource.managers if not entry.subresource]
    if resource.meta.owner_references or any(entry.is_argo for entry in entries):
        return None
    oldest = min((entry.time or "" for entry in entries), default="")
    first = [entry for entry in entries if (entry.time or "") == oldest]
    return next((entry for entry in first if policy.identities.is_persons_tool(entry.tool)), None)


def find(obj: TrackedObject, policy: Policy) -> Findings:
    entries = suspects(obj.new, policy)
    others = [entry for entry in obj.new.managers if entry not in entries and not entry.is_argo]
    owners: dict[Path, Manager] = {}
    foreign, co_owned = [], []
    for entry in entries:
        for found in owned_values(obj, entry.fields, obj.new.content.root):
            if found.path in owners or obj.settings.routine.covers(found.path):
                continue
            owners[found.path] = entry
            if obj.applied.declares(found.path):
                # The other methods remove a field whoever owns it.
                if obj.sync.method is Method.SERVER_SIDE:
                    co_owned.append(found)
            elif not any(other.claims(obj.shape.unit(found.path)) for other in others):
                foreign.append(found)

    def changes(differences: list[Difference]) -> list[Change]:
        return [
            obj.change(found, manager=owners[found.path].tool, time=owners[found.path].time or "")
            for found in obj.without_ignored(differences, since_old=False)
        ]

    return Findings(
        changes([found for found in foreign if not is_default(obj, found.path, found.new)]), changes(co_owned)
    )


def owned_values(obj: TrackedObject, owned: FieldSet, value: Any, path: Path = ()) -> Iterator[Difference]:
    """Yield the values that a field set owns. An item that it brought in, and that Git lacks, is one value."""
    for step, below in owned.children():
        slot = obj.new.content.slot(value, step)
        if slot is None:
            continue
        here, child = (*path, step), value[slot]
        if is_keyed(step) and below.includes_root and not obj.applied.declares(here):
            yield Difference(here, ABSENT, child)
        elif below:
            yield from owned_values(obj, below, child, here)
        elif not (isinstance(child, dict | list) and _is_granular(obj, here)):
            yield from obj.values_under(here) if is_field(step) else [Difference(here, ABSENT, child)]


def _is_granular(obj: TrackedObject, path: Path) -> bool:
    """Tell whether the parts of a map or list are owned one by one, so that owning it says nothing of them."""
    return path[0] == names.METADATA or any(entry.fields.under(path) for entry in obj.new.managers)

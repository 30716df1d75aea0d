"""Drift that no webhook saw, read from managedFields and last-applied."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.decisions.defaults import is_default
from webhook.decisions.policy import Policy
from webhook.decisions.subject import Subject
from webhook.fields import sets
from webhook.fields.diff import Difference, diff
from webhook.fields.document import ABSENT
from webhook.fields.paths import Path
from webhook.fields.sets import FieldSet
from webhook.model.record import Change
from webhook.model.resource import Manager, Resource

# The API server's own names for owners that it has lost track of, and the defaults of client libraries.
_LEGACY_MANAGERS = frozenset({"before-first-apply", "ancient-changes", "node-fetch", "curl", "PostmanRuntime"})


class Findings(NamedTuple):
    # A person's tool or a legacy manager owns these, and Argo CD does not.
    foreign: list[Change]
    # Both own these, so removing one from Git would not remove it from the cluster.
    shared: list[Change]


def suspects(resource: Resource, policy: Policy) -> list[Manager]:
    return [
        entry
        for entry in resource.managers
        if entry.subresource != "status"
        and (entry.manager in _LEGACY_MANAGERS or policy.identities.is_persons_tool(entry.manager))
    ]


def find(subject: Subject, policy: Policy) -> Findings:
    resource, applied = subject.new, subject.applied
    entries = suspects(resource, policy)
    others = [entry for entry in resource.managers if entry not in entries and not entry.is_argo]
    owners: dict[Path, Manager] = {}
    foreign, shared = [], []
    for entry in entries:
        for found in _owned(subject, entry.fields, resource.content.root, (), others):
            if found.path in owners or subject.rules.routine.covers(found.path):
                continue
            owners[found.path] = entry
            unit = subject.shape.unit(found.path)
            if applied.declares(found.path, unit):
                # Client-side apply removes a field whoever owns it.
                shared += [found] * applied.server_side
            elif not any(other.claims(unit) for other in others) and not is_default(subject, found):
                foreign.append(found)

    def changes(differences: list[Difference]) -> list[Change]:
        return [
            subject.change(found, "", owners[found.path].tool, owners[found.path].time or "")
            for found in subject.without_ignored(differences, since_old=False)
        ]

    return Findings(changes(foreign), changes(shared))


def _owned(subject: Subject, fields: FieldSet, value: Any, path: Path, others: list[Manager]) -> Iterator[Difference]:
    """The values that a field set owns. An item that it alone brought in is one value."""
    content = subject.new.content
    for step, node in fields.items():
        slot = None if step == sets.SELF else content.slot(value, step)
        if slot is None:
            continue
        here, child = (*path, step), value[slot]
        if step[0] == "k" and (not node or sets.SELF in node) and not subject.applied.declares(here, here):
            yield Difference(here, ABSENT, child)
        elif node:
            yield from _owned(subject, node, child, here, others)
        elif not (isinstance(child, dict | list) and _is_granular(subject, here)):
            yield from (
                diff(ABSENT, child, subject.list_keys, here) if step[0] == "f" else [Difference(here, ABSENT, child)]
            )


def _is_granular(subject: Subject, path: Path) -> bool:
    """Owning such a map or list says nothing about what is in it."""
    return path[0] == "f:metadata" or any(sets.find(entry.fields, path) for entry in subject.new.managers)

"""ignoreDifferences, in its three forms."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from webhook.argo import jq_rules
from webhook.fields.document import ABSENT, Document, Json, same
from webhook.fields.paths import Path, fields
from webhook.model.resource import Manager, Resource


class IgnoreRule(Struct, rename="camel", frozen=True, gc=False):
    group: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    json_pointers: tuple[str, ...] | None = None
    jq_path_expressions: tuple[str, ...] | None = None
    managed_fields_managers: tuple[str, ...] | None = None

    def is_about(self, group: str, kind: str) -> bool:
        return fnmatchcase(kind, self.kind) and fnmatchcase(group, self.group)

    @property
    def reaches_past_metadata(self) -> bool:
        paths = (*(self.json_pointers or ()), *(self.jq_path_expressions or ()))
        return bool(self.managed_fields_managers) or any(not path[1:].startswith("metadata") for path in paths)

    def applies_to(self, resource: Resource) -> bool:
        return (
            self.is_about(resource.group, resource.kind)
            and self.name in ("", resource.meta.name)
            and self.namespace in ("", resource.meta.namespace)
        )


class Ignored:
    """Tells which differences between two versions of an object Argo CD would not see."""

    def __init__(
        self, rules: Sequence[IgnoreRule], old: Resource | None, new: Resource, owners: Resource | None = None
    ) -> None:
        """Rules by manager go by who owns a field in `owners`, which is by default the new version."""
        self._trusted = trusted_entries(rules, owners or new)
        self._views = None
        if any(rule.json_pointers or rule.jq_path_expressions for rule in rules):
            self._views = [Document(_view(version.whole(), rules) if version else {}) for version in (old, new)]

    def covers(self, path: Path, unit: Path) -> bool:
        is_hidden = self._views is not None and same(self._views[0].get(path), self._views[1].get(path))
        return is_hidden or self._is_trusted(unit)

    def reaches(self, path: Path, unit: Path, value: Any) -> bool:
        """Tell whether any part of a value in the new version is ignored."""
        is_hidden = self._views is not None and not same(self._views[1].get(path), value)
        return is_hidden or self._is_trusted(unit)

    def _is_trusted(self, unit: Path) -> bool:
        return any(entry.claims(unit) for entry in self._trusted)


def hides_annotation(rules: Sequence[IgnoreRule], resource: Resource, keys: Sequence[str]) -> bool:
    """Tell whether the rules would hide one of these annotations on the object from Argo CD's diff."""
    if not rules:
        return False
    body = resource.whole()
    body["metadata"]["annotations"] = resource.annotations | dict.fromkeys(keys, "")
    view = Document(_view(body, rules))
    return any(view.get(fields("metadata", "annotations", key)) is ABSENT for key in keys)


def trusted_entries(rules: Sequence[IgnoreRule], resource: Resource) -> list[Manager]:
    """Return the entries of managedFields whose fields the rules ignore."""
    trusted = {manager for rule in rules for manager in rule.managed_fields_managers or ()}
    return [entry for entry in resource.managers if entry.manager in trusted]


def can_run(*rules: IgnoreRule) -> bool:
    """Tell whether all of the rules' expressions are run together. One that is not may cover any field."""
    return jq_rules.can_run(_expressions(rules))


def _expressions(rules: Sequence[IgnoreRule]) -> jq_rules.Expressions:
    return tuple(text for rule in rules for text in rule.jq_path_expressions or ())


def _view(value: Json, rules: Sequence[IgnoreRule]) -> Json:
    """Return an object as Argo CD compares it. It changes `value`."""
    for pointer in (pointer for rule in rules for pointer in rule.json_pointers or ()):
        _remove(value, pointer)
    return jq_rules.without_selected(value, _expressions(rules))


def _remove(node: Any, pointer: str) -> None:
    with suppress(LookupError, TypeError, ValueError):
        *parents, last = (part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:])
        for part in parents:
            node = node[int(part) if isinstance(node, list) else part]
        del node[int(last) if isinstance(node, list) else last]

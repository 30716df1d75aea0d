"""What the source must come to render: one object with these changes, and all else as it was."""

from dataclasses import dataclass
from typing import Any

from webhook.export.patch import net_changes, redo
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT, Document, Json, clone, is_empty, same
from webhook.fields.paths import Path, fields, item_step, key_names_of, spell
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import Change


class NotHereError(InputError):
    """This source doesn't have the object. Another of the Application's may."""


@dataclass
class Goal:
    target: Target
    changes: list[Change]
    # The object's content now, if it is still there.
    live: Document | None = None

    def __post_init__(self) -> None:
        self.changes = net_changes(self.changes)

    def is_about(self, manifest: Json, name: str = "") -> bool:
        """Tell whether this is the object's manifest. Argo CD fills in a namespace that is left out."""
        target, metadata = self.target, manifest["metadata"]
        return (
            (str(manifest.get("apiVersion")).rpartition("/")[0], manifest.get("kind")) == (target.group, target.kind)
            and metadata.get("name") == (name or target.name)
            and (not target.namespace or (metadata.get("namespace") or target.namespace) == target.namespace)
        )

    def place_in(self, manifests: list[Json], where: str, name: str = "") -> int:
        found = [index for index, manifest in enumerate(manifests) if self.is_about(manifest, name)]
        if not found:
            raise NotHereError(f"{where} has no {self.target}")
        if len(found) > 1:
            raise InputError(f"{where} has {self.target} {len(found)} times")
        return found[0]

    def unmet(self, manifest: Json) -> list[Change]:
        return [change for change in self.changes if not is_met(change, manifest)]

    def reached(self, manifest: Json, changes: list[Change] | None = None) -> Json:
        """Return the manifest with the changes made."""
        result = Document(clone(manifest))
        for change in self.unmet(manifest) if changes is None else changes:
            redo(result, change)
            if change.adds_item and self.live and isinstance(items := self.live.get(change.steps[:-1]), list):
                _put_in_place(result, change.steps, items)
        return result.root


def is_met(change: Change, manifest: Json) -> bool:
    document = Document(manifest)
    value = document.get(change.steps)
    if change.op == "reorder":
        return change.shows_in(document)
    if change.op == "remove":
        return value is ABSENT or value is None
    # A template may leave a quantity unquoted.
    is_quantity = fields("resources")[0] in change.steps and type(value) in (int, float)
    return same(str(value) if is_quantity else value, change.new)


def side_effects(expected: list[Json], rendered: list[Json]) -> set[str]:
    """Return each field or object in which two renderings differ."""
    before, after = ({_identity(manifest): manifest for manifest in found} for found in (expected, rendered))
    found = before.keys() ^ after.keys()
    for name in before.keys() & after.keys():
        for each in diff(before[name], after[name], lambda path: ("name",)):
            if not all(value is ABSENT or value is None or is_empty(value) for value in (each.old, each.new)):
                found.add(f"{name} {'the order of ' * each.reordered}{spell(each.path)}")
    return found


def _identity(manifest: Json) -> str:
    metadata = manifest["metadata"]
    place = f" in {metadata['namespace']}" if metadata.get("namespace") else ""
    return f"{str(manifest.get('kind')).lower()}/{metadata.get('name')}{place}"


def _put_in_place(document: Document, item: Path, live_items: list[Any]) -> None:
    """Move an added item in front of the one that follows it on the live object."""
    steps = [item_step(each, key_names_of(item[-1])) for each in live_items]
    following = steps[steps.index(item[-1]) + 1 :] if item[-1] in steps else []
    places = [document.slot(document.get(item[:-1]), step) for step in following]
    if known := [int(place) for place in places if place is not None]:
        document.move(item, min(known))

"""Changing the fields of a write before it is stored."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document, clone, same
from webhook.fields.paths import Path, is_field, pointer
from webhook.handover.managers import Managers
from webhook.handover.patch import Patch, set_managers
from webhook.model.record import encode
from webhook.model.resource import Resource

# The value that each field must have. ABSENT removes it.
Amendments = Mapping[Path, Any]


def as_before(obj: TrackedObject, paths: Iterable[Path]) -> dict[Path, Any]:
    """Return the amendments that give fields their old values, for those where that can be done.

    A field goes with a map or item from Git that the write removes: alone it would be an invalid stub of that.
    And a reply carries no sensitive value.
    """
    amendments = {}
    for path in paths:
        value, missing = obj.old.content.get(path), obj.new.content.outermost_missing(path)
        is_orphan = missing != path and obj.applied.declares(missing)
        if not (is_orphan or obj.is_sensitive(Difference(path, value, ABSENT))):
            amendments[path] = value
    return amendments


def amended(write: Write, amendments: Amendments) -> tuple[Resource, Patch]:
    """Return the new version with these values, and the patch that makes it so.

    A field that gets its old value back also gets its old owners, and its old place in a list.
    """
    obj = write.obj
    body, patch = Document(obj.new.whole()), []
    managers = Managers(obj.new.managers, obj.new.api_version, write.time)
    removed, restored = [], []
    for path, value in amendments.items():
        if value is ABSENT:
            patch += _remove(body, path)
            removed.append(path)
        else:
            patch.append(_put(body, path, clone(value), obj.old.content))
            if same(value, obj.old.content.get(path)):
                restored.append(obj.shape.unit(path))
    managers.disown(removed + restored)
    for entry in obj.old.managers if restored else ():
        managers.give(entry.identity, entry.fields.split(*restored)[1])
    entries = managers.result()
    if entries is not None:
        patch += set_managers(obj.new.managers, entries)
    body.root["metadata"]["managedFields"] = msgspec.Raw(encode(obj.new.managers if entries is None else entries))
    return Resource.parse(encode(body.root)), patch


def _remove(body: Document, path: Path) -> Patch:
    if body.get(path) is ABSENT:
        return []
    where = pointer(body.locate(path))
    body.drop(path)
    return [{"op": "remove", "path": where}]


def _put(body: Document, path: Path, value: Any, old: Document) -> dict[str, Any]:
    depth, node = body.descend(path)
    if depth == len(path):
        body.put(path, value)
        return {"op": "replace", "path": pointer(body.locate(path)), "value": clone(value)}
    # The patch adds the outermost part that is missing, or that is null.
    added = path[: depth + 1] if isinstance(node, dict | list) else path[:depth]
    body.put(path, value)
    if not is_field(added[-1]) and old.get(added) is not ABSENT:
        body.move(added, int(old.locate(added)[-1]))
    return {"op": "add", "path": pointer(body.locate(added)), "value": clone(body.get(added))}

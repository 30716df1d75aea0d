"""Makes a person's `kubectl apply` remove what their last one added, and nothing else.

Apply learns that from last-applied or from managedFields, and the stamp has rewritten both for Argo CD.
"""

from collections.abc import Iterator
from typing import Any

from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.drift.findings import owned_values
from webhook.drift.live import live_drift
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT, Document, same
from webhook.fields.paths import Path, Region, fields, is_keyed
from webhook.handover.amend import Amendments, as_before
from webhook.model import names
from webhook.model.record import Change


def for_apply(write: Write) -> Amendments:
    """Return what the write would have done to earlier edits, had there been no stamp."""
    obj, manifest = write.obj, write.manifest
    if manifest is None or not write.shields_held:
        return {}
    changes = [c for c in live_drift(obj.old, obj.record).changes if c.needs_removal and c.sets_value]
    is_client_side = isinstance(manifest, Document)
    own = [c for c in changes if c.applied and (is_client_side or c.manager == write.review.manager)]
    amendments: dict[Path, Any] = {}
    if is_client_side:
        # kubectl finds other edits in last-applied, and takes them for its own.
        others = [change.steps for change in changes if not (change.applied or change.held)]
        amendments = as_before(obj, [path for path in others if _depth(write, path) < len(path)])
        own += _ignored_additions(write)
    applied = Region(change.steps for change in own)
    for change in own:
        amendments.update(_no_longer_applied(write, change, applied))
    return {path: value for path, value in amendments.items() if not same(value, obj.new.content.get(path))}


def _ignored_additions(write: Write) -> list[Change]:
    """Return the ignored fields that an earlier apply added, which are on no record."""
    obj = write.obj
    entries = [entry for entry in obj.old.managers if entry.tool == write.review.manager and obj.ignore_rules]
    owned = [found for entry in entries for found in owned_values(obj, entry.fields, obj.new.content.root)]
    counted = {found.path for found in obj.without_ignored(owned, since_old=False)}
    return [obj.change(found) for found in owned if found.path not in counted and not obj.applied.declares(found.path)]


def _no_longer_applied(write: Write, change: Change, applied: Region) -> Iterator[tuple[Path, Any]]:
    obj, paths = write.obj, [change.steps]
    item = obj.new.content.get(change.steps)
    if is_keyed(change.steps[-1]) and item is not ABSENT and _depth(write, change.steps) == len(change.steps):
        inside = diff({}, item, obj.list_keys, change.steps)
        paths = [found.path for found in inside if set(obj.other_owners(obj.new, found.path)) <= set(write.tools)]
    for path in paths:
        root = path[: _depth(write, path) + 1]
        value = obj.new.content.get(path)
        if _depth(write, path) == len(path) or value is ABSENT or not same(value, obj.old.content.get(path)):
            continue
        if change.op == "replace" and not change.omitted:
            yield path, change.old
        elif root != path and _holds_only(obj, root, applied):
            yield root, ABSENT
        elif not is_default(obj, path, value):
            yield path, ABSENT


def _depth(write: Write, path: Path) -> int:
    """Return how many steps of `path` the person's manifest has."""
    assert write.manifest is not None
    depth = write.manifest.descend(path)[0]
    if write.obj.new.is_secret and path[:1] == fields("data"):
        depth = max(depth, write.manifest.descend(fields("stringData") + path[1:])[0])
    # A field set ends at an atomic map.
    is_in_unit = not isinstance(write.manifest, Document) and depth == len(write.obj.shape.unit(path))
    return len(path) if is_in_unit else depth


def _holds_only(obj: TrackedObject, root: Path, applied: Region) -> bool:
    """Tell whether a map or list has nothing but what was applied and the defaults that came with it."""
    if root[0] == names.METADATA or obj.applied.declares(root):
        return False
    return all(applied.covers(found.path) or is_default(obj, found.path, found.new) for found in obj.values_under(root))

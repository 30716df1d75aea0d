"""Changes as one patch: a strategic merge patch for built-in kinds, and a JSON merge patch for custom ones."""

from collections.abc import Iterator

from webhook.argo.applied import Applied
from webhook.argo.sync import Method
from webhook.fields.document import ABSENT, Document, Json, clone
from webhook.fields.paths import Path, Region, is_field, is_keyed, key_of, spell
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.kinds import is_built_in
from webhook.model.ownership import Shape
from webhook.model.record import Change, item_steps, stored_record
from webhook.model.resource import Resource


def git_patch(target: Target, changes: list[Change], live: Resource | None) -> tuple[Json, list[str]]:
    """Return the patch, and a line for each change that it can't hold."""
    metadata = {"name": target.name} | ({"namespace": target.namespace} if target.namespace else {})
    patch = Document({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata})
    is_strategic = is_built_in(target.group)
    left_out, whole_lists = [], set()
    for change in _with_whole_removals(changes):
        if change.steps == names.TRACKING_PATH:
            continue
        if change.op != "remove" and change.new is ABSENT:
            left_out.append(f"left out {change.path}: its value was not kept")
        elif (whole := _whole_list(change, is_strategic=is_strategic)) is None:
            _merge(patch, change)
        elif live is None:
            left_out.append(f"left out {change.path}: the patch needs the whole list, and the object is gone")
        else:
            if whole not in whole_lists:
                whole_lists.add(whole)
                patch.put(whole, _declared_list(live, whole))
            _redo(patch, change)
    return patch.root, left_out


def _with_whole_removals(changes: list[Change]) -> Iterator[Change]:
    """Yield the changes with a map's removal as one. Field by field would leave it empty, which is often invalid."""
    written = Region(change.steps for change in changes if change.op != "remove")
    for change in changes:
        root = change.steps[: change.removed_depth]
        yield Change(spell(root), "remove") if root and not written.touches(root) else change


def _whole_list(change: Change, *, is_strategic: bool) -> Path | None:
    """Return the list that the patch must replace, because it can't name an item of it."""
    for depth, step in enumerate(change.steps):
        if not (is_field(step) or (is_keyed(step) and is_strategic)):
            return change.steps[:depth]
    return change.steps if change.op == "reorder" and not is_strategic else None


def _declared_list(live: Resource, path: Path) -> object:
    """Return a list as Git has it where last-applied tells, which keeps defaults and controllers' items out."""
    manifest = Applied(live, stored_record(live), Method.CLIENT_SIDE, Shape(live)).manifest
    value = (manifest or live.content).get(path)
    return [] if value is ABSENT else clone(value)


def _merge(patch: Document, change: Change) -> None:
    step = change.steps[-1]
    if change.op == "reorder":
        for item in item_steps(change.new):
            if patch.get((*change.steps, item)) is ABSENT:
                patch.put((*change.steps, item), key_of(item))
        patch.reorder(change.steps, item_steps(change.new))
    elif change.op == "remove":
        patch.put(change.steps, key_of(step) | {"$patch": "delete"} if is_keyed(step) else None)
    else:
        patch.put(change.steps, clone(change.new))


def _redo(patch: Document, change: Change) -> None:
    if change.op == "remove":
        patch.drop(change.steps)
    elif change.op == "reorder":
        patch.reorder(change.steps, item_steps(change.new))
    else:
        patch.put(change.steps, clone(change.new))

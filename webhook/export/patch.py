"""Changes as one patch: a strategic merge patch for built-in kinds, and a JSON merge patch for custom ones."""

from webhook.fields.document import ABSENT, Document, Json, clone
from webhook.fields.paths import Path, is_field, is_keyed, is_within, key_of, spell
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.kinds import is_built_in
from webhook.model.record import Change, item_steps


def writable(changes: list[Change]) -> tuple[list[Change], list[str]]:
    """Return the changes that can go to Git, and a line for each whose value is not to be had."""
    meant = [change for change in changes if change.steps != names.TRACKING_PATH]
    lost = [change for change in meant if change.op != "remove" and change.new is ABSENT]
    kept = [change for change in meant if change.op == "remove" or change.new is not ABSENT]
    return kept, [f"left out {change.path}: its value was not kept" for change in lost]


def git_patch(target: Target, changes: list[Change], in_git: Document | None) -> tuple[Json, list[str]]:
    """Return the patch, and a line for each change that it can't hold. `in_git` has the lists that it must replace."""
    metadata = {"name": target.name} | ({"namespace": target.namespace} if target.namespace else {})
    patch = Document({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata})
    is_strategic = is_built_in(target.group)
    left_out, whole_lists = [], set()
    for change in net_changes(changes):
        if (whole := _whole_list(change, is_strategic=is_strategic)) is None:
            _merge(patch, change)
        elif in_git is None:
            left_out.append(f"left out {change.path}: the patch needs the whole list, and the object is gone")
        else:
            if whole not in whole_lists:
                whole_lists.add(whole)
                patch.put(whole, clone(in_git.get(whole) or []))
            redo(patch, change)
    return patch.root, left_out


def net_changes(changes: list[Change]) -> list[Change]:
    """Return what changes amount to when they are made in turn, each field once.

    A map's removal becomes one change. Field by field would leave it empty, which is often invalid.
    """
    net: dict[tuple[Path, bool], Change] = {}
    ancestors: set[Path] = set()
    for change in changes:
        path = change.steps[: change.removed_depth or None]
        if path in ancestors and change.op != "reorder":
            net = {key: earlier for key, earlier in net.items() if not is_within(key[0], path)}
        ancestors.update(path[:depth] for depth in range(len(path)))
        around = next((net[key] for depth in range(len(path)) if (key := (path[:depth], False)) in net), None)
        if around and around.sets_value:
            whole = Document({})
            whole.put(around.steps, clone(around.new))
            redo(whole, change)
            net[around.steps, False] = around.but(new=whole.get(around.steps))
            continue
        if around:
            del net[around.steps, False]
        net[path, change.op == "reorder"] = Change(spell(path), "remove") if change.removed_depth else change
    return list(net.values())


def _whole_list(change: Change, *, is_strategic: bool) -> Path | None:
    """Return the list that the patch must replace, because it can't name an item of it."""
    for depth, step in enumerate(change.steps):
        if not (is_field(step) or (is_keyed(step) and is_strategic)):
            return change.steps[:depth]
    return change.steps if change.op == "reorder" and not is_strategic else None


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


def redo(patch: Document, change: Change) -> None:
    """Make a change in a document. A map that went with a removal goes again."""
    if change.op == "remove":
        patch.drop(change.steps[: change.removed_depth or None])
    elif change.op == "reorder":
        patch.reorder(change.steps, item_steps(change.new))
    else:
        patch.put(change.steps, clone(change.new))

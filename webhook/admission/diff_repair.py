"""Corrects the dry run behind Argo CD's server-side diff, where it would hide a change in Git."""

from collections.abc import Iterator
from typing import Any

from webhook.argo.ignore import trusted_entries
from webhook.argo.sync import Method
from webhook.context.tracked import TrackedObject
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document, is_empty, same
from webhook.fields.paths import Path, fields, is_within, item_step, pointer, spell
from webhook.fields.sets import NO_FIELDS, FieldSet
from webhook.handover.patch import Patch, set_keys
from webhook.model import names
from webhook.model.resource import ANNOTATION_LIMIT, Resource, annotation_bytes
from webhook.model.text import clip

_PENDING_PATH = names.ANNOTATIONS + fields(names.PENDING)
_NOTE_SIZE = 200


def repair(obj: TrackedObject) -> Patch:
    """Return the patch that makes the dry run show what a sync would do."""
    new = obj.new
    index = next((index for index, entry in enumerate(new.managers) if entry.is_argo_apply), None)
    if index is None:
        return []
    desired = new.managers[index].fields
    dropped = _dropped_from_git(obj, desired)
    # Argo CD keeps a webhook's removals. One that the API server might refuse would fail the whole diff.
    removable = [path for path in dropped if _can_remove(obj, path)]
    unshown = [path for path in dropped if path not in removable] or _changed_in_git(obj, desired)
    patch = _removals(new.content, removable)
    # Argo CD also keeps a value that its own entry owns.
    owned = desired | FieldSet.of(*_returning_defaults(obj))
    note = clip("Git changes " + spell(unshown[0]), _NOTE_SIZE) if unshown else None
    if note and annotation_bytes(new.annotations | {names.PENDING: note}) <= ANNOTATION_LIMIT:
        owned |= FieldSet.of(_PENDING_PATH)
    else:
        # On a second call, a later webhook may have turned Git's value into the live one.
        note, owned = None, owned.without(_PENDING_PATH)
    patch += set_keys("annotations", new.meta.annotations, {names.PENDING: note})
    # The label asks for that second call. Nobody owns it, so Argo CD leaves it out of the diff.
    patch += set_keys("labels", new.meta.labels, {names.PENDING: note and "true"})
    if owned != desired:
        patch.append({"op": "add", "path": f"/metadata/managedFields/{index}/fieldsV1", "value": owned.tree})
    return patch


def spare_migration(new: Resource) -> Patch:
    """Return the patch that makes this dry run Argo CD's only one for the object, and not the first of three.

    Argo CD diffs with kubectl's code. If that finds last-applied owned by an update, it tries to migrate the owner's
    fields and then applies again. In a dry run the migration is not stored, so the second apply answers as the first.
    """
    return [
        {"op": "remove", "path": pointer(("metadata", "managedFields", index, "fieldsV1", *names.LAST_APPLIED_PATH))}
        for index, entry in enumerate(new.managers)
        if entry.operation == "Update" and entry.claims(names.LAST_APPLIED_PATH)
    ]


def _returning_defaults(obj: TrackedObject) -> list[Path]:
    """Return the edited fields whose default comes back. Argo CD takes that for a webhook's doing, and hides it."""
    return [
        change.steps
        for change in (obj.record.changes if obj.record else ())
        if change.op == "replace" and not change.held and same(obj.new.content.get(change.steps), change.old)
    ]


def _dropped_from_git(obj: TrackedObject, desired: FieldSet) -> list[Path]:
    """Return what the last client-side apply had and this one lacks. A sync removes it; the dry run does not."""
    applied, content = obj.applied, obj.new.content
    if applied.manifest is None or applied.method is Method.SERVER_SIDE or applied.api_version != obj.new.api_version:
        return []
    candidates = [
        Difference(path, ABSENT, content.get(path))
        for path in _lacking(applied.manifest, applied.manifest.root, content.root, desired, (), obj)
    ]
    return [found.path for found in obj.without_ignored(candidates, since_old=False)]


def _lacking(
    manifest: Document, was: Any, live: Any, desired: FieldSet, path: Path, obj: TrackedObject
) -> Iterator[Path]:
    if isinstance(was, dict) and isinstance(live, dict):
        children = [("f:" + name, was[name], live[name]) for name in was if name in live]
    elif isinstance(was, list) and isinstance(live, list) and (keys := desired.key_names) is not None:
        steps = [(item_step(item, keys), item) for item in live]
        children = [
            (step, was[int(slot)], item) for step, item in steps if (slot := manifest.slot(was, step)) is not None
        ]
    else:
        return
    for step, before, now in children:
        node = desired.under((step,))
        if node is not None and not isinstance(before, dict | list):
            continue
        here = (*path, step)
        if _is_placeholder(before, now) or _came_as_string_data(obj, desired, here):
            continue
        if node or (node is None and (here == (names.METADATA,) or here in (names.ANNOTATIONS, names.LABELS))):
            yield from _lacking(manifest, before, now, node or NO_FIELDS, here, obj)
        elif node is None:
            yield here
        elif isinstance(before, dict) and obj.shape.unit((*here, "f:")) != here:
            # Git has emptied the map. An atomic one needs no help: the dry run replaces it whole.
            yield from _lacking(manifest, before, now, NO_FIELDS, here, obj)


def _is_placeholder(applied: Any, live: Any) -> bool:
    """Recognise a zero value such as `clusterIP: ""`, which Argo CD leaves out and the cluster fills in."""
    return applied is None or is_empty(applied) or not (applied or same(applied, live))


def _came_as_string_data(obj: TrackedObject, desired: FieldSet, path: Path) -> bool:
    return obj.new.is_secret and path == fields("data") and desired.reaches(fields("stringData"))


def _can_remove(obj: TrackedObject, path: Path) -> bool:
    if path[:2] in (names.ANNOTATIONS, names.LABELS):
        return True
    if not obj.is_built_in and obj.custom is None:
        return False
    # A volume may be mounted by a container that Git doesn't know.
    if obj.new.is_immutable or "f:volumes" in path[-2:]:
        return False
    one_way = obj.custom.one_way if obj.custom else obj.settings.one_way.patterns
    return not (obj.is_one_way(path) or any(is_within(pattern, path) for pattern in one_way))


def _changed_in_git(obj: TrackedObject, desired: FieldSet) -> list[Path]:
    """Return a custom resource's changes. Argo CD 3.4 loses those under nested fields that preserve unknown ones."""
    if obj.is_built_in:
        return []
    changed = [
        found
        for found in obj.differences
        if found.path[0] != names.METADATA
        and not found.reordered
        and found.new is not ABSENT
        and desired.reaches(obj.shape.unit(found.path))
    ]
    owners = trusted_entries(obj.ignore_rules, obj.old)
    return [
        found.path
        for found in obj.without_ignored(changed)
        if not any(entry.claims(obj.shape.unit(found.path)) for entry in owners)
    ]


def _removals(content: Document, removable: list[Path]) -> Patch:
    locations = map(content.locate, removable)
    # Later items go first, so that each index still names its item.
    return [{"op": "remove", "path": pointer(location)} for location in sorted(locations, reverse=True)]

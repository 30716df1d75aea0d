"""Corrects the dry run behind Argo CD's server-side diff, where it would hide a change in Git."""

from collections.abc import Iterator
from typing import Any

from webhook.decisions import holds
from webhook.decisions.patch import Patch, set_keys
from webhook.decisions.subject import Subject
from webhook.fields import sets
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document, is_empty, same
from webhook.fields.paths import Path, item_step, key_names_of, pointer, spell
from webhook.fields.sets import FieldSet
from webhook.model import names
from webhook.model.text import clip

_PENDING_PATH = (*names.ANNOTATIONS, "f:" + names.PENDING)
_NOTE_SIZE = 200


def repair(subject: Subject) -> Patch:
    new = subject.new
    index = next((index for index, entry in enumerate(new.managers) if entry.is_argo_apply), None)
    if index is None:
        return []
    desired = new.managers[index].fields
    dropped = _dropped_from_git(subject, desired)
    # Argo CD keeps a webhook's removals. One that the API server might refuse would fail the whole diff.
    removable = [path for path in dropped if _can_remove(subject, path)]
    unshown = [path for path in dropped if path not in removable] or _changed_in_git(subject, desired)
    patch = _removals(new.content, removable)
    # Argo CD also keeps a value that its own entry owns.
    fields = sets.union(desired, sets.from_members(_returning_defaults(subject)))
    has_room = sum(map(len, map(str.encode, (*new.annotations, *new.annotations.values())))) < 255 * 1024
    if unshown and has_room:
        note = clip("Git changes " + spell(unshown[0]), _NOTE_SIZE)
        fields = sets.union(fields, sets.single(_PENDING_PATH))
    else:
        # On a second call, a later webhook may have turned Git's value into the live one.
        note, fields = None, sets.split(fields, _PENDING_PATH)[0]
    patch += set_keys("annotations", new.meta.annotations, {names.PENDING: note})
    # The label asks for that second call. Nobody owns it, so Argo CD leaves it out of the diff.
    patch += set_keys("labels", new.meta.labels, {names.PENDING: note and "true"})
    if fields != desired:
        patch.append({"op": "add", "path": f"/metadata/managedFields/{index}/fieldsV1", "value": fields})
    return patch


def _returning_defaults(subject: Subject) -> list[Path]:
    """Argo CD takes a default that returns for a webhook's doing, and would leave the edit out of its diff."""
    return [
        change.steps
        for change in (subject.stored.changes if subject.stored else ())
        if change.op == "replace" and not change.held and same(subject.new.content.get(change.steps), change.old)
    ]


def _dropped_from_git(subject: Subject, desired: FieldSet) -> list[Path]:
    """What the last client-side apply had and this dry run lacks. A sync removes it; the dry run does not."""
    applied, content = subject.applied, subject.new.content
    if applied.manifest is None or applied.server_side or applied.api_version != subject.new.api_version:
        return []
    candidates = [
        Difference(path, ABSENT, content.get(path))
        for path in _lacking(applied.manifest, applied.manifest.root, content.root, desired, (), subject)
    ]
    return [found.path for found in subject.without_ignored(candidates, since_old=False)]


def _lacking(
    manifest: Document, was: Any, live: Any, desired: FieldSet, path: Path, subject: Subject
) -> Iterator[Path]:
    if isinstance(was, dict) and isinstance(live, dict):
        children = [("f:" + name, was[name], live[name]) for name in was if name in live]
    elif isinstance(was, list) and isinstance(live, list) and (keys := _key_names(desired)) is not None:
        steps = [(item_step(item, keys), item) for item in live]
        children = [
            (step, was[int(slot)], item) for step, item in steps if (slot := manifest.slot(was, step)) is not None
        ]
    else:
        return
    for step, before, now in children:
        node = desired.get(step)
        if node is not None and not isinstance(before, dict | list):
            continue
        here = (*path, step)
        if _is_placeholder(before, now) or _came_as_string_data(subject, desired, here):
            continue
        if node or (node is None and (here == (names.METADATA,) or here in (names.ANNOTATIONS, names.LABELS))):
            yield from _lacking(manifest, before, now, node or {}, here, subject)
        elif node is None:
            yield here
        elif isinstance(before, dict) and subject.shape.unit((*here, "f:")) != here:
            # Git has emptied the map. An atomic one needs no help: the dry run replaces it whole.
            yield from _lacking(manifest, before, now, {}, here, subject)


def _is_placeholder(applied: Any, live: Any) -> bool:
    """Argo CD leaves a zero value such as `clusterIP: ""` out of its dry run, and the cluster fills it in."""
    return applied is None or is_empty(applied) or not (applied or same(applied, live))


def _came_as_string_data(subject: Subject, desired: FieldSet, path: Path) -> bool:
    return subject.new.is_secret and path == ("f:data",) and "f:stringData" in desired


def _key_names(node: FieldSet) -> tuple[str, ...] | None:
    return next((key_names_of(step) for step in node if step[0] in "kv"), None)


def _can_remove(subject: Subject, path: Path) -> bool:
    if path[:2] in (names.ANNOTATIONS, names.LABELS):
        return True
    if not subject.is_built_in and subject.custom is None:
        return False
    # A volume may be mounted by a container that Git doesn't know.
    is_fixed = subject.new.content.root.get("immutable") is True or "f:volumes" in path[-2:]
    one_way = subject.custom.one_way if subject.custom else subject.rules.one_way.patterns
    return not (is_fixed or holds.is_one_way(subject, path) or any(rule[: len(path)] == path for rule in one_way))


def _changed_in_git(subject: Subject, desired: FieldSet) -> list[Path]:
    """Argo CD 3.4 and earlier lose changes under nested fields that preserve unknown fields."""
    if subject.is_built_in:
        return []
    changed = [
        found
        for found in subject.changes_since(subject.old.content)
        if found.path[0] != names.METADATA
        and not found.reordered
        and found.new is not ABSENT
        and sets.find(desired, subject.shape.unit(found.path)) is not None
    ]
    trusted = {
        manager
        for rule in subject.argo.ignore_rules(subject.tracked.app, subject.old)
        for manager in rule.managed_fields_managers or ()
    }
    owners = [entry for entry in subject.old.managers if entry.manager in trusted]
    return [
        found.path
        for found in subject.without_ignored(changed)
        if not any(entry.claims(subject.shape.unit(found.path)) for entry in owners)
    ]


def _removals(content: Document, removable: list[Path]) -> Patch:
    locations = []
    for path in removable:
        node: Any = content.root
        location: list[Any] = []
        for step in path:
            location.append(content.slot(node, step))
            node = node[location[-1]]
        locations.append(location)
    # Later items go first, so that each index still names its item.
    return [{"op": "remove", "path": pointer(location)} for location in sorted(locations, reverse=True)]

"""Why a hand-over is not safe in the object as it now stands. Any later write can bring one of these about."""

from collections.abc import Collection
from typing import Any

from webhook.decisions.defaults import is_default
from webhook.decisions.drift import Drift
from webhook.decisions.subject import Subject
from webhook.fields import sets
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT
from webhook.fields.paths import Path, Region, is_within, key_of, spell
from webhook.model import names
from webhook.model.record import Change
from webhook.model.text import clip

IMMUTABLE = "the object is immutable"
MOUNTED = "a mount that a sync keeps needs this volume"
TWIN_KEY = "client-side apply can't tell this item from its neighbour"
_MERGE_KEYS = ("containerPort", "port", "topologyKey")
_CONTAINER_LISTS = ("f:containers", "f:initContainers")


def hold_hazardous(subject: Subject, drift: Drift, editors: Collection[str]) -> None:
    """Holding one field can endanger the next, so this repeats until nothing more is held."""
    changes, is_fresh = drift.changes, set(map(id, drift.fresh))
    removable = [change for change in changes if not change.held and not change.declared and change.op != "remove"]
    staying = [change.steps for change in drift.fresh if change.held and not change.declared and change.op != "remove"]
    dependants = [path for path in staying + drift.others if _may_depend(subject, path)] if removable else []
    while removable:
        handed = {change.steps for change in removable}
        held_units = {subject.shape.unit(change.steps) for change in changes if change.held}
        neighbours: dict[Path, str] = {}
        for change in removable:
            unit, root = subject.shape.unit(change.steps), _removal_root(subject, change.steps)
            if root != change.steps and root not in neighbours:
                neighbours[root] = _neighbour(subject, root, handed)
            change.held = (
                (f"a sync would remove all of {spell(unit)}" if unit in held_units else "")
                or neighbours.get(root, "")
                or (_relied_on(change, dependants) if dependants else "")
                or ("" if id(change) in is_fresh else _co_owner(subject, unit, editors))
                or (_about_kind(subject, change, handed) if subject.is_built_in else "")
            )
        safe = [change for change in removable if not change.held]
        removable = safe if len(safe) < len(removable) else []


def is_swept(subject: Subject, change: Change) -> bool:
    """Whether any sync would revert the field although it is held."""
    if subject.applied.replaces:
        return True
    # Client-side apply replaces a custom resource's lists whole.
    in_list = type(change.new) is list or any(step[0] != "f" for step in change.steps)
    return in_list and not (subject.is_built_in or subject.applied.server_side or change.steps[0] == names.METADATA)


def _may_depend(subject: Subject, path: Path) -> bool:
    return not (_is_free_form(path) or path == subject.replicas or subject.rules.routine.covers(path))


def _is_free_form(path: Path) -> bool:
    """Nothing validates one label, annotation or data key against another field."""
    return names.METADATA in path or path[0] in ("f:data", "f:binaryData")


def _relied_on(change: Change, dependants: list[Path]) -> str:
    """The object was valid before the edit, but may not be with the edit gone and a newer field beside it kept."""
    if change.adds_item or _is_free_form(change.steps):
        return ""
    for path in dependants:
        if is_within(change.steps, path[:-1]) or (path[-1][0] == "f" and is_within(path, change.steps[:-1])):
            return f"{clip(spell(path), 120)} stays, and may depend on it"
    return ""


def _removal_root(subject: Subject, path: Path) -> Path:
    """A sync removes the outermost map or item that Git lacks, with all that is in it."""
    applied = subject.applied
    if applied.replaces or (applied.server_side and subject.is_built_in):
        return path
    if applied.server_side:
        return path if path[0] == names.METADATA else path[: sets.descend(applied.fields, path)[0] + 1]
    if applied.manifest is None:
        return path[:-1] if path[-1][0] == "f" else path
    return path[: applied.manifest.descend(path)[0] + 1]


def _neighbour(subject: Subject, root: Path, handed: set[Path]) -> str:
    others = [entry for entry in subject.new.managers if not entry.is_argo]
    for found in diff(ABSENT, subject.new.content.get(root), subject.list_keys, root):
        if found.path not in handed:
            unit = subject.shape.unit(found.path)
            may_be_anyones = not (subject.applied.knows_owners or is_default(subject, found))
            if may_be_anyones or any(entry.claims(unit) for entry in others):
                return f"a sync would remove all of {spell(root)}, which holds others' fields"
    return ""


def _co_owner(subject: Subject, unit: Path, editors: Collection[str]) -> str:
    for entry in subject.new.managers:
        if not entry.is_argo and entry.tool not in editors and entry.claims(unit):
            return f"{entry.manager} owns it too"
    return ""


def _about_kind(subject: Subject, change: Change, handed: set[Path]) -> str:
    path, content = change.steps, subject.new.content
    if path[0] != names.METADATA and content.root.get("immutable") is True:
        return IMMUTABLE
    if "f:volumes" in path[:-1] and _is_mounted(subject, path, handed):
        return MOUNTED
    if not (subject.applied.server_side or subject.applied.replaces):
        for depth, step in enumerate(path):
            if step[0] == "k" and "," in step and _has_twin(key_of(step), content.get(path[:depth])):
                return TWIN_KEY
    return ""


def _has_twin(key: dict[str, Any], items: list[dict[str, Any]]) -> bool:
    return any(sum(item.get(name) == key[name] for item in items) > 1 for name in _MERGE_KEYS if name in key)


def _is_mounted(subject: Subject, path: Path, handed: set[Path]) -> bool:
    if path[-2] != "f:volumes" or path[-1][0] != "k":
        return False
    pod, name, content = path[:-2], key_of(path[-1]).get("name"), subject.new.content
    removed = Region(other for other in handed if is_within(other, pod))
    for containers in ((*pod, step) for step in _CONTAINER_LISTS):
        for container in diff(ABSENT, content.get(containers), subject.list_keys, containers):
            if type(container.new) is not dict:
                continue
            for field in ("volumeMounts", "volumeDevices"):
                uses = diff(
                    ABSENT, container.new.get(field, ABSENT), subject.list_keys, (*container.path, "f:" + field)
                )
                if any(
                    type(use.new) is dict and use.new.get("name") == name and not removed.covers(use.path)
                    for use in uses
                ):
                    return True
    return False

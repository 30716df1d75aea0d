"""The ways in which removing one field would take or break others in the same object."""

from webhook.argo.sync import Method
from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject
from webhook.fate.situation import Situation
from webhook.fields.paths import Path, fields, is_field, is_keyed, is_within, key_of, name_of, spell
from webhook.model import names
from webhook.model.holds import Hold, Reason
from webhook.model.kinds import MERGE_KEYS
from webhook.model.record import Change


def takes_more(change: Change, situation: Situation) -> Hold | None:
    """Hold a field that a sync can remove only with the map or item around it, if more is in there."""
    obj = situation.obj
    unit, root = obj.shape.unit(change.steps), obj.applied.removal_root(change.steps)
    if unit in situation.held_units:
        return Hold(Reason.TAKES_MORE, spell(unit))
    if root == change.steps:
        return None
    if root not in situation.is_crowded:
        situation.is_crowded[root] = _holds_others_fields(situation, root)
    return Hold(Reason.TAKES_MORE, f"{spell(root)}, which holds others' fields") if situation.is_crowded[root] else None


def depended_on(change: Change, situation: Situation) -> Hold | None:
    """Hold a field beside which a newer one stays: the object may be invalid with only the newer one."""
    if change.adds_item or _is_free_form(change.steps):
        return None
    for path in situation.staying:
        is_beside = is_within(change.steps, path[:-1]) or (is_field(path[-1]) and is_within(path, change.steps[:-1]))
        if is_beside and _may_depend(situation.obj, path):
            return Hold(Reason.DEPENDED_ON, spell(path))
    return None


def co_owned(change: Change, situation: Situation) -> Hold | None:
    """Hold a field that a controller has applied too. An edit takes a field from all who had it."""
    if situation.is_edited_now(change):
        return None
    obj = situation.obj
    others = [tool for tool in obj.other_owners(obj.new, change.steps) if tool not in situation.drift.tools]
    return Hold(Reason.CO_OWNED, others[0]) if others else None


def refused_by_kind(change: Change, situation: Situation) -> Hold | None:
    """Hold a field of a built-in kind whose removal the API server would refuse, or apply would get wrong."""
    obj, path = situation.obj, change.steps
    if not obj.is_built_in:
        return None
    if path[0] != names.METADATA and obj.new.is_immutable:
        return Hold(Reason.IMMUTABLE)
    if is_keyed(path[-1]) and name_of(path[-2]) == "volumes" and _is_mounted(situation, path):
        return Hold(Reason.MOUNTED)
    items = [path[:end] for end, step in enumerate(path, 1) if is_keyed(step) and "," in step]  # with several keys
    if obj.sync.method is Method.CLIENT_SIDE and any(_has_twin(obj, item) for item in items):
        return Hold(Reason.TWIN_KEY)
    return None


def _holds_others_fields(situation: Situation, root: Path) -> bool:
    obj = situation.obj
    return any(
        obj.other_owners(obj.new, found.path)
        or not (obj.applied.knows_owners or is_default(obj, found.path, found.new))
        for found in obj.values_under(root)
        if not situation.removed.covers(found.path)
    )


def _may_depend(obj: TrackedObject, path: Path) -> bool:
    return not (_is_free_form(path) or path == obj.replicas or obj.settings.routine.covers(path))


def _is_free_form(path: Path) -> bool:
    """Tell whether it is a label, annotation or data key. Nothing validates those against another field."""
    return names.METADATA in path or name_of(path[0]) in ("data", "binaryData")


def _has_twin(obj: TrackedObject, item: Path) -> bool:
    """Tell whether another item has the same merge key, as a TCP and a UDP port with one number do."""
    key = key_of(item[-1])
    return len(key) > 1 and any(
        sum(other.get(name) == key[name] for other in obj.new.content.get(item[:-1])) > 1
        for name in MERGE_KEYS.intersection(key)
    )


def _is_mounted(situation: Situation, volume: Path) -> bool:
    obj, pod, name = situation.obj, volume[:-2], key_of(volume[-1]).get("name")
    return any(
        type(use.new) is dict and use.new.get("name") == name and not situation.removed.covers(use.path)
        for containers in ("containers", "initContainers")
        for container in obj.values_under(pod + fields(containers))
        for uses in ("volumeMounts", "volumeDevices")
        for use in obj.values_under(container.path + fields(uses))
    )

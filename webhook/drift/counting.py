"""Which differences in a person's write count as an edit."""

import re
from typing import NamedTuple

from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, is_empty
from webhook.fields.paths import fields, is_within, name_of
from webhook.model import names

_REFRESH = re.compile(r"argocd\.argoproj\.io/.*(refresh|hydrate)")
_FINALIZERS = fields("metadata", "finalizers")
# managedFields don't show what a write to these has set.
_WITHOUT_OWNERS = ("scale", "ephemeralcontainers", "resize")
# Argo CD's types tell a zero from none in these, and in all that is under them.
_ZERO_COUNTS = frozenset(
    fields(
        "valuesObject", "enabled", "revisionHistoryLimit", "commonLabels", "commonAnnotations", "labels", "annotations"
    )
)
# These maps turn something on by being there, even empty.
_SWITCHES = fields("automated", "plugin")


class Counted(NamedTuple):
    edit: list[Difference]
    # Those that are worth a history entry.
    routine: list[Difference]
    # All that is no edit: routine, ignored, or the API server's doing.
    excused: list[Difference]
    # Those that only ignoreDifferences keeps from being an edit.
    ignored: list[Difference]


def count(write: Write) -> Counted:
    obj = write.obj
    edit, routine = [], []
    for found in obj.differences:
        if _is_respelled(write, found) or _is_refresh(obj, found):
            continue
        if _is_routine(obj, found):
            routine.append(found)
        elif write.review.request.sub_resource in _WITHOUT_OWNERS or not _is_servers_doing(obj, found):
            edit.append(found)
    counted = obj.without_ignored(edit)
    edited = {found.path for found in counted}
    excused, ignored = ([found for found in some if found.path not in edited] for some in (obj.differences, edit))
    return Counted(counted, routine, excused, ignored)


def _is_routine(obj: TrackedObject, found: Difference) -> bool:
    if found.path[:2] == _FINALIZERS and found.new is ABSENT and obj.old.meta.deletion_timestamp:
        return True
    return obj.settings.routine.covers(found.path)


def _is_refresh(obj: TrackedObject, found: Difference) -> bool:
    """Recognise a request to compare or hydrate again. Each Git push makes one for each Application."""
    return bool(_REFRESH.match(name_of(found.path[-1]))) and obj.settings.routine.covers(found.path)


def _is_respelled(write: Write, found: Difference) -> bool:
    """Recognise the UI writing one of Argo CD's objects back from Go's types, which leave out or add empty values."""
    obj, path = write.obj, found.path
    is_through_go = write.actor.role == "ui" or write.review.manager == "argocd"
    if not (obj.old.is_argo_kind and is_through_go) or path[0] == names.METADATA or not _ZERO_COUNTS.isdisjoint(path):
        return False
    switches = (path[:end] for end, step in enumerate(path, 1) if step in _SWITCHES)
    if any((obj.old.content.get(switch) is ABSENT) != (obj.new.content.get(switch) is ABSENT) for switch in switches):
        return False
    return (found.new is ABSENT and not found.old) or (found.old is ABSENT and found.new in ("", {}, None))


def _is_servers_doing(obj: TrackedObject, found: Difference) -> bool:
    """Tell whether a value came from a default or another webhook. An editor owns all that they set."""
    if found.reordered or not obj.new.managers:
        return False
    if found.new is ABSENT:
        return _is_left_by_addition(obj, found)
    # After ownership is settled, an applied stringData turns into data, and serviceAccountName into its old name.
    if obj.new.is_secret or name_of(found.path[-1]) == "serviceAccount":
        return False
    return not obj.shape.is_owned(obj.shape.unit(found.path))


def _is_left_by_addition(obj: TrackedObject, removed: Difference) -> bool:
    """Tell whether a removed value only came with an edit: an empty map, or a default in a map that it made."""
    path, applied = removed.path, obj.applied
    if any(entry.claims(path) for entry in obj.old.managers if not entry.is_argo):
        return False
    if is_empty(removed.old):
        return applied.knows_owners and not applied.declares(path)
    root = obj.new.content.outermost_missing(path)
    was_added = obj.record and any(
        change.op == "add" and is_within(change.steps, root) for change in obj.record.changes
    )
    return (
        bool(was_added)
        and not (obj.shape.is_owned(path) or applied.declares(root))
        and is_default(obj, path, removed.old)
    )

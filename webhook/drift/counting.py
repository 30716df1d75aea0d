"""Which differences in a person's write count as an edit."""

from typing import NamedTuple

from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, is_empty
from webhook.fields.paths import fields, name_of

_FINALIZERS = fields("metadata", "finalizers")


class Counted(NamedTuple):
    edit: list[Difference]
    routine: list[Difference]
    # All that is no edit: routine, ignored, or the API server's doing.
    excused: list[Difference]


def count(write: Write) -> Counted:
    obj = write.obj
    edit, routine = [], []
    for found in obj.differences:
        if _is_routine(obj, found):
            routine.append(found)
        elif write.review.is_scale or not _is_servers_doing(obj, found):
            edit.append(found)
    edit = obj.without_ignored(edit)
    edited = {found.path for found in edit}
    return Counted(edit, routine, [found for found in obj.differences if found.path not in edited])


def _is_routine(obj: TrackedObject, found: Difference) -> bool:
    if found.path[:2] == _FINALIZERS and found.new is ABSENT and obj.old.meta.deletion_timestamp:
        return True
    return obj.settings.routine.covers(found.path) or _is_respelled(obj, found)


def _is_respelled(obj: TrackedObject, found: Difference) -> bool:
    """Recognise Sync in the UI, which writes the Application back from Go's types, where zero stands for none."""
    return (
        obj.old.is_application
        and not (found.old or found.new)
        and name_of(found.path[-1]) not in ("automated", "enabled")
    )


def _is_servers_doing(obj: TrackedObject, found: Difference) -> bool:
    """Tell whether a value came from a default or another webhook. An editor owns all that they set."""
    if found.reordered or not obj.new.managers:
        return False
    if found.new is ABSENT:
        # An undone addition can leave an empty map, which is neither Git's nor anyone else's.
        return (
            is_empty(found.old)
            and obj.applied.knows_owners
            and not obj.applied.declares(found.path)
            and not any(entry.claims(found.path) for entry in obj.old.managers if not entry.is_argo)
        )
    # After ownership is settled, an applied stringData turns into data, and serviceAccountName into its old name.
    if obj.new.is_secret or name_of(found.path[-1]) == "serviceAccount":
        return False
    return not obj.shape.is_owned(obj.shape.unit(found.path))

"""The drift of a tracked object that a person has made again. What Argo CD had applied went with the old one.

So every value that the person gave is on record, until a sync shows which of them Git has.
"""

from collections.abc import Iterator

from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject, within_limit
from webhook.context.write import Write
from webhook.drift.edits import signed_change
from webhook.drift.live import Drift, Origin
from webhook.fields.diff import Difference
from webhook.fields.paths import Path, is_keyed, key_of, name_of
from webhook.model.holds import Hold, Reason


def after_creation(write: Write) -> Drift:
    obj = write.obj
    values = within_limit(list(_values(obj, ())))
    given = obj.without_ignored([found for found in values if _is_given(obj, found)], since_old=False)
    changes = [signed_change(write, found).but(applied=False).held_for(Hold(Reason.REMADE)) for found in given]
    return Drift(changes, origins=dict.fromkeys((change.path for change in changes), Origin.FIRST_EDIT))


def _values(obj: TrackedObject, path: Path) -> Iterator[Difference]:
    """Yield the values under a path, those inside list items one by one. An item that has only its key is one value."""
    for found in obj.values_under(path):
        if not is_keyed(found.path[-1]):
            yield found
            continue
        key = key_of(found.path[-1])
        inside = [
            each
            for each in _values(obj, found.path)
            if each.path[:-1] != found.path or name_of(each.path[-1]) not in key
        ]
        yield from inside or [found]


def _is_given(obj: TrackedObject, found: Difference) -> bool:
    path = found.path
    if obj.argo.is_tracking_field(path) or obj.settings.routine.covers(path) or is_default(obj, path, found.new):
        return False
    # What another webhook added has no owner. Nor has the data that an applied stringData turned into.
    return obj.new.is_secret or obj.shape.is_owned(obj.shape.unit(path))

"""How much of its drift an object has room to record."""

from msgspec.structs import replace

from webhook.context.write import Write
from webhook.drift.live import Drift
from webhook.model import names
from webhook.model.record import Change, Dropped
from webhook.model.resource import ANNOTATION_LIMIT, annotation_bytes
from webhook.model.shrink import encoded_size, shrink

_STORAGE_LIMIT = 1536 * 1024  # etcd's, for one object
_RECORD_LIMIT = 64 * 1024
# For the marker (twice, as it is in last-applied too), the keys and the record's head.
RESERVE = 2048
_MOST_DROPPED_MANAGERS = 10


def free_bytes(write: Write) -> int:
    """Return how much the stamp may add to an object without one, before the API server or etcd refuses it."""
    new = write.obj.new
    ours = annotation_bytes({name: new.annotations.get(name) for name in names.WRITTEN_ANNOTATIONS})
    # JSON overstates what is stored, so a small record is always tried.
    storage = max(_STORAGE_LIMIT - new.size - 16 * 1024, 3 * RESERVE)
    free = min(ANNOTATION_LIMIT - annotation_bytes(new.annotations), storage)
    return free + ours - annotation_bytes({names.LAST_APPLIED: write.plain_last_applied})


def fitted(drift: Drift, room: int) -> Drift:
    """Return the drift with what doesn't fit left out. The record gets half of the room, and last-applied half."""
    changes = shrink(drift.changes, min(_RECORD_LIMIT, (room - RESERVE) // 2), _size)
    if changes is drift.changes:
        return drift
    left_out, dropped = drift.changes[len(changes) :], drift.dropped
    if left_out:
        before = dropped or Dropped(0)
        dropped = Dropped(
            before.count + len(left_out),
            before.declared + sum(change.declared for change in left_out),
            tuple(sorted({*before.managers, *(change.manager for change in left_out)}))[:_MOST_DROPPED_MANAGERS],
        )
    return replace(drift, changes=changes, dropped=dropped)


def _size(change: Change) -> int:
    """Return a bound on the bytes that a change takes on the record, or in last-applied, where its path nests."""
    return encoded_size(change) + 8 * len(change.steps) + 16

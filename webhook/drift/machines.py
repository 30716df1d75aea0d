"""The drift after a write by Argo CD or a controller, which can end drift and never adds any."""

from webhook.argo.sync import Method
from webhook.context.write import Write
from webhook.drift.edits import is_untouched
from webhook.drift.live import Drift, live_drift, still_dropped
from webhook.fields.document import ABSENT
from webhook.fields.paths import Region
from webhook.model import names
from webhook.model.holds import Reason
from webhook.model.record import Change


def after_machine(write: Write) -> Drift:
    obj, synced = write.obj, is_sync(write)
    before = live_drift(obj.old, obj.record)
    surviving = [
        change
        for change in before.changes
        if change.shows_in(obj.new.content) and (not change.omitted or change.adds_item or is_untouched(obj, change))
    ]
    dropped = still_dropped(before.dropped, obj.new, synced=synced)
    if not synced:
        marked = before.marked and names.MARKER in obj.new.annotations
        has_hand_over = marked and not all(change.held or change.declared for change in surviving)
        others = [found.path for found in obj.differences if found.new is not ABSENT] if has_hand_over else []
        return Drift(surviving, dropped, marked, others=others)
    was_replaced, restored = _was_replaced(write), Region(write.restored)
    changes, adopted = [], []
    for change in surviving:
        if restored.covers(change.steps) or not (was_replaced or _is_adopted(write, change)):
            changes.append(change)
        elif not (change.held and write.mode == "audit"):
            adopted.append(change)
    return Drift(changes, None if was_replaced else dropped, settled=adopted)


def is_sync(write: Write) -> bool:
    """Tell a sync from Argo CD's other writes, such as those to an Application's status."""
    lost = write.obj.old.annotations.keys() - write.obj.new.annotations.keys()
    if write.actor.role == "argocd":
        return write.review.declared_manager == names.ARGO_MANAGER or names.MARKER in lost or names.RECORD in lost
    # An impersonated Replace that only removes fields names no manager, and so looks like any controller.
    return not write.actor.is_manual and write.obj.sync.method is Method.REPLACE and names.RECORD in lost


def _was_replaced(write: Write) -> bool:
    """Tell whether the sync wrote the whole object. A person can ask for that once, and then last-applied goes."""
    applied = write.obj.newly_applied
    if applied.method is Method.CLIENT_SIDE:
        return not (applied.manifest or applied.has_hand_over)
    # A sync may also leave the option out, and then the record is still there.
    return applied.method is Method.REPLACE and names.RECORD not in write.obj.new.annotations


def _is_adopted(write: Write, change: Change) -> bool:
    if change.op == "remove":
        return change.declared
    return change.reason != Reason.REPEATED_KEY and write.obj.newly_applied.declares(change.steps)

"""How the changes that leave a record ended."""

from webhook.argo.applied import last_applied
from webhook.context.write import Write
from webhook.drift.live import Drift, live_drift
from webhook.drift.machines import is_sync
from webhook.fields.document import ABSENT, Document, same
from webhook.fields.paths import Region
from webhook.model import names
from webhook.model.ends import End, Ending, How
from webhook.model.ownership import Shape
from webhook.model.record import Change
from webhook.model.resource import Resource


def endings(write: Write, drift: Drift, reason: str = "") -> list[Ending]:
    """Return the recorded changes that this write ends, given the drift that it leaves, and those it finds ended."""
    obj = write.obj
    staying = {change.origin for change in drift.changes}
    recorded = obj.record.changes if obj.record else []
    leaving = [change for change in recorded if change.user and change.origin not in staying]
    if not leaving or write.review.dry_run:
        return []
    live = {change.origin for change in live_drift(obj.old, obj.record).changes}
    accepted = {change.origin for change, _ in drift.let_go}
    edited = Region(change.steps for change in drift.fresh)
    is_synced = is_sync(write)
    is_pruned = write.actor.role == "argocd" and obj.app and obj.app.last_sync.is_running
    revision = obj.app.last_sync.revision if obj.app and (is_synced or is_pruned) else ""

    def how(change: Change) -> How | None:
        if write.review.operation == "DELETE":
            return "deleted"
        if change.origin in accepted:
            return "accepted"
        is_untouched = same(obj.old.content.get(change.steps), obj.new.content.get(change.steps))
        is_there = change.shows_in(obj.new.content) and (is_untouched or not change.omitted or change.adds_item)
        if is_there and not edited.touches(change.steps):
            # Without a sync, it has only lost its room on the record.
            return "adopted" if is_synced else None
        if write.actor.is_manual:
            return "overwritten" if edited.touches(change.steps) else "undone"
        return "reverted" if is_synced and _is_as_before(change, obj.new.content) else "overwritten"

    found = []
    for change in leaving:
        if change.origin not in live:
            found.append(Ending(change, inferred_end(change, obj.old) or End("adopted", inferred=True)))
        elif ended := how(change):
            found.append(Ending(change, End(ended, write.time, write.review.user, revision, reason)))
    return found


def inferred_end(change: Change, resource: Resource) -> End | None:
    """Return what the object alone tells of a change that is not on its record, or None if the change is still live."""
    unit = Shape(resource).unit(change.steps)
    owners = [entry for entry in resource.managers if entry.claims(unit)]
    owner = max(owners, key=lambda entry: (entry.manager.startswith(names.ACCEPTED_BY), entry.is_argo), default=None)
    is_argos = bool(owner and owner.is_argo) and names.MARKER not in resource.annotations
    how: How
    if not change.shows_in(resource.content):
        is_by_sync = is_argos or owner is None
        how = "reverted" if is_by_sync and _is_as_before(change, resource.content) else "overwritten"
    elif owner and owner.manager.startswith(names.ACCEPTED_BY):
        how = "accepted"
    elif is_argos:
        how = "reverted" if change.omitted and change.op == "replace" else "adopted"
    elif _is_in_last_applied(change, resource):
        how, owner = "adopted", None
    else:
        return None
    return End(how, (owner and owner.time) or "", owner.manager if owner else "", inferred=True)


def _is_as_before(change: Change, content: Document) -> bool:
    value = content.get(change.steps)
    if change.op == "add":
        return value is ABSENT
    is_whole_item = change.op == "remove" and isinstance(value, dict)
    return bool(change.omitted) or change.op == "reorder" or is_whole_item or same(value, change.old)


def _is_in_last_applied(change: Change, resource: Resource) -> bool:
    """Tell whether Argo CD has applied the very value since. Client-side apply then leaves its owner as it is."""
    manifest = last_applied(resource)
    if manifest is None or manifest.get(names.MARKER_PATH) is not ABSENT or manifest.get(names.TRACKING_PATH) is ABSENT:
        return False
    return change.sets_value and not change.omitted and change.shows_in(manifest)

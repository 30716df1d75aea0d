"""Puts kept values back into Argo CD's write, unless Git has changed their field."""

from typing import Any

from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.drift.live import live_drift
from webhook.drift.machines import is_sync
from webhook.fields.document import ABSENT, same
from webhook.fields.paths import Path
from webhook.handover.amend import as_before
from webhook.model.record import Change, digest_of


def kept_values(write: Write) -> dict[Path, Any]:
    """Return the amendments that keep hotfixes. A diff's dry run gets none, so that Argo CD shows the truth."""
    obj = write.obj
    if not (obj.record and (write.actor.role == "argocd" or is_sync(write))) or write.review.dry_run:
        return {}
    # With a kept value the new commit may be invalid, and then the commit goes first.
    if obj.was_invalid:
        return {}
    by_root: dict[Path, list[Change]] = {}
    for change in live_drift(obj.old, obj.record).changes:
        if change.is_kept_at(write.time):
            by_root.setdefault(change.steps[: change.removed_depth or None], []).append(change)
    kept = []
    for root, changes in by_root.items():
        if same(obj.old.content.get(root), obj.new.content.get(root)):
            continue
        unchanged = [change.steps for change in changes if _is_as_before(obj, change)]
        if root == changes[0].steps or len(obj.values_under(root)) > len(changes):
            kept += unchanged
        elif len(unchanged) == len(changes):
            # A map that was removed, and to which Git has added nothing, goes whole or not at all.
            kept.append(root)
    return as_before(obj, kept)


def _is_as_before(obj: TrackedObject, change: Change) -> bool:
    """Tell whether the sync only brings back what the field was before the edit."""
    value = obj.new.content.get(change.steps)
    if change.op == "add" and value is ABSENT:
        return True
    if not (change.kept and change.kept.overrides) and obj.newly_applied.declares(change.steps):
        return False
    if value is not ABSENT and digest_of(obj.old.meta.uid, value) == change.digest:
        return True
    # The value before the edit may not have been Git's. Only client-side apply leaves a trace of what Git had.
    before, now = obj.applied.manifest, obj.newly_applied.manifest
    if before and now and obj.applied.diff_reads_last_applied:
        return same(before.get(change.steps), now.get(change.steps))
    return not change.declared and not obj.newly_applied.declares(change.steps)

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
        if obj.old.content.get(root) is ABSENT:
            # A map that was removed goes whole or not at all.
            kept += [root] if _is_all_as_before(obj, root, changes) else []
        else:
            kept += [change.steps for change in changes if _is_as_before(obj, change)]
    return as_before(obj, kept)


def _is_all_as_before(obj: TrackedObject, root: Path, removals: list[Change]) -> bool:
    has_more = root != removals[0].steps and len(obj.values_under(root)) > len(removals)
    return not has_more and all(_is_as_before(obj, change) for change in removals)


def _is_as_before(obj: TrackedObject, change: Change) -> bool:
    """Tell whether the sync only brings back what the field was before the edit."""
    value = obj.new.content.get(change.steps)
    if change.op == "add" and value is ABSENT:
        return True
    if value is not ABSENT and digest_of(obj.old.meta.uid, value) == change.digest:
        return True
    # The value before the edit may not have been Git's. Only client-side apply leaves a trace of what Git had.
    before, now = obj.applied.manifest, obj.newly_applied.manifest
    if before and now and obj.applied.diff_reads_last_applied:
        return same(before.get(change.steps), now.get(change.steps))
    return not change.declared and not obj.newly_applied.declares(change.steps)

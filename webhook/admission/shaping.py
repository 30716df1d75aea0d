"""Shapes Argo CD's write to a marked object, so that it reverts the hand-over and nothing more."""

from typing import Any

from webhook.admission.defence import kept_values
from webhook.argo.ignore import Ignored
from webhook.argo.sync import Method
from webhook.context.defaults import is_default
from webhook.context.write import Write
from webhook.drift.edits import is_untouched
from webhook.drift.live import live_drift
from webhook.drift.machines import is_sync
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT
from webhook.fields.paths import Path, Region, is_keyed
from webhook.fields.sets import SELF
from webhook.handover.amend import Amendments, as_before
from webhook.model.record import Change


def for_sync(write: Write) -> Amendments:
    """Return the values that a sync, or the dry run of a diff, must leave on the object."""
    obj, amendments = write.obj, kept_values(write)
    if write.review.is_after_scale:
        amendments |= as_before(obj, [obj.replicas])
    settled, is_marked = list(amendments), obj.record and obj.record.marked and is_sync(write)
    drift = live_drift(obj.old, obj.record)
    if is_marked:
        handed = [change for change in drift.changes if not change.held and change.needs_removal]
        settled += [change.steps for change in handed]
        amendments |= _left_empty(write, handed) | (_backed_out(write, handed) if obj.was_refused else {})
    is_needless = drift.marked and _is_due_to_marker(write) if is_marked else _is_self_heal(write)
    if is_needless and not write.review.dry_run:
        declared = {change.steps for change in drift.changes if change.declared}
        unseen = _unseen_by_diff(write, settled, is_ours=drift.marked)
        amendments |= {path: value for path, value in unseen.items() if path not in declared}
    return amendments


def _is_self_heal(write: Write) -> bool:
    """Tell whether this is self-heal. From a stale cache, it can sync an object again once the marker is gone."""
    last = write.obj.app.last_sync if write.obj.app else None
    is_healing = bool(last and last.is_partial and not last.is_manual)
    return is_healing and write.actor.role == "argocd" and write.mode != "audit"


def _backed_out(write: Write, handed: list[Change]) -> dict[Path, Any]:
    """Keep what was handed over, since the last attempt without it was refused."""
    obj = write.obj
    touched = [change.steps for change in handed if not is_untouched(obj, change)]
    return as_before(obj, [path for path in touched if not _is_gits(write, path, obj.new.content.get(path))])


def _left_empty(write: Write, handed: list[Change]) -> dict[Path, Any]:
    """Bring back the empty maps and lists that edits had filled. Server-side apply turns them into null or nothing."""
    obj, emptied = write.obj, {}
    is_apply = obj.sync.method is Method.SERVER_SIDE or write.review.dry_run
    for change in handed if is_apply else ():
        depth, value = obj.new.content.descend(change.steps)
        if value is None and depth < len(change.steps):
            emptied[change.steps[:depth]] = type(obj.old.content.get(change.steps[:depth]))()
        elif change.filled and depth == len(change.steps) - 2:
            emptied[change.steps[:-1]] = []
    return emptied


def _is_due_to_marker(write: Write) -> bool:
    """Tell whether this sync would pass over an object that is in sync. A person's sync of all would not."""
    app = write.obj.app
    if app is None:
        return False
    return write.obj.sync.skips_synced or (
        app.is_automated and not (app.last_sync.is_running and app.last_sync.is_manual)
    )


def _unseen_by_diff(write: Write, settled: list[Path], *, is_ours: bool) -> dict[Path, Any]:
    """Keep what the sync would change although no diff shows it, unless the object was due a sync anyway.

    What it does to the `settled` fields, which are handed over or kept, says nothing of that. With `is_ours`, the
    marker has started it.
    """
    obj, reverted = write.obj, Region(settled)
    ignored = Ignored(obj.ignore_rules, obj.old, obj.new, owners=obj.old)
    # Under Replace, Git's value looks like a default if it equals one. Keeping it from every sync would never end.
    may_be_gits = not (is_ours or (obj.app and obj.app.last_sync.may_be_repeat))
    kept = []
    for found in obj.differences:
        if found.reordered or reverted.touches(found.path):
            continue
        # A list item is another manager's only if that manager added it, and not for one field in it.
        unit = (*found.path, SELF) if is_keyed(found.path[-1]) else obj.shape.unit(found.path)
        if ignored.covers(found.path, unit):
            kept.append(found.path)
        elif _is_wanted_by_git(write, found) or (may_be_gits and found.new is not ABSENT):
            return {}
        elif obj.sync.method is Method.REPLACE and (
            found.path == obj.replicas or any(entry.claims(unit) for entry in obj.old.managers if not entry.is_argo)
        ):
            kept.append(found.path)
    return as_before(obj, kept)


def _is_wanted_by_git(write: Write, found: Difference) -> bool:
    obj = write.obj
    was_default = obj.sync.method is Method.REPLACE and is_default(obj, found.path, found.old)
    return (obj.applied.declares(found.path) and not was_default) or _is_gits(write, found.path, found.new)


def _is_gits(write: Write, path: Path, value: Any) -> bool:
    """Tell whether a value that the sync writes comes from Git. Under Replace, Argo CD owns the defaults too."""
    obj = write.obj
    if value is ABSENT or (obj.sync.method is Method.REPLACE and is_default(obj, path, value)):
        return False
    if write.review.dry_run:
        return any(entry.is_argo_apply and entry.claims(obj.shape.unit(path)) for entry in obj.new.managers)
    return obj.newly_applied.declares(path)

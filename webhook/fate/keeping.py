"""Which changes are kept: held, and put back into any sync that would revert them."""

from msgspec.structs import replace

from webhook.argo.sync import Method
from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.drift.live import Drift, Origin
from webhook.fate import marker
from webhook.model import names
from webhook.model.holds import Reason
from webhook.model.record import Change, Keep, digest_of

NEEDS_ROLE = "overriding Git takes the role driftstamp-unlock"
UNKNOWN_IN_GIT = "another manager had set it"


def obstacle(change: Change, obj: TrackedObject) -> str:
    """Return why a change can't be kept through a sync, if it can't."""
    if obj.argo.is_tracking_field(change.steps):
        return "Argo CD needs it"
    if change.reason == Reason.REMADE:
        return "the object was made by hand; edit it again after a sync"
    if not (obj.contradicts_git(change) or obj.applied.overwrites(change.steps)):
        return ""
    if obj.sync.force:
        return "Force=true may make the object again"
    if change.omitted == "sensitive":
        return "its value is sensitive"
    if change.op == "reorder":
        return "it is the order of a list"
    if change.steps[0] != names.METADATA and obj.applied.api_version != obj.new.api_version:
        return "Git uses another API version"
    # While Git is contradicted, self-heal syncs the object again and again.
    is_at_risk = change.declared and obj.settings.sensitive and (obj.app is None or marker.lasting_loss(obj))
    return "each sync may reset its ignored data" if is_at_risk else ""


def refusal(change: Change, write: Write) -> str:
    """Return why this write can't keep a change, if it can't."""
    obj = write.obj
    if obj.contradicts_git(change) and not (write.keep and write.keep.overrides):
        return obstacle(change, obj) or NEEDS_ROLE
    return obstacle(change, obj) or (UNKNOWN_IN_GIT if _hides_gits_value(change, write) else "")


def _hides_gits_value(change: Change, write: Write) -> bool:
    """Tell whether the value before the edit was another manager's. Only last-applied would still show Git's."""
    obj = write.obj
    if change.declared or change.op != "replace" or obj.sync.method is Method.CLIENT_SIDE:
        return False
    is_first = not (obj.record and any(earlier.path == change.path for earlier in obj.record.changes))
    return change.reason == Reason.OWNED_BEFORE or (is_first and bool(obj.other_owners(obj.old, change.steps)))


def with_keeps(write: Write, drift: Drift) -> Drift:
    """Return the drift with the keeps that this write starts, and without those whose time is up."""
    if not (write.keep or any(change.kept for change in drift.changes)):
        return drift
    changes, origins = [], dict(drift.origins)
    is_editing = any(origin is not Origin.SURFACED for origin in origins.values())
    for change in drift.changes:
        is_edited = origins.get(change.path) in (Origin.FIRST_EDIT, Origin.LATER_EDIT)
        # A hotfix may rest on what was added earlier.
        is_added_earlier = is_editing and not (change.kept or write.obj.contradicts_git(change))
        is_wanted = is_edited or is_added_earlier or (write.asks_to_keep and _may_take_over(change, write.asks_to_keep))
        if write.keep and is_wanted and not refusal(change, write):
            change = _kept(change, write)
        elif change.kept and not change.is_kept_at(write.time):
            change = _released(change)
            if change.needs_removal and not change.held and write.mode == "surface":
                origins.setdefault(change.path, Origin.SURFACED)
        elif change.kept and is_edited and write.obj.contradicts_git(change) and write.actor.is_manual:
            # The right to override Git does not pass to whoever edits the field next.
            change = _released(change)
        changes.append(change)
    tools = {change.manager for change in changes if origins.get(change.path) is Origin.SURFACED}
    return replace(drift, changes=changes, origins=origins, tools=(*drift.tools, *tools))


def _may_take_over(change: Change, keep: Keep) -> bool:
    """Tell whether a new keep may replace the change's own. Nobody cuts another's short."""
    earlier = change.kept
    if earlier is None or earlier.user == keep.user:
        return True
    return (
        bool(earlier.until) and (not keep.until or keep.until > earlier.until) and keep.overrides >= earlier.overrides
    )


def _kept(change: Change, write: Write) -> Change:
    # The record may have no room for Git's value, and a sync that brings it must still be recognised.
    is_known = change.op in ("replace", "remove") and not change.omitted
    digest = digest_of(write.obj.old.meta.uid, change.old) if is_known else change.digest
    change = change.but(kept=write.keep, digest=digest)
    return change.held_for(None) if change.reason in (Reason.KEPT, Reason.BREAK_GLASS) else change


def _released(change: Change) -> Change:
    change = change.but(kept=None)
    return change.held_for(None) if change.reason in (Reason.KEPT, Reason.BREAK_GLASS) else change

"""Whether the object gets the marker. It makes the object OutOfSync, and so can cost a sync that was not due."""

from webhook.argo import forecast
from webhook.argo.ignore import Ignored, hides_annotation
from webhook.argo.sync import Method
from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject
from webhook.fate.room import RESERVE
from webhook.fate.situation import Situation
from webhook.fields.diff import Difference
from webhook.fields.paths import Region, fields, spell
from webhook.model import names
from webhook.model.holds import Hold, Reason


def is_marked(situation: Situation) -> bool:
    drift, app = situation.drift, situation.obj.app
    if any(change.kept and situation.obj.contradicts_git(change) for change in drift.changes):
        # It is OutOfSync anyway. With the marker, a commit that adopts the value starts the sync that ends the keep.
        return _unseen(situation) is None
    # Under self-heal the marker starts a sync, which must be of some use.
    is_useless = bool(app and app.self_heal) and len(situation.held) == len(drift.changes)
    return bool(drift) and situation.wants_marker and not is_useless and obstacle(situation) is None


def obstacle(situation: Situation) -> Hold | None:
    """Return why the object must not be marked, if it must not. Without the marker nothing is handed over."""
    if not situation.obstacles:
        situation.obstacles.append(_unmarkable(situation) or lasting_loss(situation.obj) or _needless_harm(situation))
    return situation.obstacles[0]


def _unmarkable(situation: Situation) -> Hold | None:
    return Hold(Reason.UNKNOWN_APP) if situation.obj.app is None else _unseen(situation)


def _unseen(situation: Situation) -> Hold | None:
    obj = situation.obj
    if situation.room < RESERVE:
        return Hold(Reason.NO_ROOM)
    # Client-side diff reads last-applied after it has taken out what is ignored.
    needed = (names.MARKER, names.LAST_APPLIED) if obj.applied.diff_reads_last_applied else (names.MARKER,)
    return Hold(Reason.MARKER_IGNORED) if hides_annotation(obj.ignore_rules, obj.new, needed) else None


def lasting_loss(obj: TrackedObject) -> Hold | None:
    """Find what a sync of the object would destroy. Auto-sync may be turned on later, so no setting excuses it."""
    if obj.sync.force:
        return Hold(Reason.FORCE)
    if not (obj.settings.sensitive and obj.ignore_rules):
        return None
    if obj.sync.respects_ignored and not (obj.new.is_secret and obj.applied.declares(fields("stringData"))):
        return None
    ignored = Ignored(obj.ignore_rules, None, obj.new)
    for found in obj.values_under(()):
        if obj.is_sensitive(found) and ignored.reaches(found.path, obj.shape.unit(found.path), found.new):
            return Hold(Reason.IGNORED_SECRET, spell(found.path))
    return None


def _needless_harm(situation: Situation) -> Hold | None:
    """Find the harm in a sync of the object that only the marker brings about."""
    obj = situation.obj
    assert obj.app
    if not (obj.app.is_automated or obj.sync.skips_synced):
        return None
    if not obj.knows_ignore_rules:
        return Hold(Reason.UNKNOWN_APP)
    if situation.has_exposed_hold:
        return Hold(Reason.ENDANGERS_HELD)
    if obj.sync.method is Method.REPLACE:
        drifted = Region(change.steps for change in situation.drift.changes)
        for found in obj.values_under(()):
            if not drifted.covers(found.path) and _is_lost_by_replacing(obj, found):
                return Hold(Reason.REPLACE, spell(found.path))
    # A marker that is in place has started its sync already.
    effect = None if situation.drift.marked else forecast.side_effect(obj.app, obj.argo, obj.new, situation.write.now)
    return effect and Hold(Reason.WIDER_SYNC, effect.what)


def _is_lost_by_replacing(obj: TrackedObject, found: Difference) -> bool:
    """Tell whether a value that Git lacks matters too much to count on the webhook for keeping it."""
    if not (obj.is_one_way(found.path) or obj.is_sensitive(found)):
        return False
    # The API server carries a Service's addresses over by itself.
    is_carried_over = (
        obj.new.kind == "Service" and found.path[0] != names.METADATA and not obj.shape.is_owned(found.path)
    )
    return not (is_carried_over or obj.applied.declares(found.path) or is_default(obj, found.path, found.new))

"""Whether the object gets the marker, which makes it OutOfSync and so can start a sync."""

from webhook.fate.room import RESERVE
from webhook.fate.situation import Situation
from webhook.model.holds import Hold, Reason


def is_marked(situation: Situation) -> bool:
    drift, app = situation.drift, situation.obj.app
    # Under self-heal the marker starts a sync, which must be of some use.
    is_useless = bool(app and app.self_heal) and len(situation.held) == len(drift.changes)
    return bool(drift) and situation.wants_marker and not is_useless and obstacle(situation) is None


def obstacle(situation: Situation) -> Hold | None:
    """Return why the object must not be marked, if it must not. Without the marker nothing is handed over."""
    obj = situation.obj
    if situation.room < RESERVE:
        return Hold(Reason.NO_ROOM)
    if (obj.app is None or obj.app.self_heal) and situation.has_exposed_hold:
        return Hold(Reason.ENDANGERS_HELD)
    return None

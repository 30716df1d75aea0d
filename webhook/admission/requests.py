"""Changes to the record that somebody asks for: the commands, a scale that has committed, a keep that has ended."""

from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.assess import with_fates
from webhook.context.policy import Policy
from webhook.context.write import LONGEST_REASON, Write
from webhook.drift import findings
from webhook.drift.accepted import acceptor
from webhook.drift.live import Drift, Origin, live_drift
from webhook.fate.decide import decide
from webhook.fields import paths
from webhook.fields.document import same
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.record import Change, Keep
from webhook.model.review import Review, UserInfo
from webhook.model.times import duration, timestamp

_LONGEST_KEEP = 3650 * 86400
_SERVERS_OWN = ("scale", "release")
_ONLY_QUESTIONS = ("explain", "sources")


class Request(Struct, omit_defaults=True, frozen=True):
    action: Literal["surface", "accept", "keep", "cleanup", "scale", "release", "explain", "sources"]
    # None means all that the action applies to.
    paths: list[str] | None = None
    scale: Change | None = None
    reason: str = ""
    # How long to keep, or nothing for no end.
    duration: str = ""
    # Asks only for an answer, in a dry run.
    preview: bool = False
    # Whose edit `explain` is about, if not the caller's.
    user: UserInfo | None = None
    manager: str = ""

    @property
    def why(self) -> str:
        return self.reason.strip()

    def check(self) -> None:
        if len(self.reason) > LONGEST_REASON:
            raise InputError(f"a reason may have {LONGEST_REASON} characters, and this has {len(self.reason)}")
        if self.action == "keep" and not self.why:
            raise InputError("a keep needs a reason")
        if self.duration and not 1 <= duration(self.duration) <= _LONGEST_KEEP:
            raise InputError(f"a keep lasts from 1s to 3650d, not {self.duration}")


class Outcome(NamedTuple):
    drift: Drift
    # The changes that the request was about, as they now stand.
    changes: list[Change]


def is_request(review: Review) -> bool:
    """Tell whether a write brings a request. Only one to keep may come with an edit."""
    request = review.new.annotations.get(names.REQUEST)
    if request is None or request == review.old.annotations.get(names.REQUEST):
        return False
    with suppress(msgspec.DecodeError, RecursionError):
        if msgspec.json.decode(request, type=Request).action == "keep":
            return True
    return same(review.old.content.root, review.new.content.root)


def read_request(review: Review, policy: Policy) -> Request:
    """Return the write's request. Raise InputError if it is broken, or not this user's to make."""
    try:
        request = msgspec.json.decode(review.new.annotations[names.REQUEST], type=Request)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the request can't be read: {error}") from None
    if (request.preview or request.action in _ONLY_QUESTIONS) and not (request.preview and review.dry_run):
        raise InputError(f"{request.action} can be asked about only in a dry run")
    if request.action == "cleanup" or (request.action in _SERVERS_OWN) != (review.user == policy.own_user):
        raise InputError(f"{request.action} can't be requested by {review.user}")
    request.check()
    return request


def refusal(request: Request, write: Write) -> str:
    """Return why the user may not make this request here, if they may not."""
    needs_role = request.action in ("accept", "keep") and request.paths != [] and write.mode == "block"
    if needs_role and not write.review.may_unlock:
        return (
            f"namespace {write.obj.namespace} is in block mode, where {request.action} takes the role driftstamp-unlock"
        )
    if request.action == "keep" and not write.obj.settings.is_stamped:
        return "its kind is listed in `unstamped`, so there is no record to keep anything on"
    return ""


def keeping(request: Request, write: Write) -> Write:
    """Return the write as one whose drift is to be kept."""
    until = timestamp(write.now + duration(request.duration)) if request.duration else ""
    overrides = write.review.may_unlock or write.unlock is not None
    return replace(write, asks_to_keep=Keep(write.review.user, write.time, request.why, until, overrides))


def carry_out(request: Request, write: Write, policy: Policy) -> Outcome:
    drift = live_drift(write.obj.old, write.obj.record)
    if request.action == "cleanup":
        return Outcome(Drift(let_go=[(change, change.manager) for change in drift.changes]), drift.changes)
    if request.action in _SERVERS_OWN:
        return Outcome(decide(write, _with_scale(write, drift, request.scale) if request.scale else drift), [])
    found = findings.find(write.obj, policy)
    recorded = paths.Region(change.steps for change in drift.changes)
    unrecorded = [change for change in found.foreign if not recorded.touches(change.steps)]
    wanted = _region(request.paths)
    chosen = [change for change in drift.changes + unrecorded if wanted.covers(change.steps)]
    if request.action == "accept":
        return Outcome(decide(write, _accepted(request, write, drift, chosen)), chosen)
    tools = {entry.tool for entry in findings.suspects(write.obj.new, policy)} | {change.manager for change in chosen}
    drift = decide(write, replace(_surfaced(drift, chosen), released=found.co_owned, tools=tuple(tools)))
    return Outcome(
        drift, with_fates([change for change in chosen if change.held or change.path in drift.origins], drift)
    )


def _region(spelled: list[str] | None) -> paths.Region:
    try:
        return paths.Region([()] if spelled is None else map(paths.parse, spelled))
    except paths.PathError as error:
        raise InputError(str(error)) from None


def _with_scale(write: Write, drift: Drift, scale: Change) -> Drift:
    """Put a scale in place of what the record says of the replicas. One that ends where it began clears that."""
    if not scale.shows_in(write.obj.new.content):
        return drift
    others = [change for change in drift.changes if change.path != scale.path]
    if same(scale.old, scale.new):
        return replace(drift, changes=others, settled=[] if scale.held else [scale])
    return replace(drift, changes=[*others, scale], origins={scale.path: Origin.LATER_EDIT})


def _surfaced(drift: Drift, chosen: list[Change]) -> Drift:
    """Bring findings onto the record, and lift the holds that lie in the circumstances, for a new decision."""
    changes = {change.path: change for change in drift.changes}
    surfaced = {
        change.path: change.but(kept=None).held_for(None) if change.is_liftable else change.but(kept=None)
        for change in chosen
        if change.is_liftable or change.kept or change.path not in changes
    }
    return replace(drift, changes=list((changes | surfaced).values()), origins=dict.fromkeys(surfaced, Origin.SURFACED))


def _accepted(request: Request, write: Write, drift: Drift, chosen: list[Change]) -> Drift:
    owner, accepted = acceptor(write.review.user, request.why), {change.path for change in chosen}
    return replace(
        drift,
        changes=[change for change in drift.changes if change.path not in accepted],
        dropped=None if request.paths is None else drift.dropped,
        let_go=[(change, owner) for change in chosen],
        tools=tuple({change.manager for change in chosen}),
    )

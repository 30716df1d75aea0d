"""Changes to the record that somebody asks for: `surface`, `accept`, `cleanup`, and a scale that has committed."""

from dataclasses import replace
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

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
from webhook.model.record import Change
from webhook.model.review import Review, UserInfo
from webhook.model.text import clip


class Request(Struct, omit_defaults=True, frozen=True):
    action: Literal["surface", "accept", "cleanup", "scale", "explain"]
    # None means all that the action applies to.
    paths: list[str] | None = None
    scale: Change | None = None
    reason: str = ""
    # Asks only for an answer, in a dry run.
    preview: bool = False
    # Whose edit `explain` is about, if not the caller's.
    user: UserInfo | None = None
    manager: str = ""

    @property
    def why(self) -> str:
        return clip(self.reason.strip(), LONGEST_REASON)


class Outcome(NamedTuple):
    drift: Drift
    # The changes that the request was about, as they now stand.
    changes: list[Change]


def is_request(review: Review) -> bool:
    """Tell whether a write brings a request and changes nothing else."""
    request = review.new.annotations.get(names.REQUEST)
    is_new = request is not None and request != review.old.annotations.get(names.REQUEST)
    return is_new and same(review.old.content.root, review.new.content.root)


def read_request(review: Review, policy: Policy) -> Request:
    """Return the write's request. Raise InputError if it is broken, or not this user's to make."""
    try:
        request = msgspec.json.decode(review.new.annotations[names.REQUEST], type=Request)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the request can't be read: {error}") from None
    if (request.preview or request.action == "explain") and not (request.preview and review.dry_run):
        raise InputError(f"{request.action} can be asked about only in a dry run")
    if request.action == "cleanup" or (request.action == "scale") != (review.user == policy.own_user):
        raise InputError(f"{request.action} can't be requested by {review.user}")
    return request


def refusal(request: Request, write: Write) -> str:
    """Return why the user may not make this request here, if they may not."""
    if request.action != "accept" or request.paths == [] or write.mode != "block" or write.review.may_unlock:
        return ""
    return f"namespace {write.obj.namespace} is in block mode, where accept takes the role driftstamp-unlock"


def carry_out(request: Request, write: Write, policy: Policy) -> Outcome:
    drift = live_drift(write.obj.old, write.obj.record)
    if request.action == "cleanup":
        return Outcome(Drift(kept=[(change, change.manager) for change in drift.changes]), drift.changes)
    if request.action == "scale":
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
        change.path: change.held_for(None) for change in chosen if change.is_liftable or change.path not in changes
    }
    return replace(drift, changes=list((changes | surfaced).values()), origins=dict.fromkeys(surfaced, Origin.SURFACED))


def _accepted(request: Request, write: Write, drift: Drift, chosen: list[Change]) -> Drift:
    owner, accepted = acceptor(write.review.user, request.why), {change.path for change in chosen}
    return replace(
        drift,
        changes=[change for change in drift.changes if change.path not in accepted],
        dropped=None if request.paths is None else drift.dropped,
        kept=[(change, owner) for change in chosen],
        tools=tuple({change.manager for change in chosen}),
    )

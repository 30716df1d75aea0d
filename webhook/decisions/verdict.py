"""The answer to a review, and the work that follows it."""

from dataclasses import dataclass, field

from webhook.decisions.assess import Assessment
from webhook.decisions.patch import Patch
from webhook.model.entry import Action, Entry, Target
from webhook.model.record import Change
from webhook.model.review import Review


@dataclass(slots=True)
class Verdict:
    # One of a few words, for metrics.
    decision: str = "allowed"
    patch: Patch = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    denial: str = ""
    entry: Entry | None = None
    # The record that the committed object must carry if this review was the one that wrote it.
    record: str | None = None
    # A scale, to be judged again on its parent once it has committed.
    scale: Review | None = None


def entry_for(action: Action, review: Review, result: Assessment, time: str, changes: list[Change]) -> Entry:
    return Entry(
        action,
        time,
        review.user,
        Target.of(review.old, review.request.resource.resource),
        identity=result.actor.role,
        manager=review.manager,
        app=result.subject.tracked.app_name if result.subject else "",
        mode=result.mode,
        changes=changes,
        blockable=result.is_blockable,
        shared=result.actor.is_shared,
        reason=result.window.spec.reason if result.window else "",
    )

"""/validate: in block mode, denies what the recorder records as drift."""

from webhook.decisions import messages, switches
from webhook.decisions.assess import assess
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.decisions.verdict import Verdict, entry_for
from webhook.model.review import Review
from webhook.model.times import timestamp


def guard(review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool = False) -> Verdict:
    """A scale must have been turned into an edit of its parent."""
    if switches.is_unlock(review):
        return switches.note_unlock(review, policy, now)
    result = assess(review, policy, facts, now, strict=strict)
    if result.subject is None or not result.is_denied:
        return switches.mode_change(review, policy, now)
    changes = result.drift.fresh
    verdict = Verdict("denied", denial=messages.denial(result.subject, None if result.deletes else changes))
    if not review.dry_run:
        for change in changes:
            change.held = ""
        verdict.entry = entry_for("Denial", review, result, timestamp(now), changes)
        verdict.entry.reason = "scale" if review.is_scale else review.operation.lower()
    return verdict

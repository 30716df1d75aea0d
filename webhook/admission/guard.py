"""/validate: in block mode, denies what the recorder records as drift."""

from webhook.admission import controls, messages
from webhook.admission.assess import assess
from webhook.admission.verdict import Verdict
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import identify
from webhook.model.review import Review


def guard(review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool = False) -> Verdict:
    """Deny the write or let it pass. A scale must have been turned into an edit of its parent."""
    if controls.is_unlock(review):
        return controls.note_unlock(review, policy, now)
    write = identify(review, policy, facts, now, strict=strict)
    if isinstance(write, str) or not (result := assess(write)).is_denied:
        return controls.mode_change(review, policy, now)
    changes = [change.held_for(None) for change in result.edit]
    entry = result.entry("Denial", changes, "scale" if review.is_scale else review.operation.lower())
    return Verdict("denied", denial=messages.denial(write.obj, changes), entry=None if review.dry_run else entry)

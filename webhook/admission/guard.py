"""/validate: in block mode, denies what the recorder records as drift."""

from msgspec.structs import replace

from webhook.admission import controls, messages
from webhook.admission.assess import Assessment, assess
from webhook.admission.verdict import Verdict
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import Write, identify, identify_beside
from webhook.fields.document import ABSENT
from webhook.model.record import Change, digest_of
from webhook.model.review import Review
from webhook.model.shrink import shrink

_LISTED_BYTES = 1500


def guard(review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool = False) -> Verdict:
    """Deny the write or let it pass. A scale must have been turned into an edit of its parent."""
    if controls.is_unlock(review):
        return controls.note_unlock(review, policy, now)
    if controls.is_erasure(review):
        return controls.note_erasure(review, policy, now)
    write: Write | str | None = identify(review, policy, facts, now, strict=strict)
    if isinstance(write, str) and review.operation == "CREATE":
        write = identify_beside(review, policy, facts, now, strict=strict)
    if not isinstance(write, Write) or not (result := assess(write)).is_denied:
        return controls.mode_change(review, policy, now)
    if review.operation == "CREATE":
        # /observe sees each creation too, and writes the entry.
        return Verdict("denied", denial=messages.denial(result))
    return denied(result, messages.denial(result), "scale" if review.is_scale else review.operation.lower())


def denied(result: Assessment, message: str, what: str) -> Verdict:
    """Return a denial, with an entry that holds no values and only the first paths."""
    if result.write.review.dry_run:
        return Verdict("denied", denial=message)
    bare = [Change(change.path, change.op, omitted="denied") for change in result.edit]
    listed = shrink(bare, _LISTED_BYTES)
    entry = replace(result.entry("Denial", listed, what), dropped=len(bare) - len(listed))
    attempt = digest_of([(change.path, None if change.new is ABSENT else change.new) for change in result.edit])
    return Verdict("denied", denial=message, entry=entry, attempt=attempt)

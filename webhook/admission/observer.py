"""/observe: puts creations into the history, and what people do to the untracked objects around an Application.

It runs after all mutation, when a new object has its name and uid.
"""

from msgspec.structs import replace

from webhook.admission import messages
from webhook.admission.assess import Assessment, assess
from webhook.admission.guard import denied
from webhook.admission.verdict import Verdict
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import Write, identify, identify_beside
from webhook.model.record import stored_record
from webhook.model.review import COMMIT_SECONDS, Review
from webhook.model.times import seconds_at


def observe(review: Review, policy: Policy, facts: Facts, now: float) -> Verdict:
    write = _observed_write(review, policy, facts, now)
    if write is None:
        return Verdict()
    result = assess(write)
    if result.is_denied:
        return denied(result, messages.denial(result), "create")
    entry = _as_stamped(result).history()
    summary = result.summary() if result.drift else None
    return Verdict("recorded" if entry else "allowed", entry=entry, summary=summary)


def _observed_write(review: Review, policy: Policy, facts: Facts, now: float) -> Write | None:
    """Return the write, unless it is of no note, or the recorder has seen it."""
    # The recorder is not sent a Pod's resize or its debug container.
    tracked = None if review.request.sub_resource else identify(review, policy, facts, now)
    if isinstance(tracked, Write):
        return tracked if review.operation == "CREATE" else None
    return identify_beside(review, policy, facts, now)


def _as_stamped(result: Assessment) -> Assessment:
    """Return a creation with the time on its record, which is all that leads from there to its entry."""
    record = stored_record(result.write.obj.new) if result.drift else None
    if not (record and record.changes and record.changes[0].time):
        return result
    stamped = seconds_at(record.changes[0].time)
    is_of_this_write = 0 <= result.write.now - stamped < COMMIT_SECONDS
    return replace(result, write=replace(result.write, now=stamped)) if is_of_this_write else result

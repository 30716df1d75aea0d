"""Writes that loosen or tighten driftstamp itself: a namespace's mode, an unlock, a lock, a deleted entry."""

import msgspec

from webhook.admission import messages
from webhook.admission.verdict import Verdict
from webhook.context.policy import Policy
from webhook.context.unlocks import UnlockSpec
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT
from webhook.fields.paths import fields
from webhook.model import names
from webhook.model.entry import Action, Entry, Target
from webhook.model.errors import InputError
from webhook.model.record import Change
from webhook.model.review import Review
from webhook.model.settings import MODES
from webhook.model.times import duration, timestamp

_MODE_PATH = fields("metadata", "labels", names.MODE_LABEL)


def is_unlock(review: Review) -> bool:
    return review.new.kind == "Unlock" and review.new.group == names.GROUP


def is_erasure(review: Review) -> bool:
    return review.operation == "DELETE" and review.old.kind == "ManualEdit" and review.old.group == names.GROUP


def note_erasure(review: Review, policy: Policy, now: float) -> Verdict:
    """Put the deletion of an entry into the history, under the object that the entry was about."""
    erased = msgspec.convert(review.old.content.root["spec"] | {"changes": []}, Entry)
    entry = _entry("Erase", review, policy, now, [], f"{erased.action} by {erased.author} at {erased.time}")
    if entry is None or review.user == policy.own_user:
        return Verdict()
    about = msgspec.structs.replace(
        entry, target=erased.target, app=erased.app, destination=erased.destination,
        destination_cluster=erased.destination_cluster, erased=review.old.meta.name,
    )  # fmt: skip
    return Verdict("recorded", entry=about)


def sign_unlock(review: Review, policy: Policy, now: float) -> Verdict:
    """Write into an unlock who opened it and when it ends, whatever the request says."""
    if review.operation != "CREATE":
        return Verdict()
    longest = policy.settings.block.max_unlock
    try:
        spec = _spec(review)
        if not spec.reason.strip():
            raise InputError("an unlock needs a reason")
        seconds = duration(spec.duration)
        if not 0 < seconds <= duration(longest):
            raise InputError(f"an unlock lasts more than 0s and at most {longest}, not {spec.duration}")
    except InputError as error:
        return Verdict("denied", denial=str(error))
    spec.user, spec.expires = review.user, timestamp(now + seconds)
    return Verdict("updated", [{"op": "add", "path": "/spec", "value": spec}])


def note_unlock(review: Review, policy: Policy, now: float) -> Verdict:
    """Put an unlock or a lock into the history. The server's own deletions only sweep away ended ones."""
    if review.operation == "UPDATE" or review.user == policy.own_user:
        return Verdict()
    spec = _spec(review)
    if review.operation == "DELETE":
        return Verdict("recorded", entry=_entry("Lock", review, policy, now, [], spec.reason))
    changes = [Change.of(Difference(fields("spec"), ABSENT, msgspec.to_builtins(spec)))]
    return Verdict("recorded", entry=_entry("Unlock", review, policy, now, changes, spec.reason))


def mode_change(review: Review, policy: Policy, now: float) -> Verdict:
    if not review.new.is_namespace or review.operation == "DELETE":
        return Verdict()
    old = review.old.labels.get(names.MODE_LABEL, ABSENT) if review.operation == "UPDATE" else ABSENT
    new = review.new.labels.get(names.MODE_LABEL, ABSENT)
    if old == new:
        return Verdict()
    changes = [Change.of(Difference(_MODE_PATH, old, new))]
    entry = _entry("ModeChange", review, policy, now, changes, f"{old or 'default'} to {new or 'default'}")
    is_known = new is ABSENT or new in MODES
    warnings = [] if is_known else [messages.mistyped_mode(review.new.meta.name, new, policy.settings.default_mode)]
    return Verdict("recorded", warnings=warnings, entry=entry)


def _spec(review: Review) -> UnlockSpec:
    try:
        return msgspec.convert(review.new.content.root.get("spec", {}), UnlockSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"spec: {error}") from None


def _entry(
    action: Action, review: Review, policy: Policy, now: float, changes: list[Change], reason: str
) -> Entry | None:
    if review.dry_run:
        return None
    actor = policy.actor(review)
    target = Target.of(review.old, review.request.resource.resource)
    return Entry(
        action, timestamp(now), review.user, target, actor.role, review.manager,
        alias=review.request.user_info.alias, changes=changes, shared=actor.is_shared, reason=reason,
    )  # fmt: skip

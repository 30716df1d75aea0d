"""/mutate: stamps edits and hands them over. It never denies a write to a user's object."""

from contextlib import suppress

from msgspec.structs import replace

from webhook.admission import controls, diff_repair, messages, previews, reapply, requests, scale, shaping
from webhook.admission.assess import Assessment, assess
from webhook.admission.guard import denied
from webhook.admission.verdict import Verdict
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.tracked import track
from webhook.context.write import Write, identify
from webhook.drift.endings import endings
from webhook.handover.amend import amended
from webhook.handover.patch import Patch, erase, set_keys
from webhook.handover.stamp import stamp
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.record import binding_at_creation, encode
from webhook.model.review import Review
from webhook.model.settings import MODES


def record(review: Review, policy: Policy, facts: Facts, now: float) -> Verdict:
    """Answer a review: find who writes to what, assess the write, and stamp the result."""
    if controls.is_unlock(review):
        return controls.sign_unlock(review, policy, now)
    if review.is_scale:
        return _scale(review, policy, facts, now)
    if review.operation == "CREATE":
        return _creation(review, policy, facts, now)
    # The server may change nothing on an Application but the condition, and so not its stamp either.
    if review.operation == "CONNECT" or (review.user == policy.own_user and review.old.is_application):
        return Verdict()
    if review.dry_run and (answer := _preview(review, policy, facts, now)):
        return Verdict("updated", answer)
    write = identify(review, policy, facts, now)
    if isinstance(write, str):
        return Verdict(patch=_without_forgery(review))
    if write.mode == "off":
        return Verdict()
    if review.operation == "DELETE":
        result = assess(write)
        return _with_history(result, "recorded" if result.deletes else "allowed", [], [])
    return _request(write, policy, facts) if requests.is_request(review) else _amended(write, policy, facts)


def _creation(review: Review, policy: Policy, facts: Facts, now: float) -> Verdict:
    """Stamp a tracked object that a person makes. Its entry needs its uid, so /observe writes that."""
    write = identify(review, policy, facts, now)
    if isinstance(write, str) or not (result := assess(write)).creates or not write.obj.settings.is_stamped:
        return Verdict(patch=_without_forgery(review))
    warnings = [] if result.is_denied else [messages.about_creation(write)]
    return Verdict("stamped", stamp(write, result.drift).patch, warnings)


def _amended(write: Write, policy: Policy, facts: Facts) -> Verdict:
    review = write.review
    amendments = reapply.for_apply(write) if write.actor.is_manual else shaping.for_sync(write)
    if not amendments:
        return _judged(write, policy, facts)
    new, patch = amended(write, amendments)
    obj = track(review.old, new, review.request.resource.resource, policy, facts)
    assert not isinstance(obj, str)
    verdict = _judged(replace(write, obj=obj, restored=frozenset(amendments)), policy, facts)
    return replace(verdict, patch=patch + verdict.patch)


def _judged(write: Write, policy: Policy, facts: Facts) -> Verdict:
    is_diff = write.actor.role == "argocd" and write.review.dry_run
    return _diff(write, policy) if is_diff else _stamped(assess(write), facts)


def _stamped(result: Assessment, facts: Facts) -> Verdict:
    write, warnings = result.write, []
    label = facts.mode_labels.get(write.obj.namespace)
    if result.edit and label is not None and label not in MODES:
        warnings.append(messages.mistyped_mode(write.obj.namespace, label, write.mode))
    if not write.obj.settings.is_stamped:
        warnings += [messages.UNSTAMPED] if write.keep and result.edit else []
        return _with_history(result, "allowed", erase(write.obj.new), warnings)
    # A write that is about to be denied still gets a record: the namespace may just have left block mode.
    patch, record, _ = stamp(write, result.drift)
    if write.actor.is_manual and not result.is_denied:
        warnings = messages.about_edit(result) + warnings
    if result.is_blockable or write.asks_to_keep:
        return _with_history(result, "stamped", patch, warnings, record)
    return _with_history(result, "updated" if patch else "allowed", patch, warnings)


def _with_history(
    result: Assessment, decision: str, patch: Patch, warnings: list[str], record: str | None = None
) -> Verdict:
    return Verdict(
        decision,
        patch,
        warnings,
        entry=result.history(),
        record=record,
        endings=result.endings(),
        summary=result.summary(),
    )


def _diff(write: Write, policy: Policy) -> Verdict:
    if write.review.declared_manager != names.ARGO_MANAGER or not policy.settings.argocd.repair_diff:
        return Verdict()
    patch = [] if write.mode == "audit" else diff_repair.repair(write.obj)
    return Verdict("repaired" if patch else "allowed", patch + diff_repair.spare_migration(write.obj.new))


def _scale(review: Review, policy: Policy, facts: Facts, now: float) -> Verdict:
    if review.dry_run or not policy.actor(review).is_manual or review.old.content.root == review.new.content.root:
        return Verdict()
    write = identify(scale.on_parent(review, scale.listed_parent(review, facts), facts), policy, facts, now)
    if isinstance(write, str) or (entry := assess(write).history()) is None:
        return Verdict("recorded", scale=review)
    return Verdict("recorded", warnings=messages.about_scale(write), entry=entry, scale=review)


def _request(write: Write, policy: Policy, facts: Facts) -> Verdict:
    try:
        request = requests.read_request(write.review, policy)
        if refusal := requests.refusal(request, write):
            return denied(Assessment(write), refusal, request.action)
        if request.action == "keep":
            return _amended(requests.keeping(request, write), policy, facts)
        outcome = requests.carry_out(request, write, policy)
    except InputError as error:
        verdict = _amended(write, policy, facts)
        return replace(verdict, warnings=[messages.warning(str(error)), *verdict.warnings])
    patch, record, _ = stamp(write, outcome.drift)
    summary = Assessment(write, outcome.drift).summary()
    if write.review.user == policy.own_user or write.review.dry_run or not (outcome.changes or outcome.drift.released):
        return Verdict("updated", patch, summary=summary)
    entry = Assessment(write).entry("Accept" if request.action == "accept" else "Surface", outcome.changes, request.why)
    return Verdict(
        "updated",
        patch,
        entry=entry,
        record=record,
        endings=endings(write, outcome.drift, request.why),
        summary=summary,
    )


def _preview(review: Review, policy: Policy, facts: Facts, now: float) -> Patch:
    """Return the patch that puts the answer to a command's question in its place, if the write brings one."""
    with suppress(InputError):
        if requests.is_request(review) and (request := requests.read_request(review, policy)).preview:
            answer = encode({"answer": previews.answer(request, review, policy, facts, now)}).decode()
            # The record makes room for it.
            return set_keys("annotations", review.new.meta.annotations, {names.REQUEST: answer, names.RECORD: None})
    return []


def _without_forgery(review: Review) -> Patch:
    """Erase a stamp from an untracked object. A copy of a parent's stays, since its controller would put it back."""
    new, uid = review.new, review.old.meta.uid
    record = new.annotations.get(names.RECORD, "")
    is_forged = names.REQUEST in new.annotations or (uid and uid in record) or f'"{binding_at_creation(new)}"' in record
    return erase(new) if review.operation != "DELETE" and is_forged else []

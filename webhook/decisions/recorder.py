"""/mutate: stamps edits and hands them over. It never denies a write to a user's object."""

from webhook.decisions import diff_repair, messages, requests, scale, switches
from webhook.decisions.assess import Assessment, assess
from webhook.decisions.facts import Facts
from webhook.decisions.patch import Patch, erase, written
from webhook.decisions.policy import Policy
from webhook.decisions.stamp import stamp
from webhook.decisions.subject import Subject
from webhook.decisions.verdict import Verdict, entry_for
from webhook.fields.document import same
from webhook.fields.paths import PathError
from webhook.model import names
from webhook.model.entry import Action, Entry
from webhook.model.errors import InputError
from webhook.model.review import Review
from webhook.model.settings import MODES
from webhook.model.times import timestamp


def record(review: Review, policy: Policy, facts: Facts, now: float) -> Verdict:
    if switches.is_unlock(review):
        return switches.sign_unlock(review, policy, now)
    if review.is_scale:
        return _scale(review, policy, facts, now)
    if review.operation not in ("UPDATE", "DELETE"):
        return Verdict()
    result = assess(review, policy, facts, now)
    subject, time = result.subject, timestamp(now)
    if subject is None:
        return Verdict(patch=_without_forgery(review))
    if result.mode == "off":
        return Verdict()
    if review.operation == "DELETE":
        return Verdict("recorded" if result.deletes else "allowed", entry=history_of(review, result, time))
    if result.actor.role == "argocd" and review.dry_run:
        wanted = policy.settings.argocd.repair_diff and result.mode != "audit"
        patch = diff_repair.repair(subject) if wanted and review.declared_manager == names.ARGO_MANAGER else []
        return Verdict("repaired" if patch else "allowed", patch)
    if _is_request(review):
        return _request(review, result, subject, policy, time)

    verdict = Verdict(entry=history_of(review, result, time))
    if subject.rules.is_stamped:
        _stamp(verdict, review, result, subject, time)
    else:
        verdict.patch = erase(review.new)
    label = facts.mode_labels.get(subject.tracked.namespace)
    if result.edit and label is not None and label not in MODES:
        verdict.warnings.append(switches.mistyped_mode(subject.tracked.namespace, label, result.mode))
    return verdict


def history_of(review: Review, result: Assessment, time: str) -> Entry | None:
    """A write that block mode is about to deny enters the history as the denial."""
    if review.dry_run or result.is_denied:
        return None
    if result.deletes:
        return entry_for("Delete", review, result, time, [])
    if result.edit:
        return entry_for("Scale" if review.is_scale else "Edit", review, result, time, result.edit + result.routine)
    return entry_for("Routine", review, result, time, result.routine) if result.routine else None


def _stamp(verdict: Verdict, review: Review, result: Assessment, subject: Subject, time: str) -> None:
    drift, is_manual, is_denied = result.drift, result.actor.is_manual, result.is_denied
    # A write that is about to be denied still gets a record: the namespace may just have left block mode.
    surfaces = is_manual and result.mode != "audit" and not is_denied
    made_drift = bool(drift.fresh)
    verdict.patch = stamp(
        subject,
        drift,
        time,
        mark=surfaces and made_drift,
        editors=(review.manager,) if is_manual else (),
        by_argo=result.actor.role == "argocd",
        protect=surfaces,
    )
    verdict.decision = "stamped" if made_drift else "updated" if verdict.patch else "allowed"
    if made_drift and not is_denied:
        verdict.warnings = messages.about_edit(subject, drift)
        verdict.record = written(verdict.patch, names.RECORD)
    elif result.edit and not drift:
        verdict.warnings = [messages.warning("this undoes the recorded drift, and no manual change is left.")]
    if is_manual and not is_denied:
        verdict.warnings += messages.about_withdrawn(subject, drift)
    if verdict.entry and drift.changes:
        reasons = {change.path: change.held for change in drift.changes}
        for change in verdict.entry.changes:
            change.held = reasons.get(change.path, change.held)


def _scale(review: Review, policy: Policy, facts: Facts, now: float) -> Verdict:
    actor = policy.identities.classify(review.user, review.groups, review.manager)
    if review.dry_run or not actor.is_manual or review.old.content.root == review.new.content.root:
        return Verdict()
    edit = scale.on_parent(review, scale.listed_parent(review, facts), facts)
    result = assess(edit, policy, facts, now)
    verdict = Verdict("recorded", entry=history_of(edit, result, timestamp(now)), scale=review)
    if verdict.entry:
        reverts = "self-heal will revert it at once" if _self_heals(result) else "the next sync will revert it"
        verdict.warnings = [messages.warning(f"recorded this scale. If Git declares the replicas, {reverts}.")]
    return verdict


def _self_heals(result: Assessment) -> bool:
    return bool(result.subject and result.subject.tracked.app and result.subject.tracked.app.self_heal)


def _is_request(review: Review) -> bool:
    request = review.new.annotations.get(names.REQUEST)
    return (
        request is not None
        and request != review.old.annotations.get(names.REQUEST)
        and same(review.old.content.root, review.new.content.root)
    )


def _request(review: Review, result: Assessment, subject: Subject, policy: Policy, time: str) -> Verdict:
    try:
        request = requests.parse_request(review.new.annotations[names.REQUEST])
        if request.action == "cleanup" or (request.action == "scale") != (review.user == policy.own_user):
            raise InputError(f"{request.action} can't be requested by {review.user}")
        outcome = requests.carry_out(request, subject, review.user, policy, time)
    except (InputError, PathError) as error:
        patch = stamp(subject, result.drift, time, editors=(review.manager,))
        return Verdict("updated", patch, [messages.warning(str(error))])
    verdict = Verdict("updated", outcome.patch)
    if request.action != "scale" and not review.dry_run and (outcome.changes or outcome.released):
        action: Action = "Accept" if request.action == "accept" else "Surface"
        verdict.entry = entry_for(action, review, result, time, outcome.changes)
        verdict.record = written(outcome.patch, names.RECORD)
    return verdict


def _without_forgery(review: Review) -> Patch:
    """A stamp copied from a parent is left alone, since its controller would only put it back."""
    new, uid = review.new, review.old.meta.uid
    if review.operation == "UPDATE" and (
        names.REQUEST in new.annotations or (uid and uid in new.annotations.get(names.RECORD, ""))
    ):
        return erase(new)
    return []

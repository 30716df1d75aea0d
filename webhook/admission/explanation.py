"""What `explain` prints: the judgement of a write, with the rule behind each part."""

from typing import Any

from webhook.admission import messages
from webhook.admission.assess import Assessment, assess
from webhook.context.facts import Facts
from webhook.context.identity import Actor
from webhook.context.policy import Policy
from webhook.context.write import identify, identify_beside
from webhook.fields.document import Document
from webhook.fields.paths import fields
from webhook.model import kinds, names
from webhook.model.holds import Reason
from webhook.model.resource import Resource
from webhook.model.review import Review, UserInfo, imagined_update

Explanation = dict[str, Any]

_ROLES = {
    "argocd": "Argo CD's sync",
    "ui": "a person, through the Argo CD UI",
    "agent": "argocd-agent",
    "person": "a person",
    "shared": "a person behind a shared identity",
    "pipeline": "a pipeline going around Git",
    "controller": "a controller",
}
UNRECORDED = "allowed, and not recorded"
_NEVER_SENT = f"{UNRECORDED}: the API server sends this kind to no webhook. `driftstamp scan` finds the edit"


def sample_edit(resource: Resource, plural: str, user: UserInfo, manager: str) -> Review:
    """Return the review of an edit in which the user adds a label to the object."""
    new = Document(resource.whole())
    new.put(names.LABELS + fields("driftstamp-example"), "")
    return imagined_update(resource, Resource.from_json(new.root), plural, user, manager)


def about_writer(user: str, actor: Actor) -> Explanation:
    return {"user": user, "identity": _ROLES[actor.role], "rule": actor.rule}


def explain(review: Review, policy: Policy, facts: Facts, now: float, *, with_changes: bool = False) -> Explanation:
    write = identify(review, policy, facts, now)
    actor, namespace = policy.actor(review), review.old.meta.namespace
    tracking, result = f"not tracked: {write}", None
    if not isinstance(write, str):
        actor, namespace = write.actor, write.obj.namespace
        tracking, result = f"Application {write.obj.app_name or '(not known)'}", assess(write)
    elif beside := identify_beside(review, policy, facts, now):
        actor, namespace, result = beside.actor, beside.obj.namespace, assess(beside)
    mode = policy.mode(namespace, facts)
    source = f"the label of namespace {namespace}" if facts.mode_labels.get(namespace) == mode else "the default"
    lines: Explanation = about_writer(review.user, actor) | {"tracking": tracking, "mode": f"{mode} ({source})"}
    if result and kinds.skips_webhooks(review.old.group):
        return lines | {"outcome": _NEVER_SENT}
    lines["outcome"] = _outcome(result)
    if result and not result.is_denied and (fresh := result.drift.fresh):
        lines["then"] = list(dict.fromkeys(messages.prospect(result.write, change) for change in fresh))
    if with_changes:
        edit, routine = (result.edit, result.routine) if result else ([], [])
        lines["changes"] = [f"{c.op} {c.path} (held: {c.held})" if c.held else f"{c.op} {c.path}" for c in edit]
        lines["changes"] += [f"{change.op} {change.path} (routine)" for change in routine]
    return lines


def _outcome(result: Assessment | None) -> str:
    if result is None or result.write.mode == "off":
        return UNRECORDED
    if not result.write.actor.is_manual:
        return "allowed as a sync, and kept in the history" if result.write.actor.is_unnamed else UNRECORDED
    if result.is_denied:
        return "denied"
    if result.deletes or ((result.creates or result.noted) and not result.edit):
        return "allowed, and kept in the history"
    if not result.edit:
        return "allowed: it changes nothing, or only routine or ignored fields"
    if not result.write.obj.settings.is_stamped:
        return "allowed, and kept in the history: its kind is not stamped"
    if not result.is_blockable:
        return "allowed: it only undoes drift"
    reason = min((change.held for change in result.drift.fresh), default=Reason.NO_ROOM.sentence)
    return f"recorded and held: {reason}" if reason else "recorded, and handed to Argo CD where that is safe"

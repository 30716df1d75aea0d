"""`explain`: the webhook's own judgement of a write, with the rule behind each part."""

import time
from pathlib import Path
from typing import Any

import msgspec

from webhook.admission import scale
from webhook.admission.assess import Assessment, assess
from webhook.cli import saved_dumps, terminal
from webhook.cli.session import Session
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import identify
from webhook.fields.document import Document
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.holds import Reason
from webhook.model.resource import Resource
from webhook.model.review import Review, UserInfo, imagined_update, parse_review

_ROLES = {
    "argocd": "Argo CD's sync",
    "ui": "a person, through the Argo CD UI",
    "person": "a person",
    "shared": "a person behind a shared identity",
    "pipeline": "a pipeline going around Git",
    "controller": "a controller",
}


async def explain(
    session: Session, target: str | None, groups: tuple[str, ...], manager: str, review: Path | None, offline: bool
) -> int:
    if review and target:
        raise InputError("give KIND/NAME or --review, not both")
    if offline and (target or not (review or session.options.user)):
        raise InputError("--offline needs --review or --user, and takes no KIND/NAME")
    policy = await session.policy(offline=offline)
    if review:
        write = _saved_review(review)
    else:
        user, its_groups = (session.options.user, list(groups)) if session.options.user else await session.whoami()
        if target is None:
            actor = policy.identities.classify(user, its_groups, manager)
            return _print(session, {"user": user, "identity": _ROLES[actor.role], "rule": actor.rule})
        write = await _sample_edit(session, target, user, its_groups, manager)
    facts = Facts() if offline else await session.facts(policy)
    if write.is_scale:
        write = scale.on_parent(write, scale.listed_parent(write, facts), facts)
    return _print(session, _judgement(write, policy, facts, with_changes=review is not None))


def _saved_review(file: Path) -> Review:
    documents = saved_dumps.read_document(file)
    try:
        return parse_review(msgspec.json.encode(documents[0]) if len(documents) == 1 else b"")
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


async def _sample_edit(session: Session, target: str, user: str, groups: list[str], manager: str) -> Review:
    """Return the review of an edit in which the user adds an annotation to the object."""
    kind, namespace, name = await session.locate(target)
    old = await session.fetch(kind, namespace, name)
    new = Document(old.whole())
    new.put((*names.ANNOTATIONS, "f:example"), "")
    return imagined_update(old, Resource.from_json(new.root), kind.plural, UserInfo(user, groups), manager)


def _judgement(review: Review, policy: Policy, facts: Facts, *, with_changes: bool) -> dict[str, Any]:
    write = identify(review, policy, facts, time.time())
    actor, namespace = policy.actor(review), review.old.meta.namespace
    tracking, result = f"not tracked: {write}", None
    if not isinstance(write, str):
        actor, namespace = write.actor, write.obj.namespace
        tracking, result = f"Application {write.obj.app_name}", assess(write)
    mode = policy.mode(namespace, facts)
    source = f"the label of namespace {namespace}" if facts.mode_labels.get(namespace) == mode else "the default"
    lines: dict[str, Any] = {"user": review.user, "identity": _ROLES[actor.role], "rule": actor.rule}
    lines |= {"tracking": tracking, "mode": f"{mode} ({source})", "outcome": _outcome(result)}
    if with_changes and not review.is_scale:
        edit, routine = (result.edit, result.routine) if result else ([], [])
        lines["changes"] = [f"{c.op} {c.path} (held: {c.held})" if c.held else f"{c.op} {c.path}" for c in edit]
        lines["changes"] += [f"{change.op} {change.path} (routine)" for change in routine]
    return lines


def _outcome(result: Assessment | None) -> str:
    if result is None or result.write.mode == "off" or not result.write.actor.is_manual:
        return "allowed, and not recorded"
    if result.is_denied:
        return "denied"
    if result.deletes:
        return "allowed, and kept in the history"
    if not result.edit:
        return "allowed: it changes nothing, or only routine or ignored fields"
    if not result.is_blockable:
        return "allowed: it only undoes drift"
    reason = min((change.held for change in result.drift.fresh), default=Reason.NO_ROOM.sentence)
    return f"recorded and held: {reason}" if reason else "recorded, and handed to Argo CD where that is safe"


def _print(session: Session, lines: dict[str, Any]) -> int:
    if session.options.output != "text":
        terminal.document(lines, session.options.output)
        return 0
    for name, value in lines.items():
        for index, text in enumerate(value if isinstance(value, list) else [value]):
            terminal.line(f"{'' if index else name.capitalize() + ':':10}{text}")
    return 0

"""`explain`: the webhook's own judgement of a write, with the rule behind each part."""

import time
from pathlib import Path
from typing import Any

import msgspec

from webhook.cli import saved, terminal
from webhook.cli.session import Session
from webhook.decisions import scale
from webhook.decisions.assess import Assessment, assess
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.decisions.recorder import record
from webhook.fields.document import Document
from webhook.model import names, review
from webhook.model.errors import InputError
from webhook.model.resource import Resource
from webhook.model.review import Review, parse_review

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
    documents = saved.read_document(file)
    try:
        return parse_review(msgspec.json.encode(documents[0]) if len(documents) == 1 else b"")
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


async def _sample_edit(session: Session, target: str, user: str, groups: list[str], manager: str) -> Review:
    """The user adds an annotation."""
    kind, namespace, name = await session.locate(target)
    old = await session.fetch(kind, namespace, name)
    new = Document(old.whole())
    new.put((*names.ANNOTATIONS, "f:example"), "")
    return Review(
        review.Request(
            "", "UPDATE", review.UserInfo(user, groups), review.ResourceType(resource=kind.plural),
            object=Resource.from_json(new.root).raw, old_object=old.raw, options=review.Options(manager),
        )
    )  # fmt: skip


def _judgement(write: Review, policy: Policy, facts: Facts, *, with_changes: bool) -> dict[str, Any]:
    now = time.time()
    result = assess(write, policy, facts, now)
    subject = result.subject
    lines: dict[str, Any] = {"user": write.user, "identity": _ROLES[result.actor.role], "rule": result.actor.rule}
    lines["tracking"] = f"Application {subject.tracked.app_name}" if subject else f"not tracked: {result.untracked}"
    namespace = subject.tracked.namespace if subject else write.old.meta.namespace
    is_labelled = facts.mode_labels.get(namespace) == result.mode
    lines["mode"] = f"{result.mode} ({f'the label of namespace {namespace}' if is_labelled else 'the default'})"
    lines["outcome"] = _outcome(result)
    if with_changes and not write.is_scale:
        entry = record(write, policy, facts, now).entry
        routine = {change.path for change in result.routine}
        lines["changes"] = [
            f"{change.op} {change.path}"
            + (" (routine)" if change.path in routine else f" (held: {change.held})" * bool(change.held))
            for change in (entry.changes if entry else result.edit + result.routine)
        ]
    return lines


def _outcome(result: Assessment) -> str:
    if result.subject is None or result.mode == "off" or not result.actor.is_manual:
        return "allowed, and not recorded"
    if result.is_denied:
        return "denied"
    if not result.is_blockable:
        return (
            "allowed: it only undoes drift"
            if result.edit
            else "allowed: it changes nothing, or only routine or ignored fields"
        )
    if result.deletes:
        return "allowed, and kept in the history"
    reasons = {change.held for change in result.drift.fresh}
    return (
        "recorded, and handed to Argo CD where that is safe" if "" in reasons else f"recorded and held: {min(reasons)}"
    )


def _print(session: Session, lines: dict[str, Any]) -> int:
    if session.options.output != "text":
        terminal.document(lines, session.options.output)
        return 0
    for name, value in lines.items():
        for index, text in enumerate(value if isinstance(value, list) else [value]):
            terminal.line(f"{'' if index else name.capitalize() + ':':10}{text}")
    return 0

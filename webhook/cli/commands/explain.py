"""`explain`: the webhook's own judgement of a write, with the rule behind each part."""

import time
from pathlib import Path
from typing import Any

import msgspec

from webhook.admission import explanation, scale
from webhook.admission.explanation import Explanation
from webhook.admission.requests import Request
from webhook.cli import saved_dumps, terminal
from webhook.cli.asking import ask
from webhook.cli.session import Session
from webhook.cli.walk import alone
from webhook.cluster.client import ApiError
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.model.errors import InputError
from webhook.model.review import Review, UserInfo, parse_review


async def explain(
    session: Session, target: str | None, groups: tuple[str, ...], manager: str, review: Path | None, offline: bool
) -> int:
    if review and target:
        raise InputError("give KIND/NAME or --review, not both")
    if offline and (target or not (review or session.options.user)):
        raise InputError("--offline needs --review or --user, and takes no KIND/NAME")
    policy = await session.policy(offline=offline)
    if review:
        saved = _saved_review(review)
        with alone(session, saved.new):
            _print(session, await _worked_out(session, policy, saved, offline=offline, is_saved=True))
        return 0
    name, its_groups = (session.options.user, list(groups)) if session.options.user else await session.whoami()
    if target is None:
        if "settings" in session.unknown:
            terminal.note("you may not read the settings, so only the built-in identities count; name an object")
        return _print(session, explanation.about_writer(name, policy.identities.classify(name, its_groups, manager)))
    return _print(session, await _about_object(session, policy, target, UserInfo(name, its_groups), manager))


async def _about_object(session: Session, policy: Policy, target: str, user: UserInfo, manager: str) -> Explanation:
    """Ask the webhook. Where it can't be asked, or --config asks what other settings would do, work it out here."""
    kind, namespace, name = await session.locate(target)
    resource, is_unwatched = await session.fetch(kind, namespace, name), False
    if not session.options.config:
        try:
            request = Request("explain", user=user, manager=manager)
            if answer := await ask(await session.cluster(), kind.path(namespace, name), request, dict[str, Any]):
                return answer
            is_unwatched = True
        except ApiError as error:
            if error.status != 403:
                raise
    edit = explanation.sample_edit(resource, kind.plural, user, manager)
    lines = await _worked_out(session, policy, edit)
    if is_unwatched and not lines["outcome"].startswith(explanation.UNRECORDED):
        lines.pop("then", None)
        lines["outcome"] = f"{explanation.UNRECORDED}: no webhook answers for it. `driftstamp scan` finds the edit"
    return lines


async def _worked_out(
    session: Session, policy: Policy, review: Review, *, offline: bool = False, is_saved: bool = False
) -> Explanation:
    facts = Facts() if offline else await session.facts(policy)
    if review.is_scale:
        review = scale.on_parent(review, scale.listed_parent(review, facts), facts)
    lines = explanation.explain(review, policy, facts, time.time(), with_changes=is_saved)
    lacking = sorted({"settings", "namespaces", "unlocks", "applications", "argocd-cm"}.intersection(session.unknown))
    if lacking:
        doubt = f"can't tell: you may not read {', '.join(lacking)}"
        lines.pop("then", None)
        lines |= {"outcome": doubt} | ({"mode": doubt} if "namespaces" in lacking or "settings" in lacking else {})
    return lines


def _saved_review(file: Path) -> Review:
    documents = saved_dumps.read_document(file)
    try:
        return parse_review(msgspec.json.encode(documents[0]) if len(documents) == 1 else b"")
    except (InputError, TypeError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None


def _print(session: Session, lines: Explanation) -> int:
    if session.options.output != "text":
        terminal.document(lines, session.options.output)
        return 0
    for name, value in lines.items():
        for index, text in enumerate(value if isinstance(value, list) else [value]):
            terminal.line(f"{'' if index else name.capitalize() + ':':10}{text}")
    return 0

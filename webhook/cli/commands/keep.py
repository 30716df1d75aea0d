"""`keep`: makes an object's drift survive syncs, and brings back an edit that a sync was quicker to revert."""

import msgspec

from webhook.admission.previews import Plan
from webhook.admission.requests import Request
from webhook.cli import terminal
from webhook.cli.asking import ask_with
from webhook.cli.commands.live import recorded
from webhook.cli.entries import stored_entries
from webhook.cli.session import Session
from webhook.cli.values import keep_text, print_sides
from webhook.cluster.client import ApiError
from webhook.export.patch import redo
from webhook.fields.document import ABSENT, Document, Json
from webhook.model import names
from webhook.model.ends import End
from webhook.model.entry import Entry
from webhook.model.errors import InputError
from webhook.model.record import encode
from webhook.model.resource import Resource

_TRIES = 5
# What is brought back is a person's edit like any other, so it needs a person's tool as its manager.
_AS_A_TOOL = {"fieldManager": "kubectl-driftstamp"}


async def keep(session: Session, target: str, reason: str, length: str) -> int:
    request = Request("keep", reason=reason, duration=length)
    request.check()
    kind, namespace, name = await session.locate(target)
    cluster, path, has_asked = await session.cluster(), kind.path(namespace, name), False
    shown: Entry | None = None
    # Self-heal may be at work on the object, so each try reads it and the history again.
    for _ in range(_TRIES):
        live = await session.fetch(kind, namespace, name)
        lost = await _reverted_edit(session, target, live)
        body = _brought_back(live, lost)
        try:
            plan = await ask_with(cluster, path, body, request, Plan, _AS_A_TOOL)
            plan = _checked(plan, target, lost)
            if lost and lost != shown:
                shown, has_asked = lost, False
                _print_lost(lost)
            if session.options.dry_run:
                return _report(session, plan, "Would keep")
            if lost and not (has_asked or session.options.yes or terminal.confirm("Bring it back?")):
                return 0
            has_asked = True
            body["metadata"].setdefault("annotations", {})[names.REQUEST] = encode(request).decode()
            stored = Resource.parse(await cluster.request("PUT", path, body, params=_AS_A_TOOL))
        except ApiError as error:
            if error.status != 409:
                raise
            continue
        if names.REQUEST in stored.annotations:
            raise InputError("the webhook did not answer, so nothing is kept; run the command again")
        return _report(session, plan, "Kept")
    raise InputError(f"{target} keeps changing; run the command again")


async def _reverted_edit(session: Session, target: str, live: Resource) -> Entry | None:
    """Return what a sync has reverted of the caller's last edit, unless there is newer drift."""
    user, item = (await session.whoami())[0], recorded(live)
    entries = await stored_entries(session, target)
    own = [stored for stored in entries if stored.entry.user == user and stored.entry.action in ("Edit", "Scale")]
    if not own or (item and any(change.time > own[-1].entry.time for change in item.changes)):
        return None
    changes = [
        change
        for change, end in zip(own[-1].entry.changes, own[-1].ends(), strict=True)
        if (end.how == "reverted" if isinstance(end, End) else end == "live" and not change.shows_in(live.content))
    ]
    return msgspec.structs.replace(own[-1].entry, changes=changes) if changes else None


def _brought_back(live: Resource, lost: Entry | None) -> Json:
    body = Document(live.whole())
    for change in lost.changes if lost else ():
        if change.op != "remove" and change.new is ABSENT:
            raise InputError(f"a sync reverted {change.path}, and the history doesn't have its value")
        redo(body, change)
    return body.root


def _checked(plan: Plan | None, target: str, lost: Entry | None) -> Plan:
    if plan is None:
        raise InputError(f"no webhook answers for {target}, so nothing can be kept")
    if plan.untracked:
        raise InputError(f"Argo CD does not track {target}: {plan.untracked}")
    if plan.refusal:
        raise InputError(plan.refusal)
    if not plan.changes:
        raise InputError(f"{target} has no drift, and no sync has reverted an edit of yours")
    # Bringing back what the next sync reverts again would only cost two rollouts.
    back = {change.path for change in lost.changes} if lost else set()
    refused = [f"{plan.changes[index].path} ({why})" for index, why in plan.prospects.items()]
    if len(refused) == len(plan.changes) or any(plan.changes[index].path in back for index in plan.prospects):
        raise InputError(f"can't keep {', '.join(refused)}")
    return plan


def _print_lost(lost: Entry) -> None:
    terminal.line(f"A sync has reverted your edit of {lost.time}:", bold=True)
    for change in lost.changes:
        terminal.line(f"{change.verb} {change.path}", "cyan")
        print_sides(change)


def _report(session: Session, plan: Plan, verb: str) -> int:
    kept = [change for index, change in enumerate(plan.changes) if index not in plan.prospects]
    for change in kept:
        terminal.line(f"{verb} {change.path}")
    session.problems += [f"can't keep {plan.changes[index].path} ({why})" for index, why in plan.prospects.items()]
    for told in dict.fromkeys(keep_text(change.kept) for change in kept if change.kept):
        terminal.line(f"It is {told}. Git's next change to a field wins.")
    if any(change.declared for change in kept):
        terminal.line(f"Argo CD shows {plan.app} as OutOfSync until Git has it: see `driftstamp export --into`.")
    return 0

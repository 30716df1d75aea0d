"""`export`: an edit as a patch for kustomize or `kubectl patch`."""

from webhook.cli import terminal
from webhook.cli.commands.live import recorded
from webhook.cli.entries import stored_entries
from webhook.cli.git_patch import git_patch
from webhook.cli.session import Session
from webhook.cluster.client import ApiError
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import Change
from webhook.model.resource import Resource


async def export(session: Session, target: str, entry: str | None) -> int:
    kind, namespace, name = await session.locate(target)
    live: Resource | None = None
    try:
        live = await session.fetch(kind, namespace, name)
    except ApiError as error:
        if error.status != 404:
            raise
    item = recorded(live) if live and not (entry or session.options.since) else None
    if live and item:
        changes, dropped, about = [_with_value(change, live) for change in item.changes], item.dropped, item.target
    else:
        changes, dropped, about = await _from_history(session, target, entry)
    if dropped:
        session.problems.append(f"left out {dropped} changes that had no room; try --since to read the history")
    patch, left_out = git_patch(about, changes, live)
    session.problems += left_out
    terminal.document(patch, session.options.output)
    return 0


def _with_value(change: Change, live: Resource) -> Change:
    """Read a value that was too large for the record from the object."""
    is_left_out = change.omitted in ("size", "removed") and change.sets_value
    return change.but(new=live.content.get(change.steps), omitted="") if is_left_out else change


async def _from_history(session: Session, target: str, wanted: str | None) -> tuple[list[Change], int, Target]:
    entries = [
        entry
        for name, entry, _ in await stored_entries(session, target)
        if (name == wanted if wanted else entry.action in ("Edit", "Scale"))
    ]
    if not entries:
        raise InputError(
            f"{target} has no history entry {wanted}" if wanted else f"{target} has no edit on record or in the history"
        )
    entries = entries if session.options.since else entries[-1:]
    for entry in entries:
        terminal.note(f"from the history: {entry.user} at {entry.time}")
    changes = [change for entry in entries for change in entry.changes]
    return changes, sum(entry.dropped for entry in entries), entries[-1].target

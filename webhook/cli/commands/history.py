"""`history`: stored entries, or the same from the archive or an audit log."""

import itertools
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from msgspec import to_builtins

from webhook.admission.messages import listing
from webhook.cli import terminal
from webhook.cli.archived import archived_entries
from webhook.cli.audit_log import read_audit_log
from webhook.cli.entries import Stored, action_text, end_text, stored_entries, user_text
from webhook.cli.filters import Filters, is_kind_among
from webhook.cli.session import Session
from webhook.cli.values import keep_text, print_sides, value_text
from webhook.model.ends import End
from webhook.model.errors import InputError
from webhook.model.text import clip

_HEADINGS = ["TIME", "ACTION", "USER", "NAMESPACE", "OBJECT", "END", "WHAT"]
_WIDE_HEADINGS = ["OLD", "NEW", "APP", "MANAGER", "BLOCKABLE", "REASON", "ENDED", "ENDED BY", "REVISION", "ENTRY"]
_CSV_HEADINGS = (
    "time", "cluster", "action", "outcome", "count", "user", "person", "manager", "app", "namespace", "kind", "name",
    "reason", "entry", "change", "path", "old", "new", "end", "endTime", "endUser", "endRevision", "endReason",
)  # fmt: skip
_LONGEST_CELL = 32_000  # a spreadsheet's, with room for escapes


def _logged_entries(session: Session, file: Path, target: str | None) -> list[Stored]:
    options, filters = session.options, Filters(session.options)
    if options.selector:
        raise InputError("--selector needs a cluster; an audit log has no labels")
    kind, _, name = (target or "").partition("/")
    entries = [
        stored
        for audit_id, entry in read_audit_log(file, session.problems.append)
        if (stored := Stored(audit_id, entry)).is_wanted(filters, options.namespace or "")
        and is_kind_among(entry.target.kind, kind or options.kind)
        and name in ("", entry.target.name)
    ]
    return sorted(entries, key=lambda stored: stored.entry.time)


def _what(stored: Stored) -> str:
    entry = stored.entry
    if entry.action in ("Unlock", "Lock", "ModeChange", "Erase") or not entry.changes:
        return entry.reason
    verb = f"{entry.changes[0].verb} " if entry.action in ("Edit", "Scale", "Change", "Sync", "Routine") else ""
    kept = next((f" ({keep_text(change.kept)})" for change in entry.changes if change.kept), "")
    return verb + listing(entry.changes) + kept


def _row(stored: Stored, *, is_wide: bool, is_fleet: bool) -> list[str]:
    name, entry, status = stored
    row = [entry.time, action_text(stored), user_text(entry), entry.target.namespace, str(entry.target), status.end]
    row.append(_what(stored))
    if is_wide:
        first = entry.changes[0] if entry.changes else None
        row += [value_text(first, value, 40) for value in (first.old, first.new)] if first else ["", ""]
        row += [entry.app, entry.manager, "yes" if entry.blockable else "no", clip(entry.reason, 60)]
        last = status.ends[-1] if status.ends and status.end != "live" else None
        row += [last.time, last.user, last.revision[:10], name] if last else ["", "", "", name]
    return [entry.cluster, *row] if is_fleet else row


def _csv_rows(stored: Stored) -> Iterator[list[str]]:
    """Yield a row for each change, or one for an entry that lists none."""
    name, entry, status = stored
    row = [
        entry.time,
        entry.cluster,
        entry.action,
        entry.outcome,
        str(status.count),
        entry.user,
        entry.person or entry.alias,
    ]
    row += [entry.manager, entry.app, entry.target.namespace, entry.target.kind, entry.target.name, entry.reason, name]
    for change, end in zip(entry.changes, stored.ends(), strict=True):
        values = [value_text(change, value, _LONGEST_CELL) for value in (change.old, change.new)]
        ending = [end.how, end.time, end.user, end.revision, end.reason] if isinstance(end, End) else [end, *[""] * 4]
        yield [*row, change.verb, change.path, *values, *ending]
    if entry.dropped or not entry.changes:
        rest = f"({entry.dropped} more, not listed)" if entry.dropped else ""
        yield [*row, "", rest, *[""] * 7]


def _print_diff(stored: Stored, *, is_fleet: bool) -> None:
    entry = stored.entry
    why = f": {entry.reason}" if entry.reason else ""
    place = f"{entry.target.place} on {entry.cluster}" if is_fleet else entry.target.place
    terminal.line(f"{entry.time} {action_text(stored)} of {place} by {user_text(entry)}{why}", bold=True)
    for change, end in zip(entry.changes, stored.ends(), strict=True):
        terminal.line(f"{change.verb} {change.path}" + (f"; {end_text(end)}" if end else ""), "cyan")
        if change.kept:
            terminal.line(f"  {keep_text(change.kept)}", "yellow")
        print_sides(change)
    terminal.line(f"And {entry.dropped} more, which are not listed." if entry.dropped else "")


async def _batches(session: Session, target: str | None, audit_log: Path | None) -> AsyncIterator[list[Stored]]:
    """Yield the entries from whichever source the flags name. No batch is empty."""
    if session.options.archive is not None:
        if audit_log:
            raise InputError("--archive and --audit-log name two sources; pass one")
        async for batch in archived_entries(session.options, session.problems.append, target):
            yield batch
    elif entries := _logged_entries(session, audit_log, target) if audit_log else await stored_entries(session, target):
        yield entries


async def _print_listing(session: Session, batches: AsyncIterator[list[Stored]]) -> None:
    document = terminal.Listing(session.options.output)
    async for batch in batches:
        document.add([{"name": name} | to_builtins(entry) | to_builtins(status) for name, entry, status in batch])
    document.close(unchecked=sorted(session.problems + session.skipped))


async def _print_spreadsheet(batches: AsyncIterator[list[Stored]]) -> None:
    # A query that fails prints nothing, not even these.
    headings = [_CSV_HEADINGS]
    async for batch in batches:
        terminal.spreadsheet(itertools.chain(headings, *map(_csv_rows, batch)))
        headings = []
    terminal.spreadsheet(headings)


async def _print_for_people(session: Session, batches: AsyncIterator[list[Stored]]) -> bool:
    """Print a table or diffs, and return whether there was anything."""
    output, is_fleet, has_any = session.options.output, session.options.archive is not None, False
    table = terminal.Table((["CLUSTER"] if is_fleet else []) + _HEADINGS + (_WIDE_HEADINGS if output == "wide" else []))
    async for batch in batches:
        has_any = True
        if output == "diff":
            for stored in batch:
                _print_diff(stored, is_fleet=is_fleet)
        else:
            table.add(_row(stored, is_wide=output == "wide", is_fleet=is_fleet) for stored in batch)
    return has_any


async def history(session: Session, target: str | None, audit_log: Path | None) -> int:
    batches = _batches(session, target, audit_log)
    if session.options.output in ("json", "yaml"):
        await _print_listing(session, batches)
    elif session.options.output == "csv":
        await _print_spreadsheet(batches)
    elif not await _print_for_people(session, batches):
        namespace = "" if audit_log or session.options.archive is not None else await session.namespace()
        terminal.note(
            f"no entries match in {namespace} (-A reads every namespace)" if namespace else "no entries match"
        )
    return 0

"""`history`: stored entries, or the same from an audit log."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from webhook.admission.messages import listing
from webhook.cli import saved_dumps, terminal
from webhook.cli.audit_log import read_audit_log
from webhook.cli.entries import Stored, action_text, end_text, stored_entries, user_text
from webhook.cli.filters import Filters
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
        and saved_dumps.is_kind_among(entry.target.kind, kind or options.kind)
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


def _row(stored: Stored, *, is_wide: bool) -> list[str]:
    name, entry, status = stored
    row = [entry.time, action_text(stored), user_text(entry), entry.target.namespace, str(entry.target), status.end]
    row.append(_what(stored))
    if is_wide:
        first = entry.changes[0] if entry.changes else None
        row += [value_text(first, value, 40) for value in (first.old, first.new)] if first else ["", ""]
        row += [entry.app, entry.manager, "yes" if entry.blockable else "no", clip(entry.reason, 60)]
        last = status.ends[-1] if status.ends and status.end != "live" else None
        row += [last.time, last.user, last.revision[:10], name] if last else ["", "", "", name]
    return row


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


def _print_diff(stored: Stored) -> None:
    entry = stored.entry
    why = f": {entry.reason}" if entry.reason else ""
    terminal.line(f"{entry.time} {action_text(stored)} of {entry.target.place} by {user_text(entry)}{why}", bold=True)
    for change, end in zip(entry.changes, stored.ends(), strict=True):
        terminal.line(f"{change.verb} {change.path}" + (f"; {end_text(end)}" if end else ""), "cyan")
        if change.kept:
            terminal.line(f"  {keep_text(change.kept)}", "yellow")
        print_sides(change)
    terminal.line(f"And {entry.dropped} more, which are not listed." if entry.dropped else "")


async def history(session: Session, target: str | None, audit_log: Path | None) -> int:
    entries = _logged_entries(session, audit_log, target) if audit_log else await stored_entries(session, target)
    output = session.options.output
    if output in ("json", "yaml"):
        items = [
            {"name": name} | msgspec.to_builtins(entry) | msgspec.to_builtins(status) for name, entry, status in entries
        ]
        terminal.document({"items": items, "unchecked": sorted(session.problems + session.skipped)}, output)
    elif output == "csv":
        terminal.spreadsheet(_CSV_HEADINGS, (row for stored in entries for row in _csv_rows(stored)))
    elif not entries:
        namespace = "" if audit_log else await session.namespace()
        terminal.note(
            f"no entries match in {namespace} (-A reads every namespace)" if namespace else "no entries match"
        )
    elif output == "diff":
        for stored in entries:
            _print_diff(stored)
    else:
        is_wide = output == "wide"
        terminal.table(
            _HEADINGS + (_WIDE_HEADINGS if is_wide else []), (_row(stored, is_wide=is_wide) for stored in entries)
        )
    return 0

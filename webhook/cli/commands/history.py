"""`history`: ManualEdits, or the same from an audit log."""

from pathlib import Path

import msgspec

from webhook.admission.messages import listing
from webhook.cli import saved_dumps, terminal
from webhook.cli.audit_log import read_audit_log
from webhook.cli.drifted import value_text
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.walk import chosen_kinds
from webhook.cluster.client import ApiError
from webhook.history import manual_edits
from webhook.model.entry import Entry
from webhook.model.errors import InputError
from webhook.model.text import clip

Named = tuple[str, Entry]


def _is_wanted(entry: Entry, filters: Filters, namespace: str) -> bool:
    return (
        namespace in ("", entry.target.home)
        and filters.takes_app(entry.app)
        and filters.takes(entry.time, entry.user, entry.person)
    )


async def stored_entries(session: Session, target: str | None = None) -> list[Named]:
    """Return the entries that the options ask for, oldest first."""
    options, filters = session.options, Filters(session.options)
    namespace, name = await session.namespace(), ""
    kinds = await chosen_kinds(session) if options.kind else []
    selectors = [options.selector] if options.selector else []
    if target:
        kind, namespace, name = await session.locate(target)
        kinds = [kind]
        selectors.append(f"driftstamp.dev/name={manual_edits.label_value(name)}")
    if namespace:
        selectors.append(f"driftstamp.dev/namespace={namespace}")
    wanted_kinds = {(kind.group, kind.kind) for kind in kinds}
    cluster, decode, found = await session.cluster(), msgspec.json.Decoder(manual_edits.ManualEdit).decode, []
    items = cluster.items(manual_edits.collection(options.install_namespace), {"labelSelector": ",".join(selectors)})
    try:
        with terminal.progress("entries") as count:
            async for raw in items:
                count(1)
                edit = decode(raw)
                entry, about = edit.spec, edit.spec.target
                is_chosen = name in ("", about.name) and (not kinds or (about.group, about.kind) in wanted_kinds)
                if is_chosen and _is_wanted(entry, filters, namespace):
                    # Within a second, the versions that were written against give the order.
                    order = (entry.time, int(about.resource_version or edit.metadata.resourceVersion))
                    found.append((order, edit.metadata.name, entry))
    except ApiError as error:
        if error.status == 404:
            raise InputError("this cluster has no history, since driftstamp is not installed") from None
        raise
    return [(name, entry) for _, name, entry in sorted(found, key=lambda item: item[0])]


def _logged_entries(session: Session, file: Path, target: str | None) -> list[Named]:
    options, filters = session.options, Filters(session.options)
    if options.selector:
        raise InputError("--selector needs a cluster; an audit log has no labels")
    kind, _, name = (target or "").partition("/")
    entries = [
        (audit_id, entry)
        for audit_id, entry in read_audit_log(file, session.problems.append)
        if _is_wanted(entry, filters, options.namespace or "")
        and saved_dumps.is_kind_among(entry.target.kind, kind or options.kind)
        and name in ("", entry.target.name)
    ]
    return sorted(entries, key=lambda named: named[1].time)


def action_text(entry: Entry) -> str:
    return f"{entry.action} (unconfirmed)" if entry.is_doubtful else entry.action


def user_text(entry: Entry) -> str:
    return f"{entry.person} (Argo CD UI)" if entry.person else entry.user


def _row(name: str, entry: Entry, *, is_wide: bool) -> list[str]:
    what = entry.reason if entry.action in ("Unlock", "Lock", "ModeChange") else listing(entry.changes)
    row = [entry.time, action_text(entry), user_text(entry), entry.target.namespace, str(entry.target), what]
    if is_wide:
        first = entry.changes[0] if entry.changes else None
        values = [value_text(first, value, 40) for value in (first.old, first.new)] if first else ["", ""]
        row += [*values, entry.app, entry.manager, "yes" if entry.blockable else "no", clip(entry.reason, 60), name]
    return row


async def history(session: Session, target: str | None, audit_log: Path | None) -> int:
    entries = _logged_entries(session, audit_log, target) if audit_log else await stored_entries(session, target)
    output = session.options.output
    if output in ("json", "yaml"):
        terminal.document({"items": [{"name": name, **msgspec.to_builtins(entry)} for name, entry in entries]}, output)
    elif entries:
        headings = ["TIME", "ACTION", "USER", "NAMESPACE", "OBJECT", "WHAT"]
        headings += ["OLD", "NEW", "APP", "MANAGER", "BLOCKABLE", "REASON", "ENTRY"] if output == "wide" else []
        terminal.table(headings, (_row(name, entry, is_wide=output == "wide") for name, entry in entries))
    else:
        namespace = "" if audit_log else await session.namespace()
        terminal.note(
            f"no entries match in {namespace} (-A reads every namespace)" if namespace else "no entries match"
        )
    return 0

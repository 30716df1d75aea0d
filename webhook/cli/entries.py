"""Reading the history: all of it for an auditor, and for a team the copies in its namespace."""

from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec

from webhook.cli import terminal
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.walk import chosen_kinds
from webhook.cluster.client import ApiError
from webhook.history import gaps
from webhook.history.manual_edits import COPY, ORIGINAL, PREFIX, ManualEdit, Shelf, label_value
from webhook.model.ends import End, Status
from webhook.model.entry import Entry, version_number
from webhook.model.errors import InputError
from webhook.model.limits import parse_deep
from webhook.model.resource import Resource

_decode = msgspec.json.Decoder(ManualEdit).decode


class Stored(NamedTuple):
    name: str
    entry: Entry
    status: Status = Status()

    def ends(self) -> list[End | str]:
        """Return for each change its end, or `live`, or nothing if it was no drift."""
        ended, otherwise = self.status.ends_by_change(), "live" if self.status.end else ""
        return [
            ended.get(index, otherwise) if change.is_drift else "" for index, change in enumerate(self.entry.changes)
        ]

    def is_wanted(self, filters: Filters, namespace: str) -> bool:
        entry = self.entry
        return (
            namespace in ("", entry.target.home, entry.destination)
            and filters.takes_cluster(entry.cluster)
            and any(map(filters.takes_app, entry.apps))
            and filters.takes(entry.time, entry.user, entry.person, entry.alias, last=self.status.last_time)
        )


def action_text(stored: Stored) -> str:
    doubt = " (unconfirmed)" if stored.entry.is_doubtful else ""
    return stored.entry.action + doubt + (f" x{stored.status.count}" if stored.status.count > 1 else "")


def user_text(entry: Entry) -> str:
    return f"{entry.person} (Argo CD UI)" if entry.person else entry.who


def end_text(end: End | str) -> str:
    if isinstance(end, str):
        return end
    parts = (
        end.time and f"at {end.time}",
        end.user and f"by {end.user}",
        end.revision and f"(revision {end.revision})",
    )
    reason = f": {end.reason}" if end.reason else ""
    doubt = " [inferred]" if end.inferred else " [unconfirmed]" if end.unconfirmed else ""
    return " ".join(filter(None, (end.how, *parts))) + reason + doubt


async def stored_entries(session: Session, target: str | None = None) -> list[Stored]:
    """Return the entries that the options ask for, oldest first, and say so if some may have been dropped."""
    options, namespace, name = session.options, await session.namespace(), ""
    kinds = await chosen_kinds(session) if options.kind else []
    selectors = [options.selector] if options.selector else []
    if target:
        kind, namespace, name = await session.locate(target)
        kinds, namespace = [kind], name if kind.kind == "Namespace" else namespace
        selectors.append(f"{PREFIX}name={label_value(name)}")
    # An Application's own entries are also found under the namespace that it deploys to.
    places = [[f"{PREFIX}{label}={namespace}"] for label in ("namespace", "destination")] if namespace else [[]]
    wanted_kinds, filters = {(kind.group, kind.kind) for kind in kinds}, Filters(options)

    async def listed(shelf: Shelf) -> AsyncIterator[msgspec.Raw]:
        for place in places if shelf.kind == ORIGINAL else places[:1]:
            selector = ",".join(selectors + place)
            # The API server's cache selects at once, where etcd would be read whole. It answers in a single page.
            params = (
                {"labelSelector": selector, "resourceVersion": "0"} if target or place else {"labelSelector": selector}
            )
            async for raw in (await session.cluster()).items(shelf.path(), params):
                yield raw

    async def read(shelf: Shelf) -> list[Stored]:
        found = {}
        with terminal.progress("entries") as count:
            async for raw in listed(shelf):
                count(1)
                try:
                    edit = parse_deep(_decode, raw)
                except msgspec.ValidationError as error:
                    session.problems.append(f"the entry {Resource.parse(raw).meta.name} can't be read: {error}")
                    continue
                stored, about = Stored(edit.metadata.name, edit.spec.within_depth(), edit.status), edit.spec.target
                is_chosen = name in ("", about.name) and (not kinds or (about.group, about.kind) in wanted_kinds)
                if is_chosen and stored.is_wanted(filters, namespace):
                    # Where there is no microsecond, the versions that were written against give the order.
                    order = version_number(about.resource_version or edit.metadata.resourceVersion)
                    found[stored.name] = (stored.entry.time, stored.entry.microsecond, order), stored
        await _note_gap(session, shelf, namespace, filters.since)
        return [stored for _, stored in sorted(found.values(), key=lambda item: item[0])]

    for shelf in (Shelf(ORIGINAL, options.install_namespace), Shelf(COPY, namespace)):
        try:
            return await read(shelf)
        except ApiError as error:
            if error.status == 404:
                raise InputError("this cluster has no history, since driftstamp is not installed") from None
            if error.status != 403:
                raise
    needed = f"`view` in {namespace}" if namespace else "`view` in a namespace that you name with -n"
    raise InputError(f"you may not read this history: it takes the role driftstamp-history, or {needed}")


async def _note_gap(session: Session, shelf: Shelf, namespace: str, since: str) -> None:
    try:
        listed = [
            msgspec.json.decode(raw, type=gaps.Gap)
            async for raw in (await session.cluster()).items(gaps.path(shelf.namespace))
        ]
    except ApiError as error:
        session.skipped.append(f"can't tell whether older entries were dropped: {error}")
        return
    about = (gaps.EVERYWHERE, gaps.name_for(namespace))
    until = max((gap.spec.until for gap in listed if not namespace or gap.metadata.name in about), default="")
    if until and until >= since:
        whose = (
            "this namespace's copy of the history; an auditor may have them" if shelf.kind == COPY else "the history"
        )
        session.skipped.append(f"entries from {until} or earlier may be missing: some were dropped from {whose}")
    if shelf.kind == COPY and not namespace:
        session.skipped.append("these are the namespaces' copies of the history, which lack cluster-scoped objects")

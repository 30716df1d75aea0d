"""`report`: live drift and history as one page that needs no network."""

import base64
import hashlib
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import aclosing
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import click
import jinja2
from markupsafe import Markup

from webhook.cli import terminal
from webhook.cli.archived import archived_entries
from webhook.cli.commands.live import all_recorded
from webhook.cli.drifted import Drifted, age_of
from webhook.cli.entries import Stored, action_text, end_text, stored_entries, user_text
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.values import keep_text, sides
from webhook.model.errors import InputError
from webhook.model.text import printable
from webhook.model.times import seconds_at, timestamp

_HOUR, _DAY = 3600, 86400
_AGES = {"under an hour": _HOUR, "under a day": _DAY, "under a week": 7 * _DAY, "older": float("inf")}
_FILTERS = ("app", "user", "kind", "end", "cluster")
_MOST_BARS = 8
_MOST_COLUMNS = 60
_MOST_ARCHIVED = 50_000


class OfCluster(NamedTuple):
    name: str
    entries: int
    live: int
    users: int
    latest: str


async def report(session: Session, file: Path) -> int:
    is_archive = session.options.archive is not None
    items, entries, scope = await (_from_archive(session) if is_archive else _from_cluster(session))
    page = render(items, entries, scope, session.problems + session.skipped, time.time())
    with click.open_file(str(file), "w", encoding="utf-8", atomic=str(file) != "-") as stream:
        stream.write(page)
    drifted = "" if items is None else f"{len(items)} drifted objects, "
    terminal.note(f"wrote {file}: {drifted}{len(entries)} history entries")
    return 0


async def _from_cluster(session: Session) -> tuple[list[Drifted] | None, list[Stored], str]:
    items = await all_recorded(session)
    try:
        entries = await stored_entries(session)
    except InputError as error:
        entries = []
        session.problems.append(f"not checked: the history: {error}")
    # A team may not read the settings, but its entries have the name too.
    cluster = (await session.policy()).settings.cluster_name or (entries[-1].entry.cluster if entries else "")
    items = items if Filters(session.options).takes_cluster(cluster) else []
    return items, entries, _scope(await session.namespace(), cluster)


async def _from_archive(session: Session) -> tuple[list[Drifted] | None, list[Stored], str]:
    options, entries = session.options, list[Stored]()
    async with aclosing(archived_entries(options, session.problems.append)) as batches:
        async for batch in batches:
            entries += batch
            if len(entries) > _MOST_ARCHIVED:
                raise InputError(
                    f"over {_MOST_ARCHIVED:,} entries match, which is too many for one page; narrow them with --since "
                    "or --cluster, or use `history -o csv`"
                )
    namespace = "" if options.all_namespaces else options.namespace or ""
    return None, entries, _scope(namespace, options.cluster or "") + " in the archive"


def _scope(namespace: str, cluster: str) -> str:
    return (f"Namespace {namespace}" if namespace else "All namespaces") + (cluster and f" of cluster {cluster}")


def render(drifted: list[Drifted] | None, entries: list[Stored], scope: str, problems: list[str], now: float) -> str:
    """Return the page. An archive has no objects to look at, so its page has the clusters in their place."""
    items = drifted or []
    changes = [(item, change) for item in items for change in item.changes]
    ages = Counter(
        next(label for label, limit in _AGES.items() if now - seconds_at(change.time or timestamp(0)) < limit)
        for _, change in changes
    )
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {
        "sides": sides,
        "facets": facets,
        "keep_text": keep_text,
        "age_of": age_of,
        "action_text": action_text,
        "user_text": user_text,
        "end_text": end_text,
    }
    page, script = (resources.files(__package__).joinpath(f"report.{end}").read_text("utf-8") for end in ("html", "js"))
    return environment.from_string(page).render(
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        choices=_choices(items, entries),
        items=sorted(items, key=lambda item: (item.app, item.target.namespace, item.target.kind, item.target.name)),
        entries=entries[::-1],
        is_archive=drifted is None,
        clusters=_by_cluster(entries),
        field_count=len(changes),
        breakdowns={
            "By Application": _largest(item.app for item, _ in changes),
            "By user": _largest(change.who or "unknown" for _, change in changes),
            "By age": [(label, ages[label]) for label in _AGES],
        },
        timeline=_timeline([seconds_at(stored.entry.time) for stored in entries], now),
        scope=scope,
        problems=problems,
        made=timestamp(now),
    )


def _by_cluster(entries: list[Stored]) -> list[OfCluster]:
    groups: dict[str, list[Stored]] = {}
    for stored in entries:
        groups.setdefault(stored.entry.cluster, []).append(stored)
    return [
        OfCluster(
            name,
            len(group),
            sum(stored.status.end == "live" for stored in group),
            len({stored.entry.author for stored in group}),
            group[-1].entry.time,
        )
        for name, group in sorted(groups.items())
    ]


def _choices(items: list[Drifted], entries: list[Stored]) -> dict[str, list[str]]:
    """Return what each filter offers."""
    rows = [*map(facets, items), *map(facets, entries)]
    return {name: sorted({value for row in rows for value in row[name] if value}) for name in _FILTERS}


def facets(row: Drifted | Stored) -> dict[str, list[str]]:
    """Return the values under which each filter finds a row."""
    if isinstance(row, Drifted):
        users = [user for change in row.changes for user in (change.who, *change.earlier)]
        values = [row.app], users, [row.target.kind], ["live"], list[str]()
    else:
        ends = [row.status.end, *(end.how for end in row.status.ends)]
        values = [row.entry.app], [row.entry.who], [row.entry.target.kind], list(ends), [row.entry.cluster]
    return {name: list(dict.fromkeys(map(printable, found))) for name, found in zip(_FILTERS, values, strict=True)}


def _largest(values: Iterable[str]) -> list[tuple[str, int]]:
    counts = Counter(values).most_common()
    rest = counts[_MOST_BARS:]
    return [*counts[:_MOST_BARS], (f"{len(rest)} others", sum(count for _, count in rest))] if rest else counts


def _timeline(moments: list[float], now: float) -> list[tuple[str, int]]:
    """Count the entries for each hour, or for each day or days once the hours would be too many."""
    if not moments:
        return []
    span = now - min(moments)
    step = _HOUR if span < _MOST_COLUMNS * _HOUR else _DAY * (int(span // (_MOST_COLUMNS * _DAY)) + 1)
    counts = Counter(int(moment // step) for moment in moments)
    last = max(int(now // step), *counts)
    slots = range(min(*counts, last - 23), last + 1)
    return [(timestamp(slot * step)[: 16 if step == _HOUR else 10].replace("T", " "), counts[slot]) for slot in slots]

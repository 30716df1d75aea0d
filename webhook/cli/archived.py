"""Reading the history from the archive. The database filters and sorts, and entries come a batch at a time."""

import re
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec

from webhook.archive import schema
from webhook.archive.database import connect
from webhook.archive.rows import as_column
from webhook.cli.entries import Stored
from webhook.cli.filters import Filters, kind_and_name, kinds_meant
from webhook.cli.options import Options
from webhook.history.manual_edits import PREFIX
from webhook.model.ends import Status
from webhook.model.entry import Entry
from webhook.model.errors import InputError

_BATCH = 1000
_decode_entry, _decode_status = msgspec.json.Decoder(Entry).decode, msgspec.json.Decoder(Status).decode

# What each of an entry's labels is made from.
_LABELS = {name: name for name in ("action", "app", "destination", "identity", "kind", "namespace", "outcome")} | {
    "end": "ended",
    "name": "object",
    "user": "coalesce(spec ->> 'person', username)",
}
_REQUIREMENT = re.compile(
    r"\s*(?P<absent>!?)\s*(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?\s*(?:,|$)"
)


class _Conditions:
    """A WHERE clause. Users' text goes only into its parameters."""

    def __init__(self) -> None:
        self._clauses, self.parameters = ["true"], list[object]()

    def add(self, clause: str, *values: object) -> None:
        """`{0}` in the clause stands for the first value."""
        places = [f"${len(self.parameters) + number}" for number in range(1, len(values) + 1)]
        self._clauses.append(f"({clause.format(*places)})")
        self.parameters += values

    def __str__(self) -> str:
        return " AND ".join(self._clauses)


async def archived_entries(
    options: Options, complain: Callable[[str], None], target: str | None = None
) -> AsyncGenerator[list[Stored], None]:
    """Yield the entries that the options ask for, oldest first."""
    assert options.archive is not None
    where = _conditions(options, target)
    query = f"SELECT name, spec, status FROM driftstamp.history WHERE {where} ORDER BY time, object_version"
    async with connect(options.archive) as connection, connection.transaction(readonly=True):
        await schema.require(connection)
        cursor = await connection.cursor(query, *where.parameters)
        while found := await cursor.fetch(_BATCH):
            if entries := list(_decoded(found, complain)):
                yield entries


def _decoded(rows: Iterable[Any], complain: Callable[[str], None]) -> Iterator[Stored]:
    for name, spec, status in rows:
        try:
            yield Stored(name, _decode_entry(spec), _decode_status(status))
        except (msgspec.ValidationError, RecursionError) as error:
            complain(f"the entry {name} can't be read, and may be from a later release: {error}")


def _conditions(options: Options, target: str | None) -> _Conditions:
    filters, where = Filters(options), _Conditions()
    kind, name = kind_and_name(target) if target else ("", "")
    if name:
        where.add("object = {0}", as_column(name))
    if wanted := kind or options.kind:
        typed = [each.strip() for each in wanted.lower().split(",")]
        meant = [f"{kind}.{each.partition('.')[2]}" for each in typed for kind in kinds_meant(each)]
        where.add("lower(kind) || '.' = ANY({0}) OR lower(kind) || '.' || api_group = ANY({0})", meant)
    if options.namespace and not options.all_namespaces:
        # As with kubectl, -n says nothing of a cluster-scoped object that is named.
        where.add("{0} IN (namespace, destination)" + (" OR namespace = ''" if name else ""), options.namespace)
    if options.cluster:
        where.add("lower(cluster) LIKE lower({0})", _like(options.cluster))
    if options.user:
        where.add("lower(username) LIKE lower({0}) OR lower(person) LIKE lower({0})", _like(options.user))
    if filters.app:
        is_itself = "api_group = 'argoproj.io' AND kind = 'Application' AND {0} IN (object, namespace || '_' || object)"
        where.add("{0} IN (app, split_part(app, '_', 2)) OR " + is_itself, filters.app)
    if filters.since:
        # A denial is repeated on its own day at most, so the index on `time` still serves.
        since = datetime.fromisoformat(filters.since)
        where.add("time >= {0} AND (time >= {1} OR last_time >= {1})", since - timedelta(days=1), since)
    if filters.until:
        where.add("time <= {0}", datetime.fromisoformat(filters.until).replace(microsecond=999_999))
    _add_selector(where, options.selector or "")
    return where


def _like(pattern: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", as_column(pattern)).replace("*", "%")


def _add_selector(where: _Conditions, selector: str) -> None:
    while selector:
        found = _REQUIREMENT.match(selector)
        if found is None:
            raise InputError(f"--selector: can't read {selector!r}")
        selector, key = selector[found.end() :], found["key"]
        if not key.startswith(PREFIX) or (column := _LABELS.get(key.removeprefix(PREFIX))) is None:
            raise InputError(
                f"--selector: entries have no label {key}; they have {PREFIX} + {', '.join(sorted(_LABELS))}"
            )
        label = f"btrim(left(regexp_replace({column}, '[^A-Za-z0-9._-]', '_', 'g'), 63), '._-')"
        if found["sign"] or found["word"]:
            values = [value.strip() for value in (found["value"] or found["values"] or "").split(",")]
            is_negated = found["sign"] == "!=" or found["word"] == "notin"
        else:
            values, is_negated = [""], not found["absent"]
        where.add(f"{'NOT ' if is_negated else ''}{label} = ANY({{0}})", values)

"""Stored entries as rows. Each has a key that follows from its content, so adding one again changes nothing."""

import hashlib
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from msgspec.structs import replace

from webhook.archive.database import Connection
from webhook.history.manual_edits import ManualEdit, plain_spec
from webhook.history.team_copy import as_stored_today
from webhook.model.ends import Status
from webhook.model.entry import Entry, version_number
from webhook.model.record import digest_of, encode
from webhook.model.times import seconds_at

# An index holds 2,700 bytes, and a forged review can name any user. `spec` has the whole text.
LONGEST_COLUMN = 500
# JSON's spelling of the one character that PostgreSQL's text can't hold.
_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")
_NUL_SIGN = "\N{SYMBOL FOR NULL}"


class EntryRow(NamedTuple):
    id: UUID
    time: datetime
    cluster: str
    name: str
    action: str
    outcome: str
    identity: str
    username: str
    person: str
    app: str
    namespace: str
    destination: str
    api_group: str
    kind: str
    object: str
    reason: str
    object_version: int
    spec: str


class StatusRow(NamedTuple):
    entry: UUID
    digest: str
    progress: int
    version: int
    status: str


def entry_row(name: str, entry: Entry, cluster: str) -> EntryRow:
    """`cluster` is for an entry from before the cluster had a name."""
    entry = replace(entry, cluster=entry.cluster or cluster, changes=as_stored_today(entry))
    target = entry.target
    # The cluster's name is no part of it, so that a cluster that is renamed or restored doubles nothing.
    key = UUID(bytes=hashlib.sha256(encode([name, target.uid])).digest()[:16])
    time = datetime.fromtimestamp(seconds_at(entry.time), UTC).replace(microsecond=entry.microsecond % 1_000_000)
    texts = (
        entry.cluster, name, entry.action, entry.outcome, entry.identity, entry.user, entry.person or entry.alias,
        entry.app, target.home, entry.destination, target.group, target.kind, target.name, entry.reason,
    )  # fmt: skip
    version = min(version_number(target.resource_version), sys.maxsize)
    return EntryRow._make((key, time, *map(as_column, texts), version, _as_json(plain_spec(entry))))


def status_row(key: UUID, status: Status, version: int) -> StatusRow:
    progress = status.count + sum(
        len(end.changes) * (1 if end.inferred else 2 if end.unconfirmed else 3) for end in status.ends
    )
    return StatusRow(key, digest_of(msgspec.to_builtins(status)), progress, version, _as_json(status))


def as_column(text: str) -> str:
    return text[:LONGEST_COLUMN].replace("\0", _NUL_SIGN)


async def add(connection: Connection, edits: Iterable[ManualEdit], cluster: str) -> None:
    """Add these entries with their statuses, all or none."""
    entries, statuses = [], []
    for edit in edits:
        entries.append(entry_row(edit.metadata.name, edit.spec, cluster))
        if edit.status != Status():
            statuses.append(status_row(entries[-1].id, edit.status, version_number(edit.metadata.resourceVersion)))
    # Two replicas that add the same rows in the same order can't deadlock.
    async with connection.transaction():
        await connection.executemany(_insert("entries", EntryRow._fields), sorted(entries))
        await connection.executemany(_insert("statuses", StatusRow._fields), sorted(statuses))


def _insert(table: str, columns: tuple[str, ...]) -> str:
    # Naming the key of the conflict would take the right to read it.
    places = ", ".join(f"${number}" for number in range(1, len(columns) + 1))
    return f"INSERT INTO driftstamp.{table} ({', '.join(columns)}) VALUES ({places}) ON CONFLICT DO NOTHING"


def _as_json(value: object) -> str:
    text = encode(value).decode()
    return _NUL.sub(r"\1" + _NUL_SIGN, text) if "\\u0000" in text else text

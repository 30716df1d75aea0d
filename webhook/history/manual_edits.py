"""History entries as objects: a ManualEdit in the install namespace, and its copy for the team, a RecentEdit."""

import re
from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from webhook.cluster.client import api_path
from webhook.fields.document import Json
from webhook.model import names
from webhook.model.ends import Status
from webhook.model.entry import Entry
from webhook.model.record import digest_of, encode
from webhook.model.shrink import shrink

PREFIX = names.GROUP + "/"
END_LABEL = PREFIX + "end"
# Holds what the ledger needs of an entry, so that the server can watch metadata alone.
INDEX = PREFIX + "index"
# What the API server adds to a manifest, managedFields above all.
_BOOKKEEPING_BYTES = 1700
_NOT_STORED = ("user", "alias", "manager", "time", "version", "shared", "applied", "filled", "digest", "why")


class Shelf(NamedTuple):
    """Where an entry is stored."""

    kind: str
    namespace: str

    def path(self, name: str = "") -> str:
        return api_path(names.API_VERSION, self.kind.lower() + "s", self.namespace, name)


ORIGINAL, COPY = "ManualEdit", "RecentEdit"


class Metadata(Struct):
    name: str
    creationTimestamp: str = ""
    resourceVersion: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Header(Struct):
    metadata: Metadata


class ManualEdit(Header):
    spec: Entry
    status: Status = field(default_factory=Status)


class Index(Struct, array_like=True):
    size: int
    time: str
    author: str
    uid: str
    version: str
    until: str = ""


def label_value(text: str) -> str:
    """Make text fit for a label: `alice@example.com` becomes `alice_example.com`. So a selector only narrows."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", text)[:63].strip("._-")


def name_of(entry: Entry, attempt: str = "") -> str:
    """Return a name that is the same for each retry and replica, so that the API server refuses a duplicate."""
    target = entry.target
    parts = [entry.action, target.uid, entry.user, entry.erased]
    if entry.action == "Denial":
        # A day's repeats share one entry, whatever version they met.
        parts += [entry.time[:10], entry.outcome, entry.reason, attempt]
    elif entry.outcome == "Confirmed":
        parts.append(target.resource_version)
    else:
        # Several attempts can start from one version, and only one of them can be confirmed.
        parts += [target.resource_version, entry.time, *(change.path for change in entry.changes)]
    return target.object_name(digest_of(parts))


def fitted(entry: Entry, limit: int) -> Entry:
    """Return the entry with changes that take at most `limit` bytes."""
    changes = shrink(entry.changes, limit)
    return replace(entry, changes=changes, dropped=entry.dropped + len(entry.changes) - len(changes))


def plain_spec(entry: Entry) -> Json:
    """Return an entry as it is stored, without what its changes only repeat or the record alone needs."""
    spec: Json = msgspec.to_builtins(entry)
    for change in spec.get("changes", ()):
        for key in _NOT_STORED:
            change.pop(key, None)
    return spec


def manifest(shelf: Shelf, name: str, entry: Entry, status: Status, owners: list[Json]) -> tuple[Json, int]:
    """Return the object to store, and a bound on the bytes that it takes there."""
    spec = plain_spec(entry)
    values = {
        "action": entry.action,
        "app": entry.app,
        "destination": entry.destination,
        "end": status.end,
        "identity": entry.identity,
        "kind": entry.target.kind,
        "name": entry.target.name,
        "namespace": shelf.namespace if shelf.kind == COPY else entry.target.home,
        "outcome": entry.outcome,
        "user": entry.author,
    }
    metadata: Json = {
        "name": name,
        "labels": {PREFIX + key: label_value(value) for key, value in values.items() if value},
    }
    metadata |= {"ownerReferences": owners} if owners else {}
    body = {"apiVersion": names.API_VERSION, "kind": shelf.kind, "metadata": metadata, "spec": spec, "status": status}
    size = _stored_bytes(encode([body, entry.author])) + _BOOKKEEPING_BYTES
    index = Index(size, entry.time, entry.author, entry.target.uid, entry.target.resource_version, entry.kept_until)
    metadata["annotations"] = {INDEX: encode(index).decode()}
    return body, size


def _stored_bytes(text: bytes) -> int:
    # The API server writes each of these as six characters.
    return len(text) + 5 * sum(text.count(char.encode()) for char in "<>&\u2028\u2029")

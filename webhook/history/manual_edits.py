"""History entries as ManualEdit objects."""

import hashlib
import heapq
import re
import time
from collections.abc import AsyncIterator

import msgspec
from msgspec import Struct

from webhook.cluster.client import Cluster, api_path
from webhook.fields.document import Json
from webhook.model import names
from webhook.model.entry import Action, Entry, Target
from webhook.model.settings import Settings
from webhook.model.shrink import shrink
from webhook.model.times import duration, seconds_at

# etcd stores 1.5 MiB in one object.
_CHANGES_LIMIT = 1200 * 1024
OUTCOME_LABEL = "driftstamp.dev/outcome"


class _Metadata(Struct):
    name: str
    creationTimestamp: str
    resourceVersion: str
    labels: dict[str, str] = {}


class _Header(Struct):
    metadata: _Metadata


class ManualEdit(_Header):
    spec: Entry


def collection(namespace: str, name: str = "") -> str:
    return api_path(names.API_VERSION, "manualedits", namespace, name)


def label_value(text: str) -> str:
    """Make text fit for a label: `alice@example.com` becomes `alice_example.com`. So a selector only narrows."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", text)[:63].strip("._-")


def name_of(entry: Entry) -> str:
    """Return a name that is the same for each retry and replica, so that the API server refuses a duplicate."""
    target = entry.target
    parts = [entry.action, target.uid, target.resource_version, entry.user]
    if entry.outcome != "Confirmed":
        # Several attempts can start from one version, and only one of them can be confirmed.
        parts += [entry.time, *(change.path for change in entry.changes)]
    digest = hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:12]
    return re.sub(r"[^a-z0-9]+", "-", f"{target.kind}-{target.name}".lower()[:48] + f"-{digest}").strip("-")


def manifest(entry: Entry, name: str) -> Json:
    changes = shrink(entry.changes, _CHANGES_LIMIT)
    spec = msgspec.to_builtins(
        msgspec.structs.replace(entry, changes=changes, dropped=len(entry.changes) - len(changes))
    )
    for change in spec.get("changes", ()):
        for key in ("user", "manager", "time", "shared", "applied", "filled"):
            change.pop(key, None)
    labels = {
        "driftstamp.dev/action": entry.action,
        "driftstamp.dev/app": entry.app,
        "driftstamp.dev/kind": entry.target.kind,
        "driftstamp.dev/name": entry.target.name,
        "driftstamp.dev/namespace": entry.target.home,
        "driftstamp.dev/user": entry.person or entry.user,
        OUTCOME_LABEL: entry.outcome,
    }
    return {
        "apiVersion": names.API_VERSION,
        "kind": "ManualEdit",
        "metadata": {"name": name, "labels": {key: label_value(value) for key, value in labels.items() if value}},
        "spec": spec,
    }


async def about(cluster: Cluster, namespace: str, target: Target, action: Action) -> AsyncIterator[Entry]:
    labels = {"action": action, "name": label_value(target.name), "namespace": target.home}
    selector = ",".join(f"driftstamp.dev/{key}={value}" for key, value in labels.items() if value)
    async for raw in cluster.items(collection(namespace), {"labelSelector": selector}):
        entry = msgspec.json.decode(raw, type=ManualEdit).spec
        if entry.target.uid == target.uid:
            yield entry


async def sweep(cluster: Cluster, settings: Settings) -> int:
    """Delete what is past its age or count. Unconfirmed entries count apart, so they can't push out confirmed ones."""
    oldest_kept = time.time() - duration(settings.history.max_age)
    kept: dict[str, list[tuple[float, int, str]]] = {}
    expired = []
    async for raw in cluster.items(collection(settings.namespace), metadata_only=True):
        meta = msgspec.json.decode(raw, type=_Header).metadata
        made = seconds_at(meta.creationTimestamp)
        if made < oldest_kept:
            expired.append(meta.name)
            continue
        newest = kept.setdefault(meta.labels.get(OUTCOME_LABEL, ""), [])
        heapq.heappush(newest, (made, int(meta.resourceVersion), meta.name))
        if len(newest) > settings.history.max_count:
            expired.append(heapq.heappop(newest)[2])
    for name in expired:
        await cluster.delete(collection(settings.namespace, name))
    return len(expired)

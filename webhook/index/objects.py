"""The index as DriftedObjects: one for each object that has drift, in that object's namespace."""

import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.mirror import Mirror
from webhook.drift.live import live_drift
from webhook.model import names
from webhook.model.entry import Target, version_number
from webhook.model.record import digest_of, stored_record
from webhook.model.resource import Resource
from webhook.model.summary import Summary, summarise

_TRIES = 8
_T = TypeVar("_T", bound=Struct)


class _Metadata(Struct):
    resourceVersion: str


class _Stored(Struct):
    metadata: _Metadata
    spec: Summary


def summary_of(resource: Resource, plural: str) -> Summary:
    """Return what an object's own record says is live."""
    target, record = Target.of(resource, plural), stored_record(resource)
    if record is None:
        return Summary(target)
    drift = live_drift(resource, record)
    namespace = target.home or record.destination
    return summarise(target, record.app, namespace, drift.changes, drift.dropped.count if drift.dropped else 0)


def says_the_same(one: Summary, other: Summary) -> bool:
    return replace(one, target=other.target) == other


class Index:
    def __init__(self, cluster: Cluster, install_namespace: str) -> None:
        self._cluster, self._install_namespace = cluster, install_namespace
        # Gets the name of each Application whose drift has changed.
        self.on_app: Callable[[str], None] = lambda app: None
        self._by_app: dict[str, dict[str, Summary]] = {}
        self._app_of: dict[str, str] = {}
        self.mirror = Mirror(
            "driftedobjects", cluster, api_path(names.API_VERSION, "driftedobjects"),
            lambda raw, _: _compact(msgspec.json.decode(raw, type=_Stored).spec), on_item=self._note,
        )  # fmt: skip

    def __iter__(self) -> Iterator[Summary]:
        return iter(list(self.mirror.items.values()))

    def of_app(self, app: str) -> list[Summary]:
        return list(self._by_app.get(app, {}).values())

    def known(self, target: Target) -> Summary | None:
        return self.mirror.items.get("/".join(self._place(target)))

    def lacks(self, summary: Summary) -> bool:
        """Tell whether the index says something else of the object."""
        known = self.known(summary.target)
        return not says_the_same(known, summary) if known else bool(summary.fields)

    async def put(self, summary: Summary) -> None:
        """Store an object's summary, or without fields remove it, unless the index has a later one."""
        namespace, name = self._place(summary.target)
        # Most edits are an object's first. If this one is not, the API server refuses the second summary.
        seems_new = bool(summary.fields) and self.known(summary.target) is None
        for attempt in range(_TRIES):
            found = None if seems_new and not attempt else await self._cluster.find(_path(namespace, name))
            stored = msgspec.convert(found, _Stored) if found else None
            if stored and _version(stored.spec) > _version(summary):
                return None
            try:
                return await self._write(summary, stored, namespace, name)
            except ApiError as error:
                if error.lacks_namespace:
                    return None
                if error.status != 409 and not (stored and error.status == 404):
                    raise
        raise ApiError(429, f"{name} keeps changing")

    async def _write(self, summary: Summary, stored: _Stored | None, namespace: str, name: str) -> None:
        target, unchanged = summary.target, {"resourceVersion": stored.metadata.resourceVersion} if stored else {}
        if not summary.fields:
            if stored:
                await self._cluster.request("DELETE", _path(namespace, name), {"preconditions": unchanged})
            return
        if stored and says_the_same(stored.spec, summary):
            return
        # With an owner, it goes when the object does, also in an outage and for a kind that the server may not read.
        owner = {"apiVersion": target.api_version, "kind": target.kind, "name": target.name, "uid": target.uid}
        metadata = {"name": name, "ownerReferences": [owner]} | unchanged
        body = {"apiVersion": names.API_VERSION, "kind": "DriftedObject", "metadata": metadata, "spec": summary}
        await self._cluster.request("PUT" if stored else "POST", _path(namespace, name if stored else ""), body)

    def _place(self, target: Target) -> tuple[str, str]:
        return target.namespace or self._install_namespace, target.object_name(digest_of(target.uid))

    def _note(self, key: str, summary: Summary | None) -> None:
        if (earlier := self._app_of.pop(key, None)) is not None:
            del self._by_app[earlier][key]
            if not self._by_app[earlier]:
                del self._by_app[earlier]
            self.on_app(earlier)
        if summary:
            self._app_of[key] = summary.app
            self._by_app.setdefault(summary.app, {})[key] = summary
            self.on_app(summary.app)


def _compact(summary: Summary) -> Summary:
    """Return the summary with one copy of each text that many summaries have, which is two fifths of their size."""

    def shared(value: _T, *fields: str) -> _T:
        return replace(value, **{name: sys.intern(getattr(value, name)) for name in fields})

    target = shared(summary.target, "api_version", "kind", "resource", "namespace")
    changes = tuple(shared(change, "user", "held") for change in summary.changes)
    return replace(shared(summary, "app", "namespace"), target=target, changes=changes)


def _path(namespace: str, name: str) -> str:
    return api_path(names.API_VERSION, "driftedobjects", namespace, name)


def _version(summary: Summary) -> int:
    return version_number(summary.target.resource_version)

"""Reads the sync options of an Application's other objects, where a hand-over waits on nothing else."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from webhook.argo.application import Application
from webhook.argo.operation import Ref
from webhook.argo.sync import REPLACE, own_options
from webhook.cluster.client import ApiError, Cluster
from webhook.cluster.discovery import Kind, discover
from webhook.model.resource import Resource


class Siblings:
    def __init__(self, cluster: Cluster, apps: dict[str, Application], seconds: float | None = None) -> None:
        self._cluster, self.apps, self._seconds = cluster, apps, seconds
        self._kinds: dict[tuple[str, str], Kind] = {}

    async def inspect(self, app: Application) -> None:
        """Note on the cached Application which objects a sync won't replace. One that can't be read stays unproven."""
        full, proven = app.last_sync.full, set[Ref]()
        assert full
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(self._seconds):
                if any((ref.group, ref.kind) not in self._kinds for ref in full.unproven):
                    self._kinds = {(kind.group, kind.kind): kind for kind in (await discover(self._cluster)).kinds}
                scopes = {(ref.group, ref.kind, ref.namespace) for ref in full.unproven}
                proven.update(*await asyncio.gather(*(self._applied_in(*scope) for scope in scopes)))
        key = f"{app.namespace}/{app.name}"
        if (current := self.apps.get(key)) and current.last_sync.full == full:
            unproven = tuple(ref for ref in full.unproven if ref not in proven)
            self.apps[key] = replace(
                current, last_sync=replace(current.last_sync, full=full._replace(unproven=unproven))
            )

    async def _applied_in(self, group: str, kind: str, namespace: str) -> list[Ref]:
        found = []
        with suppress(ApiError, KeyError):
            async for raw in self._cluster.items(self._kinds[group, kind].path(namespace), metadata_only=True):
                if REPLACE not in own_options(resource := Resource.parse(raw)):
                    found.append(Ref(group, kind, namespace, resource.meta.name))
        return found

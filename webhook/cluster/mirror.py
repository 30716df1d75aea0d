"""A watched cache of one collection, which keeps only what `parse` returns."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from webhook.cluster.client import ApiError, Cluster

# Commands use this module too, and structlog would slow their start.
log = logging.getLogger(__name__)

T = TypeVar("T")

_LONGEST_PAUSE = 3.0


class _Metadata(Struct):
    name: str = ""
    namespace: str = ""
    resourceVersion: str = ""


class _Header(Struct):
    metadata: _Metadata

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}".removeprefix("/")


_header = msgspec.json.Decoder(_Header).decode


@dataclass
class Mirror(Generic[T]):
    """Keeps `items` current, by `namespace/name` or `name`. A kind that is not installed has no items."""

    name: str
    cluster: Cluster
    path: str
    # Gets an object, and what it returned for the version before.
    parse: Callable[[Raw, T | None], T]
    params: dict[str, str] = field(default_factory=dict)
    on_change: Callable[[], None] = lambda: None
    # Gets the key of each item that may have changed, and the item or None.
    on_item: Callable[[str, T | None], None] = lambda key, item: None
    metadata_only: bool = False
    page_size: int = 250
    # An optional cache counts as ready once it has been tried.
    is_optional: bool = False
    # Where to look instead, without the right to `path`.
    narrower_path: str = ""
    items: dict[str, T] = field(default_factory=dict)
    is_ready: bool = False
    is_watching: bool = False
    # The items show every write up to this resourceVersion.
    version: str = ""
    # When the cache was last known to be current.
    confirmed: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self._widest_path = self.path

    async def load(self) -> str:
        self.path = self._widest_path
        try:
            return await self._list()
        except ApiError as error:
            if error.status != 403 or not self.narrower_path:
                raise
        self.path = self.narrower_path
        return await self._list()

    async def _list(self) -> str:
        items: dict[str, T] = {}
        version = ""
        try:
            pages = self.cluster.pages(self.path, self.params, size=self.page_size, metadata_only=self.metadata_only)
            async for page in pages:
                version = page.metadata.resource_version
                for raw in page.items or ():
                    key = _header(raw).key
                    self._store(items, key, raw, self.items.get(key))
        except ApiError as error:
            if error.status != 404:
                raise
        changed = [key for key in self.items.keys() | items.keys() if self.items.get(key) != items.get(key)]
        self.items.clear()
        self.items.update(items)
        for key in changed:
            self.on_item(key, items.get(key))
        self.is_ready, self.version, self.confirmed = True, version, time.monotonic()
        self.on_change()
        return version

    async def run(self) -> None:
        pause, reported = 0.1, ""
        while True:
            try:
                version = await self.load()
                while version:
                    pause, reported, self.is_watching = 0.1, "", True
                    version = await self._follow(version)
            except Exception as error:
                self.is_ready |= self.is_optional
                if str(error) != reported:
                    reported = str(error)
                    log.warning("watch failed; retrying", extra={"facts": {"cache": self.name, "cause": reported}})
            self.is_watching = False
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _follow(self, version: str) -> str:
        """Watch for a while. Return the version to go on from, or none if the collection must be listed again."""
        started = time.monotonic()
        async for event in self.cluster.watch(self.path, self.params, version, metadata_only=self.metadata_only):
            if event.type == "ERROR":
                return ""
            header = _header(event.object)
            version, self.confirmed = header.metadata.resourceVersion, time.monotonic()
            if event.type != "BOOKMARK":
                earlier = self.items.pop(header.key, None)
                if event.type != "DELETED":
                    self._store(self.items, header.key, event.object, earlier)
                self.on_item(header.key, self.items.get(header.key))
                self.on_change()
            self.version = version
        self.confirmed = time.monotonic()
        await asyncio.sleep(max(0, started + 0.2 - self.confirmed))
        return version

    def _store(self, items: dict[str, T], key: str, raw: Raw, earlier: T | None) -> None:
        try:
            items[key] = self.parse(raw, earlier)
        except Exception as error:  # users make some of these objects, and one must not keep the cache from loading
            log.warning(
                "skipped an object that can't be read",
                extra={"facts": {"cache": self.name, "object": key, "cause": str(error)}},
            )

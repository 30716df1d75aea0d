"""The stored history. Every write to it makes room first, so that its budget holds at all times."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import msgspec
import structlog

from webhook.cluster.client import MERGE_PATCH, ApiError, Cluster, api_path
from webhook.cluster.mirror import Mirror
from webhook.context.facts import Facts
from webhook.fields.document import Json
from webhook.history import manual_edits, team_copy
from webhook.history.gaps import GAP_BYTES, Gaps
from webhook.history.ledger import Ledger, Slot, read_slot
from webhook.history.manual_edits import COPY, ORIGINAL, Header, ManualEdit, Shelf
from webhook.model import names
from webhook.model.ends import Status
from webhook.model.entry import Entry, version_number
from webhook.model.record import encode
from webhook.model.settings import Settings
from webhook.model.times import duration, seconds_at

log = structlog.get_logger()

# etcd stores 1.5 MiB in one object.
_MOST_CHANGE_BYTES = {ORIGINAL: 1200 * 1024, COPY: 64 * 1024}
# A replica may have one such part of the budget under way, unseen by the others. Seven are left free for theirs.
_PARTS, _OTHER_REPLICAS = 64, 7
_LONGEST_WAIT = 5
_TRIES = 8


class _Write:
    """A write that the ledger doesn't show yet."""

    def __init__(self, mirror: Mirror[Slot], size: int) -> None:
        self._mirror, self.size, self.version = mirror, size, 0

    @property
    def is_seen(self) -> bool:
        return 0 < self.version <= version_number(self._mirror.version)


class Store:
    def __init__(self, cluster: Cluster, settings: Settings, facts: Facts, count_error: Callable[[str], None]) -> None:
        self._count_error = count_error
        self._cluster, self._limits, self._facts = cluster, settings.history, facts
        self.originals = Shelf(ORIGINAL, settings.namespace)
        self.ledger, self.gaps = Ledger(self._limits.budget, self._limits.max_count), Gaps(cluster, self._owners)
        self._part = self._limits.budget // _PARTS
        self._watches = {shelf.kind: self._watch(shelf) for shelf in (self.originals, Shelf(COPY, ""))}
        self._view = Mirror(
            "view", cluster, api_path("rbac.authorization.k8s.io/v1", "clusterroles"), team_copy.parse_rules,
            {"fieldSelector": "metadata.name=view"},
        )  # fmt: skip
        self.mirrors: list[Mirror[Any]] = [*self._watches.values(), self.gaps.mirror, self._view]
        self._under_way: list[_Write] = []
        self._turn = asyncio.Lock()

    @property
    def is_ready(self) -> bool:
        return all(mirror.is_ready for mirror in self.mirrors)

    def check_ready(self) -> None:
        if not self.is_ready:
            raise ApiError(0, "the stored history has not been listed yet")

    async def add(self, name: str, entry: Entry) -> bool:
        """Store an entry and the teams' copies. Return False if the entry was there already."""
        status = Status("live" if entry.can_end else "")
        argo, home = self._facts.argo, entry.target.home
        # Outside Argo CD's namespace, a team may give its Application any destination.
        teams = entry.teams if home == argo.namespace or home in argo.others else [home]
        # The copies go first, so that whoever sees the original can update all.
        for namespace in teams:
            await self.copy(namespace, name, entry, status)
        return await self._create(self.originals, name, entry, status)

    async def copy(self, namespace: str, name: str, entry: Entry, status: Status) -> bool:
        """Give the team in a namespace its copy. Return False if that namespace takes none."""
        shelf, moment = Shelf(COPY, namespace), seconds_at(entry.time)
        if shelf.namespace in ("", self.originals.namespace):
            return False
        with _at_most_a_copy(shelf):
            if moment < time.time() - duration(self._limits.team_max_age):
                await self.gaps.widen(shelf, None, moment)
            else:
                self.check_ready()
                shown = team_copy.for_team(entry, namespace, self._view.items.get("view", []))
                await self._create(shelf, name, shown, status)
            return True
        return False

    async def read(self, name: str, shelf: Shelf | None = None) -> ManualEdit | None:
        found = await self._cluster.find((shelf or self.originals).path(name))
        return found and msgspec.convert(found, ManualEdit)

    async def update(self, name: str, revise: Callable[[ManualEdit], Status]) -> None:
        """Give an entry and its copy the status that `revise` returns for them."""
        original = await self._update(self.originals, name, revise)
        for namespace in original.spec.teams if original else ():
            with _at_most_a_copy(shelf := Shelf(COPY, namespace)):
                await self._update(shelf, name, revise)

    async def drop(self, slot: Slot, *, is_expired: bool = False) -> None:
        with _at_most_a_copy(slot.shelf):
            await self.gaps.widen(slot.shelf, None if is_expired else slot.namespace, slot.time, is_edit=slot.is_edit)
            if slot.destination and not is_expired:
                await self.gaps.widen(slot.shelf, slot.destination, slot.time)
        with _at_most_a_copy(slot.shelf):
            await self._cluster.delete(slot.shelf.path(slot.name))
        self._note(slot.shelf, slot.name, None)

    async def drop_copies(self, entry: Entry, name: str) -> None:
        for namespace in entry.teams:
            with _at_most_a_copy(shelf := Shelf(COPY, namespace)):
                await self._cluster.delete(shelf.path(name))

    async def trim(self, needed: int = 0, coming: Slot | None = None) -> None:
        """Drop entries until this many bytes are free for the entry that is coming."""
        self.check_ready()
        # One more gap may be needed.
        reserved = _OTHER_REPLICAS * self._part + (len(self.gaps.mirror.items) + 1) * GAP_BYTES
        while slot := self.ledger.surplus(self._limits.budget - reserved - needed, coming):
            await self.drop(slot)

    def _owners(self, shelf: Shelf) -> list[Json]:
        """Return an owner for what goes into a team's namespace, where Argo CD would warn of it as an orphan."""
        owner = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        uid = self._facts.installation
        return [owner | {"name": names.COPIES_DEFINITION, "uid": uid}] if uid and shelf.kind == COPY else []

    def _note(self, shelf: Shelf, name: str, slot: Slot | None) -> None:
        if slot is None and (gone := self.ledger.get(shelf, name)) and self.ledger.is_waiting(gone):
            self._count_error("archive_lost")
        self.ledger.put(shelf, name, slot)

    def _watch(self, shelf: Shelf) -> Mirror[Slot]:
        def note(key: str, slot: Slot | None) -> None:
            namespace, _, name = key.partition("/")
            self._note(Shelf(shelf.kind, namespace), name, slot)

        read = partial(read_slot, shelf.kind)
        name = shelf.kind.lower() + "s"
        return Mirror(name, self._cluster, shelf.path(), lambda raw, _: read(raw), on_item=note, metadata_only=True)

    async def _create(self, shelf: Shelf, name: str, entry: Entry, status: Status) -> bool:
        if self.ledger.get(shelf, name):
            return False
        entry = manual_edits.fitted(entry, min(_MOST_CHANGE_BYTES[shelf.kind], self._part))
        body, size = manual_edits.manifest(shelf, name, entry, status, self._owners(shelf))
        async with self._room(shelf, size, read_slot(shelf.kind, encode({"metadata": body["metadata"]}))) as write:
            try:
                write.version = _version_of(await self._cluster.request("POST", shelf.path(), body))
            except ApiError as error:
                if error.status != 409:
                    raise
            return bool(write.version)

    async def _update(self, shelf: Shelf, name: str, revise: Callable[[ManualEdit], Status]) -> ManualEdit | None:
        for _ in range(_TRIES):
            stored = await self.read(name, shelf)
            if stored is None:
                return None
            status, slot = revise(stored), self.ledger.get(shelf, name)
            if status == stored.status and manual_edits.INDEX in stored.metadata.annotations:
                return stored
            body, size = manual_edits.manifest(shelf, name, stored.spec, status, self._owners(shelf))
            metadata = body["metadata"] | {"resourceVersion": stored.metadata.resourceVersion}
            async with self._room(shelf, max(size - (slot.size if slot else 0), 0), slot) as write:
                try:
                    patch = {"metadata": metadata, "status": status}
                    reply = await self._cluster.request("PATCH", shelf.path(name), patch, content_type=MERGE_PATCH)
                    write.version = _version_of(reply)
                    return stored
                except ApiError as error:
                    if error.status not in (404, 409):
                        raise
        raise ApiError(409, f"{name} keeps changing")

    @asynccontextmanager
    async def _room(self, shelf: Shelf, size: int, coming: Slot | None) -> AsyncIterator[_Write]:
        """Set bytes aside for a write, from before it is sent until the watch has brought it into the ledger."""
        write, deadline = _Write(self._watches[shelf.kind], size), time.monotonic() + _LONGEST_WAIT
        async with self._turn:
            while (unseen := self._unseen()) and unseen + size > self._part:
                if time.monotonic() > deadline:
                    raise ApiError(0, "the watch on the stored history lags")
                await asyncio.sleep(0.01)
            await self.trim(unseen + size, coming)
            self._under_way.append(write)
        try:
            yield write
        finally:
            if not write.version:
                self._under_way.remove(write)

    def _unseen(self) -> int:
        self._under_way = [write for write in self._under_way if not write.is_seen]
        return sum(write.size for write in self._under_way)


@contextmanager
def _at_most_a_copy(shelf: Shelf) -> Iterator[None]:
    """Keep a quota or a policy in a team's namespace, or its deletion, from costing more than the team's copy."""
    try:
        yield
    except ApiError as error:
        if shelf.kind != COPY or error.is_outage:
            raise
        if not (error.lacks_namespace or error.status == 409):
            log.warning("a namespace refused its copy of the history", namespace=shelf.namespace, cause=str(error))


def _version_of(reply: bytes) -> int:
    return version_number(msgspec.json.decode(reply, type=Header).metadata.resourceVersion)

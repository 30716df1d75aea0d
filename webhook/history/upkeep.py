"""The sweep: it removes what is too old, and mends what an outage or a killed replica left undone."""

import asyncio
import math
import time
from collections.abc import Callable

import msgspec
import structlog

from webhook.argo.config import is_never_watched
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.discovery import Kind, discover
from webhook.context.facts import Facts
from webhook.drift.live import live_drift
from webhook.history.follow_up import LOST_SECONDS, FollowUp
from webhook.history.manual_edits import COPY, ORIGINAL, Header, ManualEdit, Shelf
from webhook.history.store import Store
from webhook.index import mending
from webhook.index.objects import Index, summary_of
from webhook.model import names
from webhook.model.ends import Status
from webhook.model.entry import Target
from webhook.model.record import stored_record
from webhook.model.resource import Resource
from webhook.model.settings import Settings
from webhook.model.summary import Summary
from webhook.model.times import duration, seconds_at, timestamp

log = structlog.get_logger()


class Upkeep:
    def __init__(
        self, cluster: Cluster, store: Store, follow_up: FollowUp, index: Index, facts: Facts,
        settings: Settings, count_error: Callable[[str], None],
    ) -> None:  # fmt: skip
        self._cluster, self._store, self._follow_up, self._facts = cluster, store, follow_up, facts
        self._index, self._limits, self._count_error = index, settings.history, count_error

    async def run(self) -> None:
        interval = duration(self._limits.sweep_interval)
        # This replica may stand in for one that was killed, so its first sweep comes early.
        await asyncio.sleep(min(interval, LOST_SECONDS))
        while True:
            for step in (
                self._remove_unlocks,
                self._expire,
                self._migrate,
                self._copy_again,
                self._store.trim,
                self._mend,
            ):
                try:
                    await step()
                except Exception as error:
                    self._count_error("sweep")
                    cause = str(error) if isinstance(error, ApiError) else type(error).__name__
                    log.warning("a step of the sweep failed", step=step.__name__.strip("_"), cause=cause)
            await asyncio.sleep(interval)

    async def _remove_unlocks(self) -> None:
        for key in [key for key, unlock in self._facts.unlocks.items() if unlock.expires < time.time()]:
            await self._cluster.delete(api_path(names.API_VERSION, "unlocks", *key.split("/")))

    async def _expire(self) -> None:
        age = duration(self._limits.max_age)
        oldest = {ORIGINAL: time.time() - age, COPY: time.time() - min(age, duration(self._limits.team_max_age))}
        self._store.check_ready()
        ledger = self._store.ledger
        expired = [slot for slot in ledger if slot.time < oldest[slot.kind] and not ledger.is_waiting(slot)]
        for slot in sorted(expired, key=lambda slot: slot.time, reverse=True):
            await self._store.drop(slot, is_expired=True)
        await self._store.gaps.tidy(self._store.originals.namespace)
        if expired:
            log.info("removed old history", count=len(expired))

    async def _migrate(self) -> None:
        """Give each entry of release 0.1.0 an index, a status and a copy for its team."""
        released = [slot for slot in self._store.ledger if not slot.size and slot.kind == ORIGINAL]
        made = await self._namespaces() if released else {}
        for slot in released:
            if stored := await self._store.read(slot.name):
                if made.get(slot.namespace, math.inf) <= seconds_at(stored.spec.time):
                    await self._store.copy(slot.namespace, slot.name, stored.spec, _first_status(stored))
                await self._store.update(slot.name, _first_status)

    async def _copy_again(self) -> None:
        """Make the copies that a namespace refused at first, as long as it takes them."""
        ledger, gaps, made = self._store.ledger, self._store.gaps, await self._namespaces()
        oldest, newest = time.time() - duration(self._limits.team_max_age), time.time() - LOST_SECONDS
        for slot in ledger:
            shelf = Shelf(COPY, slot.namespace)
            is_due = slot.kind == ORIGINAL and max(oldest, made.get(slot.namespace, math.inf)) <= slot.time < newest
            if is_due and not ledger.get(shelf, slot.name) and not gaps.covers(shelf, slot.time):
                stored = await self._store.read(slot.name)
                if stored and not await self._store.copy(slot.namespace, slot.name, stored.spec, stored.status):
                    del made[slot.namespace]

    async def _namespaces(self) -> dict[str, float]:
        """Return when each namespace was made. An earlier one with the same name may have been another team's."""
        listed = self._cluster.items(api_path("v1", "namespaces"), metadata_only=True)
        found = [msgspec.json.decode(raw, type=Header).metadata async for raw in listed]
        return {meta.name: seconds_at(meta.creationTimestamp) for meta in found}

    async def _mend(self) -> None:
        """Recover the entries that records call for, end the live entries that no record has, and mend the index."""
        self._store.check_ready()
        settled, recorded = time.time() - LOST_SECONDS, set[tuple[str, int]]()
        live = [slot for slot in self._store.ledger if slot.is_live and slot.kind == ORIGINAL and slot.time < settled]
        listed: dict[str, Summary] = {}
        for kind in (await discover(self._cluster)).kinds:
            if kind.group != names.GROUP and not is_never_watched(kind.group, kind.kind):
                recorded |= await self._recover(kind, timestamp(settled), listed)
        for uid in {slot.uid for slot in live if (slot.uid, slot.version) not in recorded}:
            await self._follow_up.infer_ends(uid)
        if self._index.mirror.is_ready:
            await mending.mend(self._index, self._cluster, self._facts.argo, listed)

    async def _recover(self, kind: Kind, before: str, listed: dict[str, Summary]) -> set[tuple[str, int]]:
        """Recover one kind's lost entries, and add its drift to `listed`.

        Return the object and version of each write that is still live in full.
        """
        whole = set()
        try:
            async for raw in self._cluster.items(kind.path(), {"labelSelector": names.DRIFTED_LABEL}):
                resource = Resource.parse(raw, kind.api_version, kind.kind)
                if record := stored_record(resource):
                    listed[record.uid] = summary_of(resource, kind.plural)
                    changes = [change for change in record.changes if change.user and change.time < before]
                    if count := await self._follow_up.recover(Target.of(resource, kind.plural), record.app, changes):
                        log.warning("recovered lost history", count=count, kind=kind.kind, name=resource.meta.name)
                    if len(live_drift(resource, record).changes) == len(record.changes):
                        whole |= {(record.uid, int(c.version)) for c in record.changes if c.version.isdecimal()}
        except ApiError as error:
            # The server may not read every kind, and one kind's failure must not stop the rest.
            if error.status not in (403, 404, 405):
                log.warning("could not look for lost history", kind=str(kind), cause=str(error))
        return whole


def _first_status(stored: ManualEdit) -> Status:
    # What only undid drift was not blockable. An unconfirmed edit can't be checked, so its end stays unknown.
    entry = stored.spec
    may_be_live = entry.can_end and entry.blockable and entry.outcome == "Confirmed"
    return Status("live") if may_be_live and not stored.status.end else stored.status

"""Keeping stored entries in step with their objects: how each edit ended, and the entries that were lost."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

import structlog
from msgspec.structs import replace

from webhook.argo.application import Application
from webhook.argo.sync import Method, sync_of
from webhook.cluster.client import ApiError, Cluster
from webhook.context.facts import Facts
from webhook.history import manual_edits, requesting, statuses
from webhook.history.ledger import Slot
from webhook.history.manual_edits import ManualEdit
from webhook.history.store import Store
from webhook.model import names
from webhook.model.ends import End, Ending, Status
from webhook.model.entry import DRIFTING, Entry, Target, version_number
from webhook.model.record import Change
from webhook.model.resource import Resource
from webhook.model.times import seconds_at, timestamp

log = structlog.get_logger()

# An entry that is missing this long after its edit is taken for lost. A write may take 34 seconds to commit.
LOST_SECONDS = 40
_RECOVERED = "it was recovered from the object's record"


class FollowUp:
    def __init__(self, cluster: Cluster, store: Store, facts: Facts, cluster_name: str) -> None:
        self._cluster, self._store, self._facts, self._cluster_name = cluster, store, facts, cluster_name
        # How many of this replica's jobs may yet store an entry, by the object's uid and version.
        self._awaited = Counter[tuple[str, str]]()

    def expect(self, target: Target, jobs: int) -> None:
        """Count jobs that may yet store an entry about this write. A negative number takes them off again."""
        write = target.uid, target.resource_version
        self._awaited[write] += jobs
        if not self._awaited[write]:
            del self._awaited[write]

    def is_missing(self, target: Target, change: Change) -> bool:
        """Tell whether a recorded change lacks an entry that was neither dropped for room nor erased."""
        self._store.check_ready()
        if not change.version or self._store.gaps.covers_edit(
            self._store.originals, target.home, seconds_at(change.time)
        ):
            return False
        return not any(slot.is_edit for slot in self._slots_of(target, change))

    async def recover(self, target: Target, app: str, changes: Iterable[Change]) -> int:
        """Store an entry for each write among these recorded changes that lacks one. Return how many there were."""
        writes: dict[str, list[Change]] = {}
        for change in changes:
            if self.is_missing(target, change) and (target.uid, change.version) not in self._awaited:
                writes.setdefault(change.version, []).append(change.but(inserted_depth=0, overwrote=False))
        for version, made in writes.items():
            first = made[0]
            entry = Entry(
                "Edit", first.time, first.user, replace(target, resource_version=version), manager=first.manager,
                alias=first.alias, app=app, cluster=self._cluster_name, changes=made, blockable=True,
                shared=first.shared, outcome="Confirmed",
            )  # fmt: skip
            # It takes the lost entry's name, so the two can't both be stored. A record can be forged in an outage.
            await self._store.add(manual_edits.name_of(entry), replace(entry, outcome="Unconfirmed", note=_RECOVERED))
        return len(writes)

    async def end(self, target: Target, endings: list[Ending]) -> None:
        """Note in their entries that recorded changes have ended."""
        by_entry: dict[str, list[Ending]] = {}
        for ending in endings:
            for slot in self._slots_of(target, ending.change):
                if slot.action in DRIFTING:
                    by_entry.setdefault(slot.name, []).append(ending)
        for name, found in by_entry.items():
            await self._store.update(name, partial(statuses.with_endings, endings=found))

    async def end_all(self, uid: str, end: End) -> None:
        """End whatever is live of an object that is gone."""
        for slot in self._store.ledger.about(uid):
            if slot.is_live:
                await self._store.update(slot.name, partial(_with_end, end=end))

    async def infer_ends(self, uid: str) -> None:
        """End an object's live entries by what it shows now, if the server may read it."""
        slots = [slot for slot in self._store.ledger.about(uid) if slot.action in DRIFTING]
        live = [index for index, slot in enumerate(slots) if slot.is_live]
        # The write after a live one may be what ended it.
        wanted = sorted({*live, *(index + 1 for index in live if index + 1 < len(slots))})
        entries = [stored for index in wanted if (stored := await self._store.read(slots[index].name))]
        if not entries:
            return
        target = entries[-1].spec.target
        try:
            found = await self._cluster.find(requesting.path_of(target))
        except ApiError as error:
            # The next sweep tries again.
            log.debug("could not read an object to see how its edits ended", cause=str(error))
            return
        resource = Resource.from_json(found) if found and found["metadata"].get("uid") == uid else None
        app = self._facts.argo.app(entries[-1].spec.app)
        is_replaced = app and resource and sync_of(resource, resource, app).method is Method.REPLACE
        replaced = (
            timestamp(app.last_sync.started) if app and is_replaced and app.last_sync.phase == "Succeeded" else ""
        )
        for name, ends in statuses.unseen_ends(entries, resource, replaced).items():
            if ends:
                known = {index: _with_revision(end, app) for index, end in ends.items()}
                await self._store.update(name, partial(statuses.with_ends, ends=known))

    def _slots_of(self, target: Target, change: Change) -> list[Slot]:
        ledger = self._store.ledger
        if change.version:
            return ledger.about(target.uid, version_number(change.version), version_number(change.version))
        # A creation is made against no version, and release 0.1.0 noted none.
        return [slot for slot in ledger.about(target.uid) if slot.time == seconds_at(change.time)]


def _with_end(stored: ManualEdit, end: End) -> Status:
    return statuses.with_ends(stored, dict.fromkeys(range(len(stored.spec.changes)), end))


def _with_revision(end: End, app: Application | None) -> End:
    """Add the revision of the Application's last sync, if a sync of that revision wrote the field."""
    if (
        app
        and end.user in names.ARGO_MANAGERS
        and end.time
        and seconds_at(end.time) >= app.last_sync.revision_since > 0
    ):
        return replace(end, revision=app.last_sync.revision)
    return end

"""Copies the stored history to the archive, in the order of its resourceVersions. No review waits for it."""

import asyncio
import random
import time
from collections.abc import Callable
from pathlib import Path

import asyncpg
import msgspec
import structlog

from webhook.archive import rows, schema
from webhook.archive.database import ArchiveError, Connection, connect
from webhook.archive.progress import Mark, Progress
from webhook.cluster.client import ApiError, Cluster
from webhook.context.facts import Facts
from webhook.history.ledger import Slot
from webhook.history.manual_edits import ManualEdit
from webhook.history.store import Store
from webhook.model.settings import Settings

log = structlog.get_logger()

# Each replica waits a time in this range, so that one mostly finds the work done by another.
_PAUSE, _PAUSE_AFTER_ERROR = (0.5, 1.5), 3
_COMMAND_SECONDS = 30
_BATCH_BYTES, _READS_AT_ONCE = 512 * 1024, 8
# For an entry of release 0.1.0 that has not been measured yet.
_UNKNOWN_BYTES = 64 * 1024


class Copier:
    def __init__(
        self, cluster: Cluster, store: Store, facts: Facts, settings: Settings, count_error: Callable[[str], None]
    ) -> None:
        self._store, self._facts, self._settings, self._count_error = store, facts, settings, count_error
        self._progress = Progress(cluster, settings.namespace)
        self._progress.mirror.on_change = self._tell_ledger
        # The store drops nothing before it knows what waits.
        store.mirrors.append(self._progress.mirror)
        store.ledger.archive_up_to(0)
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)
        self._advanced = time.monotonic()

    @property
    def backlog(self) -> int:
        return len(self._store.ledger.waiting)

    @property
    def stalled_seconds(self) -> float:
        """For how long entries have waited without any being copied."""
        return time.monotonic() - self._advanced if self.backlog else 0

    async def run(self) -> None:
        reported = ""
        while True:
            try:
                async with connect(url := await self._url(), command_seconds=_COMMAND_SECONDS) as connection:
                    archive = (await schema.migrate(connection)).archive_id
                    while await self._url() == url:
                        if not await self._copy_batch(connection, archive):
                            await asyncio.sleep(random.uniform(*_PAUSE))
                        reported = ""
            except Exception as error:
                self._count_error("archive")
                is_told = isinstance(error, ArchiveError | ApiError | OSError)
                if (cause := str(error) if is_told else type(error).__name__) != reported:
                    log.warning("could not copy to the archive; entries wait in the cluster", cause=cause)
                reported = cause
            self._advanced = self._advanced if self.backlog else time.monotonic()
            await asyncio.sleep(_PAUSE_AFTER_ERROR)

    async def _url(self) -> str:
        return (await asyncio.to_thread(Path(self._settings.archive.url_file).read_text, "utf-8-sig")).strip()

    def _tell_ledger(self) -> None:
        mark, ledger = self._progress.mark, self._store.ledger
        # Until the caches have loaded, the mark is taken for this installation's.
        copied = mark.copied if self._facts.installation in ("", mark.installation) else 0
        if copied > ledger.archived:
            self._advanced = time.monotonic()
        ledger.archive_up_to(copied)

    async def _copy_batch(self, connection: Connection, archive: str) -> bool:
        """Copy the oldest entries that wait. Return whether to go on at once."""
        if not (self._store.is_ready and self._facts.installation):
            return False
        mark = self._progress.mark
        if (mark.archive, mark.installation) != (archive, self._facts.installation):
            # It is another database than before, or the history was restored into another cluster.
            await self._progress.move(mark, Mark(archive, self._facts.installation))
            return False
        batch = self._next_batch()
        if not batch:
            self._advanced = time.monotonic()
            return False
        await self._add(connection, [edit for edit in await asyncio.gather(*map(self._read, batch)) if edit])
        # A replica that is killed before this leaves the batch to be added again, which changes nothing.
        return await self._progress.move(mark, mark._replace(copied=batch[-1].revision)) and self.backlog > len(batch)

    def _next_batch(self) -> list[Slot]:
        batch, size = [], 0
        for slot in self._store.ledger.waiting:
            batch.append(slot)
            size += slot.size or _UNKNOWN_BYTES
            if size >= _BATCH_BYTES:
                break
        return batch

    async def _read(self, slot: Slot) -> ManualEdit | None:
        try:
            async with self._reads:
                return await self._store.read(slot.name)
        except msgspec.ValidationError:
            self._give_up(slot.name)
            return None

    async def _add(self, connection: Connection, edits: list[ManualEdit]) -> None:
        """Add entries. One that the database can never take must not hold up the rest."""
        try:
            await rows.add(connection, edits, self._settings.cluster_name)
        except (asyncpg.DataError, asyncpg.ProgramLimitExceededError, ValueError):
            if len(edits) == 1:
                self._give_up(edits[0].metadata.name)
                return
            for edit in edits:
                await self._add(connection, [edit])

    def _give_up(self, name: str) -> None:
        self._count_error("archive_lost")
        log.error("an entry is malformed, and is left out of the archive", entry=name)

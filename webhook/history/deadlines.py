"""Keeps with an end: the notice before it, and the request that lets the webhook release their fields."""

import asyncio
import time
from collections.abc import Callable

import structlog

from webhook.admission.requests import Request
from webhook.cluster.client import ApiError, Cluster
from webhook.history import events, requesting
from webhook.history.ledger import Slot
from webhook.history.store import Store
from webhook.model.entry import Entry

log = structlog.get_logger()

# Events last an hour, and the one that exists is what keeps a notice from being given twice.
_EARLIEST_NOTICE = 1800
_LATEST_RELEASE = 86400
_PAUSE = 1


class Deadlines:
    def __init__(self, cluster: Cluster, store: Store, notify: Callable[[Entry, str], None]) -> None:
        self._cluster, self._store, self._notify = cluster, store, notify
        # By name, the entries whose notice is given, and with True those whose end has passed too.
        self._done: dict[str, bool] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            now = time.time()
            near = self._store.ledger.ending_between(now - _LATEST_RELEASE, now + _EARLIEST_NOTICE)
            self._done = {slot.name: self._done[slot.name] for slot in near if slot.name in self._done}
            for slot in near:
                is_over = now >= slot.until
                if now >= slot.until - (slot.until - slot.time) / 4 and self._done.get(slot.name) != is_over:
                    await self._attend(slot, is_over=is_over)

    async def _attend(self, slot: Slot, *, is_over: bool) -> None:
        try:
            stored = await self._store.read(slot.name) if self._stands(slot) else None
            if stored and is_over:
                await requesting.send(self._cluster, stored.spec.target, Request("release"))
            elif stored:
                notice = events.as_notice(stored.spec)
                await events.announce(self._cluster, notice, f"{slot.name}-ends")
                self._notify(notice, slot.name)
        except ApiError as error:
            if error.is_retryable:
                return
            # Another replica was first, the object is gone, or its kind is not one that the server may patch.
            if error.status not in (403, 404, 409):
                log.warning("could not attend to the end of a keep", entry=slot.name, cause=str(error))
        except ValueError:
            log.warning("skipped an entry that can't be read", entry=slot.name)
        self._done[slot.name] = is_over

    def _stands(self, slot: Slot) -> bool:
        """Tell whether the object still has a live edit, and nobody has kept or surfaced it since."""
        about = self._store.ledger.about(slot.uid)
        is_replaced = any(other.action in ("Keep", "Surface") and other.version > slot.version for other in about)
        return not is_replaced and any(other.is_live for other in about)

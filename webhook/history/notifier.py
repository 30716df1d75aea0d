"""The outgoing webhook. It has a queue of its own, so a slow receiver delays nothing else."""

import asyncio
import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aiohttp
import structlog
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from webhook.history import notices
from webhook.model.entry import Entry
from webhook.model.settings import Notify

log = structlog.get_logger()

_QUEUE_SIZE = 1000


def _is_retryable(error: BaseException) -> bool:
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status == 429 or error.status >= 500
    return isinstance(error, aiohttp.ClientConnectionError | TimeoutError)


class Notifier:
    def __init__(self, settings: Notify, count_error: Callable[[str], None]) -> None:
        self._settings, self._count_error = settings, count_error
        self._queue: asyncio.Queue[dict[str, Any]] = asyncio.Queue(_QUEUE_SIZE)

    def submit(self, entry: Entry) -> None:
        if not self._settings.url_file or (entry.action in ("Routine", "Sync") and not self._settings.routine):
            return
        if self._settings.format == "slack":
            # Escaped, a name can't become a mention or a link.
            body = {"text": html.escape(notices.sentence(entry), quote=False), "mrkdwn": False}
        else:
            body = {"time": entry.time, **notices.brief(entry)}
        try:
            self._queue.put_nowait(body)
        except asyncio.QueueFull:
            self._fail("the queue is full")

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10), trust_env=True) as session:
            while True:
                body = await self._queue.get()
                retrying = AsyncRetrying(
                    retry=retry_if_exception(_is_retryable),
                    stop=stop_after_attempt(6),
                    wait=wait_exponential(0.5),
                    reraise=True,
                )
                try:
                    await retrying(self._post, session, body)
                except (aiohttp.ClientError, OSError, ValueError) as error:
                    # The error's own text can hold the address, which is a credential.
                    self._fail(f"{type(error).__name__} {getattr(error, 'status', '')}".strip())
                self._queue.task_done()

    async def drain(self) -> None:
        await self._queue.join()

    async def _post(self, session: aiohttp.ClientSession, body: dict[str, Any]) -> None:
        url = await asyncio.to_thread(Path(self._settings.url_file).read_text, "utf-8-sig")
        async with session.post(url.strip(), json=body, raise_for_status=True):
            pass

    def _fail(self, cause: str) -> None:
        self._count_error("notify")
        log.warning("a notification was not delivered", cause=cause)

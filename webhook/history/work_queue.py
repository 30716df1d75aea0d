"""A queue bounded in jobs and in bytes, whose jobs can ask to be tried again later."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")

_WORKERS = 8
_LONGEST_WAIT = 0.1


class WorkQueue(Generic[Job]):
    """Runs `work` on jobs. It returns the seconds until the job's next try, or None when done, and must not raise."""

    def __init__(self, work: Callable[[Job], Awaitable[float | None]], most_jobs: int, most_bytes: int) -> None:
        self._work, self._most_jobs, self._most_bytes = work, most_jobs, most_bytes
        self._due: asyncio.Queue[tuple[Job, int]] = asyncio.Queue()
        self._idle = asyncio.Event()
        self._idle.set()
        self._bytes, self._resume_at = 0, 0.0
        self.length = 0

    def submit(self, job: Job, size: int, delay: float) -> bool:
        if self.length >= self._most_jobs or self._bytes + size > self._most_bytes:
            return False
        self.length += 1
        self._bytes += size
        self._idle.clear()
        asyncio.get_running_loop().call_later(delay, self._due.put_nowait, (job, size))
        return True

    def give_way(self, seconds: float) -> None:
        """Hold the workers back for a moment. Calls that follow each other closely add up."""
        now = time.monotonic()
        self._resume_at = min(max(self._resume_at, now) + seconds, now + _LONGEST_WAIT)

    async def run(self) -> None:
        await asyncio.gather(*(self._serve() for _ in range(_WORKERS)))

    async def drain(self) -> None:
        await self._idle.wait()

    async def _serve(self) -> None:
        while True:
            job, size = await self._due.get()
            while (pause := self._resume_at - time.monotonic()) > 0:  # noqa: ASYNC110 (the end keeps moving)
                await asyncio.sleep(max(pause, 0.005))
            delay = await self._work(job)
            if delay is not None:
                asyncio.get_running_loop().call_later(delay, self._due.put_nowait, (job, size))
                continue
            self.length -= 1
            self._bytes -= size
            if not self.length:
                self._idle.set()

"""A queue bounded in jobs and in bytes, whose jobs can ask to be tried again later."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")

# A job is about six requests in a row, so it takes this many to keep a distant API server busy.
_WORKERS = 32
_LONGEST_WAIT = 0.1
# In a queue that is half full, a source that has this share of it gets no more.
_CROWDED, _FAIR_SHARE = 1 / 2, 1 / 16


class WorkQueue(Generic[Job]):
    """Runs `work` on jobs. It returns the seconds until the job's next try, or None when done, and must not raise."""

    def __init__(self, work: Callable[[Job], Awaitable[float | None]], most_jobs: int, most_bytes: int) -> None:
        self._work, self._most_jobs, self._most_bytes = work, most_jobs, most_bytes
        self._due: asyncio.Queue[tuple[Job, int, str]] = asyncio.Queue()
        self._idle = asyncio.Event()
        self._idle.set()
        self._bytes, self._resume_at = 0, 0.0
        self._jobs_of, self._bytes_of = Counter[str](), Counter[str]()
        self.length = 0

    def submit(self, job: Job, size: int, source: str, delay: float) -> bool:
        """Queue a job, unless there is no room, or what is left is for other sources."""
        if self.length >= self._most_jobs or self._bytes + size > self._most_bytes:
            return False
        is_crowded = self._share(self.length, self._bytes) >= _CROWDED
        if is_crowded and self._share(self._jobs_of[source], self._bytes_of[source]) >= _FAIR_SHARE:
            return False
        self._count(size, source, 1)
        asyncio.get_running_loop().call_later(delay, self._due.put_nowait, (job, size, source))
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
            job, size, source = await self._due.get()
            while (pause := self._resume_at - time.monotonic()) > 0:  # noqa: ASYNC110 (the end keeps moving)
                await asyncio.sleep(max(pause, 0.005))
            delay = await self._work(job)
            if delay is None:
                self._count(size, source, -1)
            else:
                asyncio.get_running_loop().call_later(delay, self._due.put_nowait, (job, size, source))

    def _share(self, jobs: int, size: int) -> float:
        return max(jobs / self._most_jobs, size / self._most_bytes)

    def _count(self, size: int, source: str, sign: int) -> None:
        self.length += sign
        self._bytes += sign * size
        self._jobs_of[source] += sign
        self._bytes_of[source] += sign * size
        if not self._jobs_of[source]:
            del self._jobs_of[source], self._bytes_of[source]
        if self.length:
            self._idle.clear()
        else:
            self._idle.set()

"""Stands in for a Service: each new connection goes to a replica that its readiness probe last found ready."""

import asyncio
import itertools
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from tests.sandbox.driftstamp import Replica

# The chart's readiness probe.
_PERIOD, _TIMEOUT, _FAILURES = 2, 2, 2


class Balancer:
    def __init__(self, host, port):
        self._ready, self._turn = [], itertools.count()
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(asyncio.start_server(self._connect, host, port))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def add(self, replica):
        self._ready.append(replica.url)
        probed = Replica(replica.process, replica.url, None)
        threading.Thread(target=self._probe, args=(probed,), daemon=True).start()

    def remove(self, replica):
        """As when a Pod is deleted or its container exits. Open connections stay."""
        self._ready = [url for url in self._ready if url != replica.url]

    def _probe(self, replica):
        failures = 0
        while replica.process.poll() is None:
            time.sleep(_PERIOD)
            failures = 0 if replica.is_ready(_TIMEOUT) else failures + 1
            if failures >= _FAILURES:
                self.remove(replica)
            elif not failures and replica.url not in self._ready:
                self._ready.append(replica.url)
        self.remove(replica)

    async def _connect(self, reader, writer):
        with suppress(OSError, ZeroDivisionError):
            ready = self._ready
            address = urlsplit(ready[next(self._turn) % len(ready)])
            far_reader, far_writer = await asyncio.open_connection(address.hostname, address.port)
            await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
        writer.close()


async def _pipe(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
    writer.close()

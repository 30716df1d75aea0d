"""Child processes that end with their parent, however it ends."""

import ctypes
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait(what, holds, seconds=60):
    """The first true result of `holds`."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while time.monotonic() < deadline:
        if result := holds():
            return result
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    raise TimeoutError(f"waited {seconds} s for {what}")


class Processes:
    """Spawn from the main thread only: the kernel kills a child when the thread that made it ends."""

    def __init__(self, home):
        self._home = home
        self._running = []

    def spawn(self, name, argv, env=None, **options):
        with (self._home / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                [str(word) for word in argv],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **{"cwd": self._home} | options,
                # The Go programs spend much of two cores on collecting garbage, and memory is to spare.
                env={"GOGC": "300"} | os.environ | (env or {}),
                start_new_session=True,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        self._running.append(process)
        return process

    def kill(self, process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        while self._running:
            self.kill(self._running.pop())

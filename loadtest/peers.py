"""The servers that driftstamp is compared with."""

import sys
from pathlib import Path

import requests

from tests.sandbox.driftstamp import Replica
from tests.sandbox.processes import free_port, wait
from tests.sandbox.tools import program

HERE = Path(__file__).parent


def start_peer(box, name, prefix=()):
    """`name` is a policy's file, or "floor"."""
    port, certificate, key = free_port(), box.home / "serving.crt", box.home / "serving.key"
    argv = [sys.executable, HERE / "floor.py", port, certificate, key]
    if name != "floor":
        argv = [
            program("opa"),
            "run",
            "--server",
            "--skip-version-check",
            "--log-level=error",
            f"--addr=127.0.0.1:{port}",
        ]
        argv += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", HERE / "policies" / name]
    peer = Replica(box.processes.spawn(name, [*prefix, *argv]), f"https://127.0.0.1:{port}", None)

    def answers():
        try:
            return peer.request("GET", "/health") is not None
        except requests.ConnectionError:
            return False

    wait(name, answers)
    return peer


def memory(process, field="VmRSS"):
    """In MB."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6

"""The parts of a sandbox, started and stopped together."""

import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.sandbox.argocd import ArgoCD
from tests.sandbox.driftstamp import Driftstamp
from tests.sandbox.kubernetes import Kubernetes
from tests.sandbox.processes import Processes
from tests.sandbox.tools import ARGOCD, KUBERNETES, progress


class Sandbox:
    def __init__(self, home):
        self.home = home
        self.processes = Processes(home)
        self.kubernetes = Kubernetes(home, self.processes)
        self.argocd = ArgoCD(self.kubernetes, self.processes)
        self.driftstamp = Driftstamp(self.kubernetes, self.processes)


@contextmanager
def sandbox(*, argocd=True, driftstamp=True, controllers=True):
    """Its folder, with the logs, is kept if the block fails."""
    box = Sandbox(Path(tempfile.mkdtemp(prefix="driftstamp-")))
    # As an interrupt, it ends pytest too, which would take an exit for one test's failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep = False
    try:
        progress(f"Starting Kubernetes {KUBERNETES} in {box.home}")
        box.kubernetes.start(controllers)
        if argocd:
            progress(f"Starting Argo CD {ARGOCD}")
            box.argocd.start()
        if driftstamp:
            progress("Starting driftstamp")
            box.driftstamp.install()
            box.driftstamp.start()
        yield box
    except Exception:
        keep = True
        raise
    finally:
        box.processes.close()
        if not keep:
            shutil.rmtree(box.home, ignore_errors=True)

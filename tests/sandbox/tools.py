"""The programs that the sandbox runs, installed from conda-forge into .sandbox/."""

import asyncio
import fcntl
import os
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOME = ROOT / ".sandbox"

KUBERNETES = os.environ.get("SANDBOX_KUBERNETES", "1.34.3")
ARGOCD = os.environ.get("SANDBOX_ARGOCD", "3.4.3")

_PACKAGES = {
    "kube-apiserver": f"kubernetes-server=={KUBERNETES}",
    "kube-controller-manager": f"kubernetes-server=={KUBERNETES}",
    "kubectl": f"kubernetes-client=={KUBERNETES}",
    "argocd": f"argocd-cli=={ARGOCD}",
    "etcd": "etcd==3.4.16",
    "redis-server": "redis-server==8.8.0",
    "helm": "kubernetes-helm==3.19.0",
    "helm4": "kubernetes-helm==4.2.0",
    "kustomize": "kustomize==5.8.1",
    "jq": "jq==1.8.2",
    "prometheus": "prometheus==2.34.0",
    "postgres": "postgresql==18.6",
    "geckodriver": "geckodriver==0.37.1",
    # Its package counts on a desktop's libraries.
    "firefox": "firefox==157.0 gtk3 alsa-lib dbus xorg-libxtst fonts-conda-forge",
    "opa": "opa==1.17.0",
    "wrk": "wrk==4.2.0",
}


@cache
def program(name):
    """The program's path. It is installed on first use."""
    spec, *extras = _PACKAGES[name].split()
    prefix = HOME / "tools" / spec.replace("==", "-")
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            progress(f"Installing {spec}")
            asyncio.run(install([spec, *extras], prefix))
            (prefix / "complete").touch()
    return str(prefix / "bin" / name.replace("helm4", "helm"))


def progress(text):
    print(f"==> {text}", file=sys.__stderr__, flush=True)


async def install(specs, prefix):
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)

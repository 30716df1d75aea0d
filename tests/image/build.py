"""Building deploy/Containerfile without a registry, on a stand-in for its base image."""

import asyncio
import json
import re
import shutil
from pathlib import Path

from tests.sandbox.api import run
from tests.sandbox.tools import HOME, ROOT, install, progress

_CONTAINERFILE = ROOT / "deploy/Containerfile"
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def build(folder):
    """Return the image's root file system, and its configuration."""
    base, version = re.search(r"FROM (python:([\d.]+)-slim)", _CONTAINERFILE.read_text()).groups()

    def buildah(*arguments):
        storage = [f"--root={folder / 'images'}", f"--runroot={folder / 'state'}", "--storage-driver=vfs"]
        return run(["buildah", *storage, *arguments]).stdout.strip()

    stand_in = buildah("from", "scratch")
    buildah("copy", stand_in, _stand_in(version), "/")
    buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", stand_in)
    buildah("commit", "--rm", stand_in, base)
    progress("Building the image")
    # pip trusts what this machine trusts, and that stays out of the image.
    (folder / "pip.conf").write_text(f"[global]\ncert = {_CERTIFICATES}\n")
    trust = [f"--volume={_CERTIFICATES}:{_CERTIFICATES}:ro", f"--volume={folder / 'pip.conf'}:/etc/pip.conf:ro"]
    buildah("bud", "--isolation=chroot", "--pull-never", *trust, "-f", _CONTAINERFILE, "-t", "driftstamp", ROOT)
    config = json.loads(buildah("inspect", "--type=image", "driftstamp"))["OCIv1"]["config"]
    return Path(buildah("mount", buildah("from", "--pull-never", "driftstamp"))), config


def _stand_in(version):
    """Return a Debian with conda-forge's Python under /usr/local. It is kept for the next run."""
    root = HOME / f"base-{version}"
    if not (root / "complete").exists():
        progress(f"Making a stand-in for python:{version}-slim")
        shutil.rmtree(root, ignore_errors=True)
        run(["debootstrap", "--variant=minbase", "bookworm", root])
        shutil.rmtree(root / "usr/local")
        asyncio.run(install([f"python {version}.*", "pip"], root / "usr/local"))
        # The real base has none of these either. Some hold code that is meant not to compile.
        for tests in [path for path in (root / "usr/local/lib").rglob("test*") if path.name in ("test", "tests")]:
            shutil.rmtree(tests, ignore_errors=True)
        (root / "complete").touch()
    return root

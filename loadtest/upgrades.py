"""`make upgrades`: from release 0.1.0 to this one with each Helm, while people edit and selectors get rewritten."""

import sys
import time

from loadtest.faults import Fleet, Phase
from loadtest.output import table
from loadtest.workloads import add_app, create_synced
from tests.sandbox.api import run
from tests.sandbox.helm import HELMS, enforce_selectors, helm
from tests.sandbox.manifests import CHART
from tests.sandbox.objects import config_map
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import ROOT, progress

RELEASE, EDITS = "2d9486c", 2000
MUST_BE_NONE = ("Failed writes", "Bypasses", "Unstamped", "History lost", "History doubled")


def upgrade(version):
    with sandbox(argocd=False, driftstamp=False, controllers=False) as box:
        (old := box.home / "released").mkdir()
        run(["git", "archive", "--output", box.home / "released.tar", RELEASE], cwd=ROOT)
        run(["tar", "-xf", box.home / "released.tar", "-C", old])
        box.argocd.install()
        helm(
            box,
            version,
            "install",
            "driftstamp",
            old / CHART.relative_to(ROOT),
            "-n",
            "driftstamp",
            "--create-namespace",
        )
        box.driftstamp.connect()
        enforce_selectors(box)
        add_app(box, "strict", "block")
        (strict,) = create_synced(box, "strict", [config_map("guarded")])
        start = f"import sys; sys.path.insert(0, {str(old)!r}); from webhook.cli.main import main; main()"
        fleet, phase = Fleet(box, command=(sys.executable, "-c", start)), Phase(box, "shop", EDITS)
        bundle = box.driftstamp.bundle()

        def roll_out():
            helm(box, version, "upgrade", "driftstamp", CHART, "-n", "driftstamp")
            box.driftstamp.connect()
            time.sleep(3)  # a new image takes a while to start, and the old replicas serve the new hooks until then
            fleet.roll()

        phase.run(roll_out, strict)
        fleet.drain()
        assert box.driftstamp.bundle() == bundle
        return phase.tally()


def main():
    results = {}
    for version in HELMS:
        progress(version)
        results[version] = upgrade(version)
    table("Upgrades", ["With", *results["Helm 3"]], [[name, *row.values()] for name, row in results.items()])
    missed = [f"{name}: {column}" for name, row in results.items() for column in MUST_BE_NONE if row[column]]
    sys.exit(f"Goals missed: {missed}" if missed else 0)


if __name__ == "__main__":
    main()

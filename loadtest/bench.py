"""`make bench`: prints the tables of docs/performance.md."""

import argparse
import compileall
from pathlib import Path

from loadtest import archive, commands, features, footprint, latency, refresh, scaling, sustained, throughput
from tests.sandbox.tools import HOME, ROOT

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (sustained, refresh, latency, throughput, scaling, footprint, commands, features, archive)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seconds", type=int, default=3, help="for each throughput measurement")
    parser.add_argument("--soak", type=int, default=120, help="seconds of the memory soak")
    parser.add_argument("--chart", type=Path, default=HOME / "throughput.svg")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part called {', '.join(unknown)}")
    # An install compiles the package, and an editable one does not.
    for package in ("webhook", "certs"):
        compileall.compile_dir(ROOT / package, quiet=1)
    for name in options.parts or PARTS:
        PARTS[name].main(options)


if __name__ == "__main__":
    main()

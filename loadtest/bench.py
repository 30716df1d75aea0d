"""`make bench`: prints the tables of docs/performance.md."""

import argparse
from pathlib import Path

from loadtest import archive, commands, footprint, latency, scaling, throughput
from tests.sandbox.tools import HOME

PARTS = {
    part.__name__.rpartition(".")[2]: part for part in (throughput, latency, scaling, footprint, commands, archive)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seconds", type=int, default=3, help="for each throughput measurement")
    parser.add_argument("--soak", type=int, default=600, help="seconds of the memory soak")
    parser.add_argument("--chart", type=Path, default=HOME / "throughput.svg")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part called {', '.join(unknown)}")
    for name in options.parts or PARTS:
        PARTS[name].main(options)


if __name__ == "__main__":
    main()

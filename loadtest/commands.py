"""Each command's time, beside kubectl doing the same reading."""

import itertools
import json
import statistics
import sys
from collections import defaultdict

from loadtest.output import table
from loadtest.workloads import add_app, create_synced, in_threads, mixed_manifest
from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox

COUNTS = (1000, 10_000)
# A child starts with its parent's peak memory, so a small process does the measuring.
_MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "w"), check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def timed(box, commands, repeats):
    return measured(commands, repeats, box.home, box.driftstamp.environment(box.kubernetes.admin))


def measured(commands, repeats, folder, environment=None):
    """Each command's median time and peak memory. They take turns, so a change in the machine's speed hits all."""
    runs = defaultdict(list)
    for _, (name, argv) in itertools.product(range(repeats), commands.items()):
        printed = run([sys.executable, "-S", "-c", _MEASURE, folder / name, *argv], env=environment).stdout
        runs[name].append(tuple(map(float, printed.split())))
    columns = {name: tuple(zip(*figures, strict=True)) for name, figures in runs.items()}
    return {
        name: f"{statistics.median(seconds):.2f} s, {max(kilobytes) * 1024 / 1e6:.0f} MB"
        for name, (seconds, kilobytes) in columns.items()
    }


def ours(commands):
    return {name: [COMMAND, *flags.split()] for name, flags in commands.items()}


def measure(count):
    """A tenth of the objects have recorded drift, and another tenth an edit that no webhook saw."""
    with sandbox(argocd=False, controllers=False, driftstamp=False) as box:
        box.argocd.install()
        add_app(box, "shop")
        objects = create_synced(box, "shop", map(mixed_manifest, range(count)))

        def label(client, item):
            return client.patch(item, {"metadata": {"labels": {"by": "hand"}}}, fieldManager="kubectl-label")

        in_threads(box.kubernetes.alice, label, objects[1::10])
        box.driftstamp.install()
        replica = box.driftstamp.start()
        in_threads(box.kubernetes.alice, label, objects[::10])
        wait("the history", lambda: not replica.metric("driftstamp_history_queue_length"), 120)

        kinds = box.kubernetes.admin.kubectl("api-resources", "--verbs=list,patch", "-oname").stdout.split()
        kinds = [kind for kind in kinds if not kind.startswith(("events", "leases")) and "driftstamp" not in kind]
        loop = f"for kind in {' '.join(kinds)}; do kubectl get $kind -A -l driftstamp.dev/drifted=true -ojson; done"
        whole = "kubectl get --show-managed-fields"
        theirs = {
            "kubectl get -l, looped": ["bash", "-ec", loop],
            whole: ["kubectl", "get", ",".join(kinds), "-A", "-ojson", "--show-managed-fields"],
        }
        listings = ours({name: f"{name} -ojson" for name in ("scan -A", "list -A", "history -A")}) | {
            # Each output is kept in a file with the command's name.
            "scan -f": [COMMAND, "scan", "-ojson", "-f", box.home / whole],
            "history --audit-log": [COMMAND, "history", "-ojson", "--audit-log", box.kubernetes.audit_log],
        }
        one = "-n shop deploy/object0"
        others = {name: f"{name} {one}" for name in ("show", "export", "explain")}
        others |= {"report -A": "report -A --html -", "doctor": "doctor", "--help": "--help"}
        results = timed(box, theirs | listings | ours(others), 7)
        for name in listings:
            assert len(json.loads((box.home / name).read_text())["items"]) == count // 10, name
        results |= timed(box, ours({"unlock": "unlock shop --reason bench", "lock": "lock shop"}), 7)
        results |= timed(box, ours({"accept": f"accept {one}", "surface --all": "surface --all -A --yes"}), 1)
        box.driftstamp.uninstall()
        return results | timed(box, ours({"cleanup -A": "cleanup -A --yes"}), 1)


def main(_):
    columns = [measure(count) for count in COUNTS]
    rows = [[f"`{name}`", *(column[name] for column in columns)] for name in columns[0]]
    table("Commands", ["Command", *(f"{count:,} objects" for count in COUNTS)], rows)

"""Each command's time, beside kubectl doing the same reading."""

import compileall
import json
import statistics
import sys

from loadtest.output import table
from loadtest.workloads import add_app, create_synced, in_threads, sized_deployment
from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.objects import config_map, service
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import ROOT

COUNTS = (1000, 10_000)
# A child starts with its parent's peak memory, so a small process does the measuring.
_MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "w"), check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def timed(box, argv, repeats=5):
    """The median time with the peak memory, and the output."""
    file, environment = box.home / "output", box.driftstamp.environment(box.kubernetes.admin)
    runs = [run([sys.executable, "-S", "-c", _MEASURE, file, *argv], env=environment).stdout for _ in range(repeats)]
    seconds, kilobytes = zip(*(map(float, output.split()) for output in runs), strict=True)
    return f"{statistics.median(seconds):.2f} s, {max(kilobytes) * 1024 / 1e6:.0f} MB", file.read_text()


def manifest(number):
    name = f"object{number}"
    return (
        sized_deployment(name, "small")
        if number % 3 == 0
        else config_map(name)
        if number % 3 == 1
        else service(name, clusterIP="None")
    )


def measure(count):
    """A tenth of the objects have recorded drift, and another tenth an edit that no webhook saw."""
    with sandbox(argocd=False, controllers=False, driftstamp=False) as box:
        box.argocd.install()
        add_app(box, "shop")
        objects = create_synced(box, "shop", map(manifest, range(count)))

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
        results = {"kubectl get -l, looped": timed(box, ["bash", "-ec", loop], 3)[0]}
        results["kubectl get --show-managed-fields"], saved = timed(
            box, ["kubectl", "get", ",".join(kinds), "-A", "-ojson", "--show-managed-fields"]
        )
        (box.home / "saved.json").write_text(saved)
        del saved
        for command in (
            "scan -A",
            "list -A",
            "history -A",
            f"scan -f {box.home}/saved.json",
            f"history --audit-log {box.kubernetes.audit_log}",
        ):
            results[command.split(" /")[0]], output = timed(box, [COMMAND, *command.split(), "-ojson"])
            assert len(json.loads(output)["items"]) == count // 10, command
        one = "-n shop deploy/object0"
        for name, command in {
            "--help": "--help",
            "show": f"show {one}",
            "export": f"export {one}",
            "explain": f"explain {one}",
            "report -A": "report -A --html -",
            "doctor": "doctor",
            "unlock": "unlock shop --reason bench",
            "lock": "lock shop",
            "accept": f"accept {one}",
            "surface --all": "surface --all -A --yes",
        }.items():
            results[name] = timed(box, [COMMAND, *command.split()], 1 if name in ("accept", "surface --all") else 5)[0]
        box.driftstamp.uninstall()
        results["cleanup -A"] = timed(box, [COMMAND, "cleanup", "-A", "--yes"], 1)[0]
        return results


def main(_):
    # An install compiles the package, and an editable one does not.
    for package in ("webhook", "certs"):
        compileall.compile_dir(ROOT / package, quiet=1)
    columns = [measure(count) for count in COUNTS]
    rows = [[f"`{name}`", *(column[name] for column in columns)] for name in columns[0]]
    table("Commands", ["Command", *(f"{count:,} objects" for count in COUNTS)], rows)

"""Edits a second through the real API server, until every entry is stored and the index is current."""

import time
from pathlib import Path

from loadtest.output import table
from loadtest.workloads import add_app, create_synced, in_threads, sized_deployment
from tests.sandbox.objects import with_env
from tests.sandbox.sandbox import sandbox

OBJECTS = 1000
_TICKS_A_SECOND = 100
# Each round's namespace, its edit, and the entries and the drifted objects that there must be afterwards.
ROUNDS = {
    "In mode `off`": ("unwatched", with_env("DEBUG"), 0, 0),
    "A first edit": ("shop", with_env("DEBUG"), OBJECTS, OBJECTS),
    "The same field again, which ends the first entry": ("shop", with_env("DEBUG", "2"), 2 * OBJECTS, OBJECTS),
}


def processor_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / _TICKS_A_SECOND


def measure(box, targets, patch):
    replica = box.driftstamp.replica
    parts = [[replica.process], [box.kubernetes.api_server, box.kubernetes.etcd]]
    before, started = [sum(map(processor_seconds, part)) for part in parts], time.perf_counter()
    in_threads(box.kubernetes.alice, lambda client, target: client.patch(target, patch, "strategic"), targets)
    while replica.metric("driftstamp_history_queue_length"):
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    spent = [sum(map(processor_seconds, part)) - earlier for part, earlier in zip(parts, before, strict=True)]
    return [f"{len(targets) / seconds:.0f}", *(f"{each / len(targets) * 1000:.1f}" for each in spent)]


def check(box, entries, drifted):
    admin, history = box.kubernetes.admin, box.driftstamp.history("shop", action="Edit")
    assert len(history) == len(admin.list("driftstamp.dev/v1alpha1", "RecentEdit", "shop")) == entries
    assert all(entry["outcome"] == "Confirmed" for entry in history)
    assert sum(entry["end"] == "live" for entry in history) == drifted
    assert len(admin.list("driftstamp.dev/v1alpha1", "DriftedObject", "shop")) == drifted
    assert box.driftstamp.replica.metric("driftstamp_errors_total") == 0


def main(_):
    rows = []
    with sandbox(argocd=False, controllers=False, driftstamp=False) as box:
        box.argocd.install()
        targets = {}
        for namespace, mode in (("unwatched", "off"), ("shop", None)):
            add_app(box, namespace, mode)
            manifests = (sized_deployment(f"web{number}", "small") for number in range(OBJECTS))
            targets[namespace] = create_synced(box, namespace, manifests)
        box.driftstamp.install()
        box.driftstamp.start()
        for name, (namespace, patch, entries, drifted) in ROUNDS.items():
            rows.append([name, *measure(box, targets[namespace], patch)])
            check(box, entries, drifted)
    table("Sustained edits", ["", "Edits a second", "driftstamp, ms an edit", "API server and etcd, ms an edit"], rows)

"""Start-up time, and memory with full caches through a soak of real edits."""

import itertools
import time

from loadtest.output import table
from loadtest.peers import memory
from loadtest.workloads import (
    add_app,
    application,
    as_synced,
    create_as_argo,
    create_synced,
    in_threads,
    sized_deployment,
)
from tests.sandbox.api import reference
from tests.sandbox.objects import config_map, with_env
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox

COUNT, RESOURCES_PER_APP, DRIFTED_PER_APP = 5000, 20, 2
EDITS_A_SECOND = 20


def start(box):
    box.driftstamp.stop()
    started = time.monotonic()
    replica = box.driftstamp.replica = box.driftstamp.spawn().wait_until_ready()
    return replica, f"ready in {time.monotonic() - started:.1f} s"


def megabytes(replica):
    return [f"{memory(replica.process, field):.0f}" for field in ("VmRSS", "RssAnon")]


def add_drift(box):
    replica = box.driftstamp.replica
    teams = itertools.product((f"team{n}" for n in range(COUNT)), range(DRIFTED_PER_APP))
    objects = [as_synced(config_map(f"c{number}"), team, team) for team, number in teams]
    in_threads(box.kubernetes.stagehand, create_as_argo, objects)
    box.driftstamp.wait_until_called()
    # A hundred at a time, so that what is measured is the caches and not a queue.
    for first in range(0, len(objects), 100):
        edited = objects[first : first + 100]
        in_threads(box.kubernetes.alice, lambda client, item: client.patch(item, {"data": {"by": "hand"}}), edited)
        wait("the history", lambda: not replica.metric("driftstamp_history_queue_length"))


def main(options):
    with sandbox(argocd=False, controllers=False) as box:
        box.argocd.install()
        add_app(box, "shop")
        replica, ready = start(box)
        rows = [["A small cluster", ready, *megabytes(replica)]]
        box.driftstamp.stop()
        argo, alice, labels = box.kubernetes.stagehand, box.kubernetes.alice, {"driftstamp.dev/mode": "audit"}
        in_threads(
            argo,
            lambda client, n: client.create(reference("v1", "Namespace", f"team{n}", labels=labels)),
            range(COUNT),
        )
        in_threads(argo, lambda client, n: client.create(application(f"team{n}", RESOURCES_PER_APP)), range(COUNT))
        targets = create_synced(box, "shop", (sized_deployment(f"web{n}", "medium") for n in range(50)))
        replica, ready = start(box)
        rows.append([f"{COUNT:,} Applications and namespaces", ready, *megabytes(replica)])
        add_drift(box)
        rows.append([f"And {COUNT * DRIFTED_PER_APP:,} drifted objects", "each with its entry", *megabytes(replica)])
        counter, started = itertools.count(), time.monotonic()
        for half in (1, 2):
            while time.monotonic() < started + options.soak * half / 2:
                number = next(counter)
                alice.patch(targets[number % len(targets)], with_env("DEBUG", str(number)), "strategic")
                argo.patch(application(f"team{number % COUNT}"), {"status": {"reconciledAt": str(number)}})
                time.sleep(max(0, started + number / EDITS_A_SECOND - time.monotonic()))
            rows.append([f"After {options.soak * half // 2} s more", f"{number + 1:,} edits", *megabytes(replica)])
        assert replica.metric("driftstamp_errors_total") == 0
        replica, ready = start(box)
        wait("the index", lambda: replica.metric("driftstamp_drifted_fields") > COUNT * DRIFTED_PER_APP)
        rows.append(["A new replica there", ready, *megabytes(replica)])
    table("Memory", ["When", "", "Resident MB", "Of that, not shared"], rows)

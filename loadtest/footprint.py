"""Start-up time, and memory with full caches through a soak of real edits."""

import itertools
import time

from loadtest.output import table
from loadtest.peers import memory
from loadtest.workloads import add_app, application, create_synced, in_threads, sized_deployment
from tests.sandbox.api import reference
from tests.sandbox.objects import with_env
from tests.sandbox.sandbox import sandbox

COUNT, RESOURCES_PER_APP = 5000, 20
EDITS_A_SECOND = 20


def start(box):
    box.driftstamp.stop()
    started = time.monotonic()
    replica = box.driftstamp.replica = box.driftstamp.spawn().wait_until_ready()
    return replica, f"ready in {time.monotonic() - started:.1f} s"


def main(options):
    with sandbox(argocd=False, controllers=False) as box:
        box.argocd.install()
        add_app(box, "shop")
        replica, ready = start(box)
        rows = [["A small cluster", ready, f"{memory(replica.process):.0f}"]]
        box.driftstamp.stop()
        admin, alice, labels = box.kubernetes.admin, box.kubernetes.alice, {"driftstamp.dev/mode": "audit"}
        in_threads(
            admin,
            lambda client, n: client.create(reference("v1", "Namespace", f"team{n}", labels=labels)),
            range(COUNT),
        )
        in_threads(admin, lambda client, n: client.create(application(f"team{n}", RESOURCES_PER_APP)), range(COUNT))
        targets = create_synced(box, "shop", (sized_deployment(f"web{n}", "medium") for n in range(50)))
        replica, ready = start(box)
        rows.append([f"{COUNT:,} Applications and namespaces", ready, f"{memory(replica.process):.0f}"])
        counter, started = itertools.count(), time.monotonic()
        for fifth in range(1, 6):
            while time.monotonic() < started + options.soak * fifth / 5:
                number = next(counter)
                alice.patch(targets[number % len(targets)], with_env("DEBUG", str(number)), "strategic")
                admin.patch(application(f"team{number % COUNT}"), {"status": {"reconciledAt": str(number)}})
                time.sleep(max(0, started + number / EDITS_A_SECOND - time.monotonic()))
            rows.append(
                [f"After {options.soak * fifth // 5} s", f"{number + 1:,} edits", f"{memory(replica.process):.0f}"]
            )
        assert replica.metric("driftstamp_errors_total") == 0
    table("Memory", ["When", "", "Resident MB"], rows)

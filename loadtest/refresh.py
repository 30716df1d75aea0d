"""Argo CD's hard refresh of clean objects, under client-side apply with server-side diff."""

import random
import statistics
import time
from collections import defaultdict

from loadtest.output import table
from loadtest.workloads import mixed_manifest
from tests.sandbox.application import Application
from tests.sandbox.sandbox import sandbox

OBJECTS, ROUNDS = 120, 9
_REFRESH = "argocd.argoproj.io/refresh"


def hard_refresh(box, app):
    """The seconds that it takes, and the calls that it makes."""
    before, started = box.driftstamp.replica.metric("driftstamp_reviews_total"), time.perf_counter()
    box.kubernetes.stagehand.patch(app.manifest, {"metadata": {"annotations": {_REFRESH: "hard"}}})
    while _REFRESH in app.live()["metadata"]["annotations"]:
        time.sleep(0.025)
    seconds = time.perf_counter() - started
    assert not app.out_of_sync()
    return seconds, box.driftstamp.replica.metric("driftstamp_reviews_total") - before


def in_turns(box, apps):
    samples, shuffle = defaultdict(list), random.Random(1).sample
    for _ in range(ROUNDS):
        for mode in shuffle(list(apps), len(apps)):
            samples[mode].append(hard_refresh(box, apps[mode]))
            time.sleep(0.3)
    return {mode: list(map(statistics.median, zip(*samples[mode], strict=True))) for mode in apps}


def main(_):
    rows = []
    with sandbox(controllers=False) as box:
        apps = {mode: Application(box.argocd, mode, "client-ssd", mode=mode) for mode in ("off", "audit", "surface")}
        for app in apps.values():
            app.deploy(*map(mixed_manifest, range(OBJECTS)))
        for default in ("surface", "audit"):
            box.driftstamp.install({"settings": {"defaultMode": default}})
            box.driftstamp.start()
            found = in_turns(box, apps)
            rows += [
                [default, mode, f"{seconds:.2f}", f"{seconds / found['off'][0]:.2f}x", int(calls)]
                for mode, (seconds, calls) in found.items()
            ]
    table("A hard refresh", ["`defaultMode`", "The namespace's label", "Seconds", "Against `off`", "Calls"], rows)

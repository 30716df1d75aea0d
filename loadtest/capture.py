"""Reviews as the real API server sends them, for objects that the real Argo CD synced."""

import json
from dataclasses import dataclass

from loadtest.workloads import SIZES, sized_deployment, sized_widget
from tests.sandbox.application import Application
from tests.sandbox.objects import DEFINITIONS, with_env
from tests.sandbox.other_webhook import other_webhook


@dataclass
class Case:
    name: str
    body: bytes
    # What driftstamp's metrics call the right answer.
    decision: str
    path: str = "/mutate"


def capture(box):
    box.kubernetes.define(*DEFINITIONS)
    alice, bob, bodies = box.kubernetes.alice, box.kubernetes.bob, []

    def last(wanted=lambda request: True):
        return next(body for body in reversed(bodies) if wanted(json.loads(body)["request"]))

    def edit(user, manifest, patch, style="strategic"):
        user.patch(manifest, patch, style, fieldManager="kubectl-patch")
        return last(lambda request: "@" in request["userInfo"]["username"])

    def by_argo(*, dry_run):
        return last(
            lambda request: (
                request["name"] == "medium"
                and request["dryRun"] == dry_run
                and "argocd" in request["userInfo"]["username"]
            )
        )

    apps = {mode: Application(box.argocd, f"bench-{mode}", mode) for mode in ("client", "server", "client-ssd")}
    for app in apps.values():
        app.deploy(*(sized_deployment(size, size) for size in SIZES), sized_widget("custom"))
    cases = []
    with other_webhook(box, "capture", None, ["deployments", "widgets"], bodies.append):
        for size in SIZES:
            for mode in ("client", "server"):
                cases.append(
                    Case(f"{size}, {mode}-side", edit(alice, apps[mode].git[size], with_env("DEBUG")), "stamped")
                )
            cases.append(Case(f"{size}, second edit", edit(bob, apps["client"].git[size], with_env("MORE")), "stamped"))
        custom = edit(alice, apps["client"].git["custom"], {"spec": {"limits": {"memory": "1Gi"}}}, "merge")
        cases += [
            Case("custom resource", custom, "stamped"),
            Case("denial", cases[3].body, "denied", "/validate/strict"),
        ]
        restart = {"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}
        diffed = apps["client-ssd"]
        cases.append(Case("restart", edit(alice, diffed.git["medium"], restart), "allowed"))
        diffed.refresh()
        cases.append(Case("Argo CD's dry run", by_argo(dry_run=True), "allowed"))
        apps["client"].sync()
        cases.append(Case("Argo CD's sync", by_argo(dry_run=False), "updated"))
    return cases

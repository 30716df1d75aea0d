"""`make demo`: the same edit without driftstamp and with it."""

import argparse
import difflib
import signal
from contextlib import suppress
from pathlib import Path

import yaml

from tests.sandbox.application import Application
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.objects import LAST_APPLIED, deployment, is_clean
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox
from tests.sandbox.team_app import TeamApp
from tests.sandbox.tools import program, progress


def show(command, done):
    print(f"$ {command}\n{done.stderr}{done.stdout}", flush=True)


def set_env(box, variable, namespace="shop"):
    arguments = ("-n", namespace, "set", "env", "deploy/web", variable)
    show("kubectl " + " ".join(arguments), box.kubernetes.alice.kubectl(*arguments))


def driftstamp(box, *arguments):
    show("driftstamp " + " ".join(arguments), box.driftstamp.command(*arguments))


def variables(app):
    return [entry["name"] for entry in app["web"]["spec"]["template"]["spec"]["containers"][0]["env"]]


def argo_diff(app):
    sides = app.diff("web")
    for side in sides:
        side["metadata"].pop("managedFields", None)
        side["metadata"]["annotations"].pop(LAST_APPLIED, None)
    lines = difflib.unified_diff(*(yaml.safe_dump(side, width=200).splitlines() for side in sides), n=0)
    return "\n".join(line for line in list(lines)[2:] if not line.startswith("@@"))


def tell_story(box):
    app = Application(box.argocd, "shop").deploy(deployment("web"))
    progress("Without driftstamp, alice adds a variable by hand")
    set_env(box, "UNSEEN=1")
    assert not app.refresh()
    app.sync()
    print(f"Argo CD says Synced. After a sync the variables are still {variables(app)}.\n")
    driftstamp(box, "scan", "-n", "shop")

    progress("Installing driftstamp. alice adds another")
    box.driftstamp.install()
    box.driftstamp.start()
    set_env(box, "DEBUG=1")
    app.wait_for("OutOfSync")
    print(f"Argo CD says OutOfSync, and its diff is:\n{wait('the diff', lambda: argo_diff(app))}\n")
    driftstamp(box, "show", "-n", "shop", "deploy/web")

    progress("A sync reverts the edit, and the history keeps it")
    app.sync()
    app.wait_for("Synced")
    assert "DEBUG" not in variables(app) and is_clean(app["web"])
    print(f"Argo CD says Synced, and the variables are {variables(app)}.\n")
    wait("the history", lambda: box.driftstamp.history("shop"))
    driftstamp(box, "history", "-n", "shop")


def heal_beside_an_autoscaler(box):
    ignored = [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]
    app = TeamApp(box.argocd, "checkout", automated={"selfHeal": True}, ignoreDifferences=ignored)
    app.deploy(deployment("web", replicas=1))
    autoscaler = box.kubernetes.admin.acting_as("system:serviceaccount:kube-system:horizontal-pod-autoscaler")
    autoscaler.patch(app.git["web"], {"spec": {"replicas": 7}}, subresource="/scale")
    progress("Another app has self-heal. Git says 1 replica, and an autoscaler has made it 7")
    set_env(box, "DEBUG=1", app.namespace)
    app.settle()
    replicas = app["web"]["spec"]["replicas"]
    assert ("DEBUG" in variables(app), replicas) == (False, 7)
    print(f"Self-heal has run. The variables are {variables(app)}, and there are still {replicas} replicas.\n")


def keep_a_hotfix(box):
    app = TeamApp(box.argocd, "payments", automated={"selfHeal": True}).deploy(deployment("web"))

    def image():
        return app["web"]["spec"]["template"]["spec"]["containers"][0]["image"]

    progress("An incident, in a third app with self-heal. alice changes the image that Git declares")
    driftstamp(box, "unlock", app.namespace, "--reason", "checkout is timing out")
    arguments = ("-n", app.namespace, "set", "image", "deploy/web", "app=app:1.0.1")
    show("kubectl " + " ".join(arguments), box.kubernetes.alice.kubectl(*arguments))
    app.sync_again()
    assert (image(), app.refresh()) == ("app:1.0.1", {"web"})
    print(f"Self-heal has run. The image is still {image()}, and Argo CD says OutOfSync.\n")
    driftstamp(box, "export", "-n", app.namespace, "deploy/web", "--into", str(app.folder.parent))

    progress("She commits that")
    assert not app.point_at_head().settle()
    assert (image(), is_clean(app["web"])) == ("app:1.0.1", True)
    print("Argo CD says Synced, and the record is gone.\n")
    wait("the history", lambda: box.driftstamp.history(app.namespace, end="adopted"))
    driftstamp(box, "history", "-n", app.namespace, "deploy/web", "-o", "diff")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--once", action="store_true", help="exit after the story")
    once = parser.parse_args().once
    with suppress(KeyboardInterrupt), sandbox(driftstamp=False) as box:
        tell_story(box)
        heal_beside_an_autoscaler(box)
        keep_a_hotfix(box)
        if not once:
            print("The cluster stays up until Ctrl-C. In another terminal:\n")
            print(f"  export KUBECONFIG={box.kubernetes.alice.kubeconfig}")
            print(f'  export PATH={COMMAND.parent}:{Path(program("kubectl")).parent}:"$PATH"')
            print("  kubectl -n shop set env deploy/web COLOUR=red")
            print("  driftstamp list -A", flush=True)
            signal.pause()


if __name__ == "__main__":
    main()

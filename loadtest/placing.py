"""Tries `export --into` with the same everyday edits on the first Deployment of each chart or overlay that is named."""

import argparse
import os
import time
from pathlib import Path

from loadtest.output import table
from tests.sandbox.tools import program
from webhook.argo.sources import Source, Sources
from webhook.export.goal import Goal
from webhook.export.images import Image
from webhook.export.place import place
from webhook.export.workspace import workspace
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import parse
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import Change

POD = "spec.template.spec"


def edits(manifest):
    first = manifest["spec"]["template"]["spec"]["containers"][0]
    container, document = f"{POD}.containers[name={first['name']}]", Document(manifest)
    values = {
        "spec.replicas": 7,
        f"{container}.image": Image.parse(first["image"]).repository + ":9.9.9",
        f"{container}.imagePullPolicy": "Never",
        f"{container}.resources.limits.memory": "3Gi",
        f"{container}.resources.requests.cpu": "750m",
        f"{container}.env[name=POOL_SIZE]": {"name": "POOL_SIZE", "value": "50"},
        f"{container}.args": [*first.get("args", ()), "--pool-size=50"],
        f"{container}.livenessProbe.timeoutSeconds": 17,
        f"{POD}.nodeSelector.pool": "large",
        f"{POD}.tolerations": [{"key": "spot", "operator": "Exists"}],
        f"{POD}.priorityClassName": "urgent",
        f"{POD}.terminationGracePeriodSeconds": 77,
        "spec.template.metadata.annotations.incident": "7",
        "metadata.labels.team": "shop",
    }
    for path, new in values.items():
        old = document.get(parse(path))
        if "Probe" not in path or first.get("livenessProbe"):
            yield Change(path, "add" if old is ABSENT else "replace", old, new)


def trial(clone, path):
    app, placed, wider, missed, seconds = Sources("shop", "shop", (Source(path=path),)), 0, 0, [], []
    with workspace(clone) as work:
        folder = work.inside(path)
        is_chart = (folder / "Chart.yaml").exists()
        rendered = work.render(
            ["helm", "template", "shop", folder, "-nshop"] if is_chart else ["kubectl", "kustomize", folder]
        )
        manifest = next(found for found in rendered if found["kind"] == "Deployment")
        metadata = manifest["metadata"]
        for change in edits(manifest):
            started = time.monotonic()
            try:
                target = Target("apps/v1", "Deployment", metadata["name"], metadata.get("namespace", "shop"))
                notes = place(Goal(target, [change]), work, app)
                placed, wider = placed + 1, wider + bool(notes)
            except InputError as error:
                missed.append(str(error))
            seconds.append(time.monotonic() - started)
            work.undo()
    print(*missed, sep="\n")
    return [path, len(seconds), placed, wider, f"{sorted(seconds)[len(seconds) // 2]:.1f}", f"{max(seconds):.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="CLONE:FOLDER")
    os.environ["PATH"] += "".join(os.pathsep + str(Path(program(name)).parent) for name in ("helm", "kubectl"))
    rows = [trial(Path(clone), path) for clone, path in (source.split(":") for source in parser.parse_args().sources)]
    table("Placing", ["Source", "Edits", "Placed", "With other changes", "Median s", "Longest s"], rows)


if __name__ == "__main__":
    main()

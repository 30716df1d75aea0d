"""`keep`, `export --into`, the condition and `history`, each on a usual input and on larger ones."""

import json
import random
import time

from loadtest import archive
from loadtest.commands import ours, timed
from loadtest.footprint import start
from loadtest.output import table
from loadtest.peers import memory
from loadtest.workloads import add_app, application, create_synced, in_threads, sized_deployment
from tests.sandbox.objects import config_map, in_container, with_env
from tests.sandbox.processes import wait
from tests.sandbox.repository import Repository
from tests.sandbox.sandbox import sandbox
from webhook.history import manual_edits
from webhook.model.record import encode
from webhook.model.settings import Settings

IMAGE = "example.com/shop/web:1.2.3"
# At the most, the entries take half of the budget, and their copies the rest.
FULL = Settings().history.budget // 2


def time_keep(box):
    add_app(box, "kept")
    for size in ("small", "large"):
        (target,) = create_synced(box, "kept", [sized_deployment(size, size)])
        box.kubernetes.alice.patch(target, with_env("DEBUG"), "strategic")
        figure = timed(box, ours({"keep": f"keep -n kept deploy/{size} --reason bench"}), 3)["keep"]
        yield "`keep`", f"A {size} Deployment", figure


def write_source(folder, tool, manifests):
    files = {f"{manifest['metadata']['name']}.yaml": json.dumps(manifest, indent=2) for manifest in manifests}
    if tool == "kustomize":
        files["kustomization.yaml"] = "resources:\n" + "".join(f"  - {name}\n" for name in files)
    elif tool == "helm":
        files = {f"templates/{name}": text.replace(IMAGE, "{{ .Values.image }}") for name, text in files.items()}
        files |= {"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n", "values.yaml": f"image: {IMAGE}\n"}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def time_export(box):
    for tool, count in ((tool, count) for tool in ("plain", "kustomize", "helm") for count in (30, 300)):
        app, manifest = f"{tool}{count}", sized_deployment("web", "medium")
        clone = Repository(box.home / app)
        others = (config_map(f"other{n}", **{f"key{k}": "value" for k in range(40)}) for n in range(count - 1))
        write_source(clone.folder / "apps" / app, tool, [manifest, *others])
        clone.commit()
        add_app(box, app)
        (target,) = create_synced(box, app, [manifest])
        box.kubernetes.alice.patch(target, in_container(image=IMAGE + "-fix"), "strategic")
        figure = timed(box, ours({"export": f"export -n {app} deploy/web --into {clone.folder}"}), 1)["export"]
        assert any("3-fix" in file.read_text() for file in clone.folder.rglob("*.yaml"))
        yield "`export --into`", f"{count} manifests, {tool}", figure


def time_condition(box):
    admin = box.kubernetes.admin
    for count in (1, 200):
        apps = [f"warned{count}-{number}" for number in range(count)]
        for app in apps:
            add_app(box, app)
        targets = [create_synced(box, app, [config_map("settings")])[0] for app in apps]
        in_threads(box.kubernetes.alice, lambda client, target: client.patch(target, {"data": {"a": "1"}}), targets)
        edited = time.monotonic()
        for app in apps:
            wait("the condition", lambda app=app: admin.get(application(app))["status"].get("conditions"))
        yield "The condition, after the last edit", f"{count} Applications", f"{time.monotonic() - edited:.2f} s"


def made_up_entries():
    """They are two years old or less, and fill the entries' part of the default budget."""
    draw, now, room, found = random.Random(1), time.time(), FULL, []
    shelf = manual_edits.Shelf(manual_edits.ORIGINAL, "driftstamp")
    while room > 0:
        edit = archive.made_up(archive.ENTRIES - 10 * len(found), draw, now)
        body, size = manual_edits.manifest(shelf, edit.metadata.name, edit.spec, edit.status, [])
        found.append(json.loads(encode(body)) | {"metadata": body["metadata"] | {"namespace": "driftstamp"}})
        room -= size
    return found


def time_history(box):
    box.driftstamp.stop()
    entries, stored = made_up_entries(), 0
    questions = ("history -n team0 deploy/web0", "history -n team7", "history -A --since 7d", "history -A -o csv")
    for count in (len(entries) // 10, len(entries)):
        in_threads(box.driftstamp.account, lambda client, entry: client.create(entry), entries[stored:count])
        stored = count
        for question, figure in timed(box, ours({name.replace("/", " "): name for name in questions}), 1).items():
            yield f"`{question.replace('deploy ', 'deploy/')}`", f"{count:,} entries", figure
    replica, ready = start(box)
    wait("the history", lambda: replica.metric("driftstamp_history_bytes") >= FULL)
    yield "The server's start", f"{stored:,} entries", f"{ready}, {memory(replica.process):.0f} MB"


def main(_):
    with sandbox(argocd=False, controllers=False) as box:
        box.argocd.install()
        box.driftstamp.start()
        rows = [row for part in (time_keep, time_export, time_condition, time_history) for row in part(box)]
    table("Features", ["What", "Input", "Takes"], rows)

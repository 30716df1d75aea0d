"""`make image-test`: runs the image under runc as the chart's Pod would, and has it stamp an edit."""

import json
import os
import shutil
import sys
from urllib.parse import urlsplit

from tests.image.build import build
from tests.sandbox.api import reference, run
from tests.sandbox.application import Application
from tests.sandbox.driftstamp import PORT, Replica
from tests.sandbox.objects import changes, config_map, is_clean
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import progress


def _read_only(source, destination):
    return {"destination": destination, "type": "bind", "source": str(source), "options": ["rbind", "ro"]}


def _folder(path, files):
    path.mkdir()
    for name, text in files.items():
        (path / name).write_text(text)
    return path


def _mounts(box, pod):
    """The Pod's volumes, and the service account that the kubelet adds."""
    (container,), volumes = pod["containers"], {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        volume = volumes[mount["name"]]
        if "emptyDir" in volume:
            size = volume["emptyDir"]["sizeLimit"].replace("Mi", "m")
            yield {
                "destination": mount["mountPath"],
                "type": "tmpfs",
                "source": "tmpfs",
                "options": [f"size={size}", "mode=1777"],
            }
        else:
            data = box.kubernetes.admin.get(reference("v1", "ConfigMap", volume["configMap"]["name"], "driftstamp"))[
                "data"
            ]
            yield _read_only(_folder(box.home / mount["name"], data), mount["mountPath"])
    token = box.kubernetes.token("driftstamp", pod["serviceAccountName"])
    account = {"token": token, "namespace": "driftstamp", "ca.crt": box.kubernetes.ca_file.read_text()}
    yield _read_only(_folder(box.home / "account", account), "/var/run/secrets/kubernetes.io/serviceaccount")


def _bundle(box, pod, root, image):
    (container,), api = pod["containers"], urlsplit(box.kubernetes.url)
    security, (user, group) = container["securityContext"], map(int, image["User"].split(":"))
    assert (pod["securityContext"]["runAsNonRoot"], user != 0, security["capabilities"]) == (
        True,
        True,
        {"drop": ["ALL"]},
    )
    (bundle := box.home / "bundle").mkdir()
    run(["runc", "spec"], cwd=bundle)
    spec = json.loads((bundle / "config.json").read_text())
    spec["root"] = {"path": str(root), "readonly": security["readOnlyRootFilesystem"]}
    spec["process"] = {
        # It shares this machine's network, so it listens on the Service's loopback address alone.
        "args": [*image["Entrypoint"], *container["args"], f"--host={box.driftstamp.address}"],
        "env": [*image["Env"], f"KUBERNETES_SERVICE_HOST={api.hostname}", f"KUBERNETES_SERVICE_PORT={api.port}"],
        "cwd": "/",
        "user": {"uid": user, "gid": group},
        "capabilities": {},
        "noNewPrivileges": not security["allowPrivilegeEscalation"],
    }
    spec["mounts"] = [mount for mount in spec["mounts"] if not mount["destination"].startswith("/sys")]
    spec["mounts"] += _mounts(box, pod)
    spec["linux"]["namespaces"] = [each for each in spec["linux"]["namespaces"] if each["type"] != "network"]
    (bundle / "config.json").write_text(json.dumps(spec))
    return bundle


def _edit(box):
    """The jq rule makes the server start its child process."""
    rule = {"kind": "ConfigMap", "jqPathExpressions": [".data.ignored"]}
    app = Application(box.argocd, "shop", ignoreDifferences=[rule]).deploy(config_map("settings"))
    live = box.kubernetes.alice.patch(app.git["settings"], {"data": {"extra": "1", "ignored": "1"}})
    assert {path: change.get("held") for path, change in changes(live).items()} == {"data.extra": None}
    app.wait_for("OutOfSync")
    app.sync()
    assert is_clean(app["settings"])
    wait("the entry's end", lambda: box.driftstamp.history("shop", end="reverted"))


def main():
    if os.geteuid() or not all(map(shutil.which, ("buildah", "runc", "debootstrap"))):
        sys.exit("This needs root, buildah, runc and debootstrap.")
    with sandbox(driftstamp=False) as box:
        root, image = build(box.home)
        box.driftstamp.install({"port": PORT})
        pod = box.kubernetes.admin.get(reference("apps/v1", "Deployment", "driftstamp", "driftstamp"))["spec"][
            "template"
        ]["spec"]
        runc, name = ["runc", f"--root={box.home / 'runc'}"], box.home.name
        process = box.processes.spawn("driftstamp", [*runc, "run", f"--bundle={_bundle(box, pod, root, image)}", name])
        try:
            replica = Replica(process, f"https://{box.driftstamp.address}:{PORT}", box.home / "driftstamp.log")
            replica.wait_until_ready()
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                asked = pod["containers"][0][probe]
                assert replica.request("GET", asked["httpGet"]["path"], asked["timeoutSeconds"]).status_code == 200
            box.driftstamp.wait_until_called()
            _edit(box)
            run([*runc, "kill", name, "TERM"])
            assert process.wait(pod["terminationGracePeriodSeconds"]) == 0
            assert {line["level"] for line in replica.log()} == {"info"}, replica.log()
        finally:
            run([*runc, "delete", "--force", name], check=False)
    progress("The image has stamped an edit, and stopped cleanly")


if __name__ == "__main__":
    main()

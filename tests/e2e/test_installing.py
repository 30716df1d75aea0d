"""The commands of docs/install.md, on a cluster of their own."""

import re
import shlex

import pytest

from tests.sandbox.api import Refused, reference, run
from tests.sandbox.driftstamp import REGISTRATIONS, SECRET
from tests.sandbox.helm import HELMS, enforce_selectors, helm
from tests.sandbox.objects import TRACKING_ID, changes, config_map
from tests.sandbox.processes import wait
from tests.sandbox.sandbox import sandbox
from tests.sandbox.tools import ROOT

RELEASE = ("driftstamp", "deploy/helm/driftstamp", "-n", "driftstamp")


@pytest.fixture(scope="module")
def own_box():
    with sandbox(argocd=False, driftstamp=False, controllers=False) as box:
        manifest = config_map("settings")
        manifest["metadata"] |= {"namespace": "default", "annotations": {TRACKING_ID: "a:/ConfigMap:default/settings"}}
        box.edited = box.kubernetes.stagehand.create(manifest)
        yield box


def documented(words):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)
    (line,) = [line for block in blocks for line in block.replace("\\\n", "").splitlines() if words in line]
    return line


def hold_of_an_edit(box):
    """With the server that the installed settings make."""
    box.driftstamp.connect()
    box.driftstamp.start()

    def attempt():
        try:
            live = box.kubernetes.alice.patch(box.edited, {"data": {"a": "1"}}, dryRun="All")
        except Refused as error:
            return "refuses manual edits" in str(error) and "denied"
        return changes(live).get("data.a", {}).get("reason")

    return attempt


@pytest.mark.parametrize("version", HELMS)
def test_install_and_each_step_of_the_rollout_beside_an_enforcer(own_box, version):
    helm(own_box, version, *shlex.split(documented("--create-namespace"))[1:])
    for mode, outcome in (("audit", "audit"), ("surface", "unknown-app"), ("block", "denied"), ("audit", "audit")):
        enforce_selectors(own_box)
        helm(own_box, version, "upgrade", *RELEASE, "--reuse-values", f"--set=settings.defaultMode={mode}")
        attempt = hold_of_an_edit(own_box)
        wait(f"mode {mode}", lambda attempt=attempt, outcome=outcome: attempt() == outcome, 10)
        hooks = [hook["name"] for each in REGISTRATIONS for hook in own_box.kubernetes.admin.get(each)["webhooks"]]
        assert ("block-by-default.driftstamp.dev" in hooks) == (mode == "block")
    forced = ["--force-conflicts"] if version == "Helm 4" else []
    helm(own_box, version, "upgrade", *RELEASE, "--reuse-values", "--set=settings.defaultMode=off", *forced)
    attempt = hold_of_an_edit(own_box)
    wait("mode off", lambda: attempt() is None, 10)
    own_box.driftstamp.stop()
    helm(own_box, version, "uninstall", "driftstamp", "-n", "driftstamp")
    assert not any(map(own_box.kubernetes.admin.find, REGISTRATIONS))


@pytest.mark.parametrize("version", HELMS)
def test_the_plain_manifests_start_in_audit_mode_and_move_to_helm(own_box, version):
    admin = own_box.kubernetes.admin
    script = documented("kubectl kustomize")
    run(["bash", "-eo", "pipefail", "-c", script], env=own_box.driftstamp.environment(admin), cwd=ROOT)
    assert hold_of_an_edit(own_box)() == "audit"
    certificate = admin.get(SECRET)["data"]
    enforce_selectors(own_box)
    words = shlex.split(documented("--take-ownership"))[1:]
    helm(own_box, version, *words, *(["--server-side=false"] if version == "Helm 4" else []))
    helm(own_box, version, "upgrade", *RELEASE, "--reuse-values", "--set=settings.defaultMode=surface,image.tag=next")
    assert hold_of_an_edit(own_box)() == "unknown-app"
    assert admin.get(SECRET)["data"] == certificate
    own_box.driftstamp.stop()
    helm(own_box, version, "uninstall", "driftstamp", "-n", "driftstamp")
    assert not any(map(admin.find, REGISTRATIONS))
    assert admin.find(reference("v1", "Namespace", "driftstamp"))

"""The dry run behind a server-side diff: what Git changed in, and what the diff is shown out."""

import pytest

from tests.sandbox.api import reference
from tests.sandbox.objects import annotations, config_map, deployment, service, widget
from tests.unit.simulated import Simulated
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import parse

CLAIM = reference("v1", "PersistentVolumeClaim", "claim") | {"spec": {"volumeMode": "Block", "volumeName": "a"}}
IGNORED = {"spec.ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/b"]}]}

# The object, the field, its new value in Git, its value in the repaired dry run, and whether a note stands in.
ROWS = {
    "a removed key is removed": (lambda: Simulated(config_map("a", a="1", b="2")), "data.b", ABSENT, ABSENT, False),
    "an ignored one stays": (lambda: Simulated(config_map("a", a="1", b="2"), **IGNORED), "data.b", ABSENT, "2", False),
    "audit mode repairs nothing": (
        lambda: Simulated(config_map("a", a="1", b="2")).in_mode("audit"), "data.b", ABSENT, "2", False,
    ),
    "a removal that may be refused is noted": (lambda: Simulated(CLAIM), "spec.volumeMode", ABSENT, "Block", True),
    "a zero value that the cluster filled in is no removal": (
        lambda: Simulated(service("a", clusterIP=""), defaults={"spec.clusterIP": "192.0.2.1"}),
        "spec.clusterIP", ABSENT, "192.0.2.1", False,
    ),
    "a custom resource's change is noted": (lambda: Simulated(widget("a"), "server"), "spec.size", "big", "big", True),
    "a built-in one's is not": (lambda: Simulated(deployment("a", replicas=1), "server"), "spec.replicas", 2, 2, False),
}  # fmt: skip


@pytest.mark.parametrize("name", ROWS)
def test_repair(name):
    make, path, in_git, shown, is_noted = ROWS[name]
    simulated = make()
    git = Document(simulated.git)
    git.drop(parse(path)) if in_git is ABSENT else git.put(parse(path), in_git)
    simulated.argo_writes({} if in_git is ABSENT else {path: in_git}, dry_run=True)
    assert simulated.value(path) == shown
    assert annotations(simulated.live).get("driftstamp.dev/pending") == (f"Git changes {path}" if is_noted else None)

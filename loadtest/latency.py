"""What a write costs through the real API server, with and without a webhook in its path."""

import http.client
import itertools
import json
import ssl
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager

import yaml

from loadtest.output import table
from loadtest.peers import start_peer
from loadtest.workloads import add_app, create_synced, sized_deployment, sized_widget
from tests.sandbox import manifests
from tests.sandbox.api import PATCH_TYPES, reference
from tests.sandbox.objects import DEFINITIONS, config_map, with_env
from tests.sandbox.other_webhook import registered
from tests.sandbox.sandbox import sandbox

ROUNDS, EDITS, CONTROLLER_WRITES = 8, 12, 60
# People don't edit back to back, so each edit's history is written before the next begins.
PAUSE = 0.12
_ADMISSION = "admissionregistration.k8s.io/v1"
_POLICY = reference(_ADMISSION, "ValidatingAdmissionPolicy", "deny") | {
    "spec": {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"driftstamp.dev/mode": "block"}},
            "resourceRules": [
                {"apiGroups": ["apps"], "apiVersions": ["*"], "resources": ["deployments"], "operations": ["UPDATE"]}
            ],
        },
        "validations": [
            {
                "expression": "request.userInfo.username.startsWith('system:') || object.spec == oldObject.spec",
                "reason": "Forbidden",
            }
        ],
    }
}
_BINDING = reference(_ADMISSION, "ValidatingAdmissionPolicyBinding", "deny") | {
    "spec": {"policyName": "deny", "validationActions": ["Deny"]}
}


class Writer:
    """A bare connection, so that the client's own time doesn't hide the difference."""

    def __init__(self, box, client, manager):
        context = ssl.create_default_context(cafile=box.kubernetes.ca_file)
        self._connection = http.client.HTTPSConnection(box.kubernetes.url.removeprefix("https://"), context=context)
        self._client, self._manager = client, manager

    def time(self, manifest, patch, status=200, style="strategic", subresource=""):
        headers = {"Authorization": f"Bearer {self._client.token}", "Content-Type": PATCH_TYPES[style]}
        path, body = f"{self._client.path(manifest)}{subresource}?fieldManager={self._manager}", json.dumps(patch)
        started = time.perf_counter()
        self._connection.request("PATCH", path, body, headers)
        response = self._connection.getresponse()
        text = response.read()
        elapsed = (time.perf_counter() - started) * 1000
        assert response.status == status, text
        return elapsed


@contextmanager
def present(box, objects):
    for manifest in objects:
        box.kubernetes.admin.apply(manifest)
    time.sleep(2)  # policies reload once a second
    yield
    for manifest in objects:
        box.kubernetes.admin.delete(manifest)
    time.sleep(1.5)


def _never_matching(ours):
    """The least that any webhook with a match condition costs the API server."""
    registration = next(item for item in ours if item["kind"] == "MutatingWebhookConfiguration")
    hook = registration["webhooks"][0] | {"matchConditions": [{"name": "never", "expression": "false"}]}
    return registration | {"webhooks": [hook]}


def main(_):
    with sandbox(argocd=False, controllers=False) as box:
        box.argocd.install()
        for name, mode in (("shop", None), ("strict", "block")):
            add_app(box, name, mode)
        fresh = iter(
            create_synced(box, "shop", (sized_deployment(f"web{n}", "medium") for n in range(3 * ROUNDS * EDITS)))
        )
        box.kubernetes.define(*DEFINITIONS)
        busy, settings, custom = create_synced(
            box, "shop", [sized_deployment("busy", "medium"), config_map("busy"), sized_widget("busy")]
        )
        (strict,) = create_synced(box, "strict", [sized_deployment("web", "medium")])
        operator = box.kubernetes.service_account("shop", "operator")
        box.driftstamp.start()
        _count_calls(box, operator, strict)

        ours = [item for item in yaml.safe_load_all(manifests.INSTALL.read_text()) if item["apiVersion"] == _ADMISSION]
        with present(box, ours):
            opa = start_peer(box, "fields.rego")
        setups = {
            "no webhook": lambda: present(box, []),
            "driftstamp": lambda: present(box, ours),
            "one match condition, `false`": lambda: present(box, [_never_matching(ours)]),
            "OPA, fields.rego": lambda: registered(box, "opa", opa.url + "/", "shop", ["deployments"]),
            "ValidatingAdmissionPolicy": lambda: present(box, [_POLICY, _BINDING]),
        }
        person, controller = Writer(box, box.kubernetes.alice, "kubectl-set"), Writer(box, operator, "operator")
        controller_writes = {
            "Deployment": lambda n: controller.time(busy, with_env("HASH", str(n))),
            "Its status": lambda n: controller.time(busy, {"status": {"replicas": n}}, subresource="/status"),
            "ConfigMap": lambda n: controller.time(settings, {"data": {"hash": str(n)}}),
            "Custom resource": lambda n: controller.time(custom, {"spec": {"size": str(n)}}, style="merge"),
        }
        samples, counter = defaultdict(list), itertools.count()
        for _, (name, setup) in itertools.product(range(ROUNDS), setups.items()):
            with setup():
                for _ in range(EDITS * (name in ("no webhook", "driftstamp", "OPA, fields.rego"))):
                    samples[name, "Edit"].append(person.time(next(fresh), with_env("DEBUG")))
                    time.sleep(PAUSE)
                for _ in range(CONTROLLER_WRITES * (name in ("no webhook", "driftstamp") or "false" in name)):
                    for target, write in controller_writes.items():
                        samples[name, target].append(write(next(counter)))
                for _ in range(EDITS * (name in ("driftstamp", "ValidatingAdmissionPolicy"))):
                    samples[name, "Denial"].append(person.time(strict, with_env("DEBUG"), 403))
                    time.sleep(PAUSE)
    _report("A person's write, in median ms", samples, ("Edit", "Denial"))
    _report("A controller's write, in median ms", samples, controller_writes)


def _report(title, samples, writes):
    names = dict.fromkeys(name for name, write in samples if write in writes)
    rows = [
        [name, *(f"{statistics.median(samples[name, w]):.2f}" if (name, w) in samples else "" for w in writes)]
        for name in names
    ]
    table(title, ["In the path", *writes], rows)


def _count_calls(box, operator, strict):
    alice = box.kubernetes.alice
    clean, edited = create_synced(box, "shop", map(config_map, ("clean", "edited")))
    untracked = alice.create(reference("v1", "ConfigMap", "untracked", "shop"))
    argo = box.kubernetes.service_account("argocd", "argocd-application-controller")
    data = {"data": {"a": "1"}}
    rows = []
    for name, write in {
        "A controller, to a clean object": lambda: operator.patch(clean, data),
        "A controller, in a strict namespace": lambda: operator.patch(strict, with_env("A"), "strategic"),
        "Argo CD's sync of a clean object": lambda: argo.patch(
            clean, {"data": {"b": "1"}}, fieldManager="argocd-controller"
        ),
        "A person, to an untracked object": lambda: alice.patch(untracked, data),
        "A person, to a tracked object": lambda: alice.patch(edited, data),
        "A controller, to a drifted object": lambda: operator.patch(edited, {"data": {"b": "1"}}),
        "A person, in a strict namespace": lambda: alice.patch(strict, {}),
        "Server-side diff under client-side apply": lambda: argo.apply(clean, "argocd-controller", dryRun="All"),
    }.items():
        before = box.driftstamp.replica.metric("driftstamp_reviews_total")
        write()
        rows.append([name, int(box.driftstamp.replica.metric("driftstamp_reviews_total") - before)])
    table("Webhook calls", ["Write", "Calls"], rows)

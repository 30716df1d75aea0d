"""What a write costs through the real API server, with and without a webhook in its path.

Each setup has a namespace of its own, and they take turns write by write, so a change in the machine's speed hits all.
"""

import http.client
import json
import random
import ssl
import statistics
import time
from collections import defaultdict

from loadtest.output import table
from loadtest.peers import start_peer
from loadtest.workloads import add_app, application, create_synced, sized_deployment, sized_widget
from tests.sandbox.api import PATCH_TYPES, reference
from tests.sandbox.driftstamp import REGISTRATIONS
from tests.sandbox.objects import DEFINITIONS, config_map, with_env
from tests.sandbox.other_webhook import registered
from tests.sandbox.sandbox import sandbox

EDITS, CONTROLLER_WRITES = 120, 600
SETUPS = {
    "none": "no webhook",
    "shop": "driftstamp",
    "hooks": "driftstamp, `rbac.scale: []`",
    "never": "one match condition, `false`",
    "opa": "OPA, fields.rego",
    "strict": "driftstamp",
    "policy": "ValidatingAdmissionPolicy",
}
MODES = {"shop": None, "hooks": None, "strict": "block"}
# People don't edit back to back, so each edit's history is written before the next begins.
PAUSE = 0.12
_ADMISSION = "admissionregistration.k8s.io/v1"
_POLICY = reference(_ADMISSION, "ValidatingAdmissionPolicy", "deny") | {
    "spec": {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "policy"}},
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

    def __init__(self, box, client, tool):
        context = ssl.create_default_context(cafile=box.kubernetes.ca_file)
        self._connection = http.client.HTTPSConnection(box.kubernetes.url.removeprefix("https://"), context=context)
        self._client, self._tool = client, tool

    def time(self, manifest, patch, status=200, style="strategic", subresource=""):
        return self._time("PATCH", self._client.path(manifest) + subresource, patch, PATCH_TYPES[style], status)

    def time_creation(self, manifest):
        return self._time("POST", self._client.path(manifest, named=False), manifest, "application/json", 201)

    def _time(self, method, path, body, content_type, status):
        # Most controllers name no field manager, and leave that to their user agent.
        headers = {
            "Authorization": f"Bearer {self._client.token}",
            "Content-Type": content_type,
            "User-Agent": self._tool,
        }
        body, started = json.dumps(body), time.perf_counter()
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        text = response.read()
        elapsed = (time.perf_counter() - started) * 1000
        assert response.status == status, text
        return elapsed


def _set_up(box):
    admin = box.kubernetes.admin
    box.argocd.install()
    box.kubernetes.define(*DEFINITIONS)
    for namespace in SETUPS:
        add_app(box, namespace, MODES.get(namespace, "off"))
    for policy, namespaces in (("stamps-only", ["shop", "strict"]), ("conditions", ["shop", "strict", "hooks"])):
        ours = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]}
        admin.patch(
            reference(_ADMISSION, "ValidatingAdmissionPolicy", f"driftstamp-{policy}"),
            {"spec": {"matchConstraints": {"namespaceSelector": ours}}},
        )
    # The least that any webhook with a match condition costs the API server.
    never = admin.get(REGISTRATIONS[0])["webhooks"][0] | {
        "matchConditions": [{"name": "never", "expression": "false"}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "never"}},
    }
    never["rules"][0]["operations"] = ["CREATE", "UPDATE"]
    for manifest in (
        _POLICY,
        _BINDING,
        reference(_ADMISSION, "MutatingWebhookConfiguration", "never") | {"webhooks": [never]},
    ):
        admin.create(manifest)
    box.driftstamp.start()
    time.sleep(2)  # policies reload once a second


def _in_turns(count, namespaces):
    """Shuffled, so that none always follows another."""
    shuffle = random.Random(1).sample
    return ((number, namespace) for number in range(count) for namespace in shuffle(namespaces, len(namespaces)))


def _time_people(box):
    person, samples = Writer(box, box.kubernetes.alice, "kubectl-set"), defaultdict(list)
    namespaces = ["none", "shop", "opa", "strict", "policy"]
    targets = {
        namespace: create_synced(box, namespace, (sized_deployment(f"web{n}", "medium") for n in range(EDITS)))
        for namespace in namespaces
    }
    with registered(box, "opa", start_peer(box, "fields.rego").url + "/", "opa", ["deployments"]):
        for number, namespace in _in_turns(EDITS, namespaces):
            column, status = ("Denial", 403) if namespace in ("strict", "policy") else ("Edit", 200)
            samples[namespace, column].append(person.time(targets[namespace][number], with_env("DEBUG"), status))
            time.sleep(PAUSE)
    _report("A person's write, in median ms", samples, ("Edit", "Denial"))
    seconds, count = (box.driftstamp.replica.metric(f"driftstamp_review_seconds_{part}") for part in ("sum", "count"))
    print(f"\nThe server took {seconds / count * 1000:.2f} ms to decide a review, on average.")


def _time_controllers(box, operator, argo):
    controller, argo_cd = Writer(box, operator, "operator"), Writer(box, argo, "argocd-application-controller")
    namespaces, samples = ["none", "shop", "hooks", "never"], defaultdict(list)

    def synced(manifest):
        return {namespace: create_synced(box, namespace, [manifest])[0] for namespace in namespaces}

    def placed(manifest, namespace):
        return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}

    busy, told = (synced(sized_deployment(name, "medium")) for name in ("busy", "told"))
    settings, custom = synced(config_map("busy")), synced(sized_widget("busy"))
    apps = {namespace: argo.create(placed(application("busy", 20), namespace)) for namespace in namespaces}
    pod = sized_deployment("made", "medium")["spec"]["template"]["spec"]
    writes = {
        "Deployment": lambda where, n: controller.time(busy[where], with_env("HASH", n)),
        "Its status": lambda where, n: controller.time(
            told[where], {"status": {"replicas": int(n)}}, subresource="/status"
        ),
        "ConfigMap": lambda where, n: controller.time(settings[where], {"data": {"hash": n}}),
        "Custom resource": lambda where, n: controller.time(custom[where], {"spec": {"size": n}}, style="merge"),
        "New Pod": lambda where, n: controller.time_creation(reference("v1", "Pod", f"p{n}", where) | {"spec": pod}),
        "New ConfigMap": lambda where, n: controller.time_creation(placed(config_map(f"made{n}"), where)),
        "Application": lambda where, n: argo_cd.time(apps[where], {"status": {"reconciledAt": n}}, style="merge"),
    }
    for column, write in writes.items():
        for number, namespace in _in_turns(CONTROLLER_WRITES, namespaces):
            samples[namespace, column].append(write(namespace, str(number + 1)))
    _report("A controller's write, in median ms", samples, writes)
    for setup in namespaces[1:]:
        added = (statistics.median(samples[setup, w]) / statistics.median(samples["none", w]) - 1 for w in writes)
        print(f"| {SETUPS[setup]}, added | {' | '.join(f'{share:+.0%}' for share in added)} |")


def main(_):
    with sandbox(argocd=False, controllers=False) as box:
        _set_up(box)
        operator = box.kubernetes.service_account("shop", "operator")
        argo = box.kubernetes.service_account("argocd", "argocd-application-controller")
        _count_calls(box, operator, argo)
        _time_people(box)
        _time_controllers(box, operator, argo)


def _report(title, samples, writes):
    medians = {(SETUPS[namespace], write): statistics.median(times) for (namespace, write), times in samples.items()}
    rows = [
        [name, *(f"{medians[name, write]:.2f}" if (name, write) in medians else "" for write in writes)]
        for name in dict.fromkeys(SETUPS.values())
        if any((name, write) in medians for write in writes)
    ]
    table(title, ["In the path", *writes], rows)


def _count_calls(box, operator, argo):
    (strict,) = create_synced(box, "strict", [sized_deployment("counted", "medium")])
    alice = box.kubernetes.alice
    clean, edited = create_synced(box, "shop", map(config_map, ("clean", "edited")))
    untracked = alice.create(reference("v1", "ConfigMap", "untracked", "shop"))
    data = {"data": {"a": "1"}}
    rows = []
    for name, write in {
        "A controller, to a clean object": lambda: operator.patch(clean, data),
        "A controller, in block mode": lambda: operator.patch(strict, with_env("A"), "strategic"),
        "Argo CD's sync of a clean object": lambda: argo.patch(
            clean, {"data": {"b": "1"}}, fieldManager="argocd-controller"
        ),
        "A person, to an untracked object": lambda: alice.patch(untracked, data),
        "A person, to a tracked object": lambda: alice.patch(edited, data),
        "A controller, to a drifted object": lambda: operator.patch(edited, {"data": {"b": "1"}}),
        "A person, in block mode": lambda: alice.patch(strict, {}),
        "Server-side diff under client-side apply": lambda: argo.apply(clean, "argocd-controller", dryRun="All"),
    }.items():
        before = box.driftstamp.replica.metric("driftstamp_reviews_total")
        write()
        rows.append([name, int(box.driftstamp.replica.metric("driftstamp_reviews_total") - before)])
    table("Webhook calls", ["Write", "Calls"], rows)

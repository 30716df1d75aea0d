"""An admission policy that refuses a sync."""

from contextlib import contextmanager

from tests.sandbox.api import Refused, reference
from tests.sandbox.objects import config_map
from tests.sandbox.processes import wait

_VERSION = "admissionregistration.k8s.io/v1"


@contextmanager
def label_policy(admin):
    """In namespaces labelled `guard: team`, nobody may take the label `team` off an object."""
    rule = {"apiGroups": ["", "apps", "example.com"], "apiVersions": ["*"], "operations": ["UPDATE"]}
    rule["resources"] = ["configmaps", "secrets", "services", "deployments", "widgets"]
    constraints = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"guard": "team"}}}
    kept = "!dyn(oldObject).metadata.?labels.?team.hasValue() || dyn(object).metadata.?labels.?team.hasValue()"
    policy = reference(_VERSION, "ValidatingAdmissionPolicy", "team") | {
        "spec": {"matchConstraints": constraints, "validations": [{"expression": kept, "message": "it needs a team"}]}
    }
    binding = reference(_VERSION, "ValidatingAdmissionPolicyBinding", "team") | {
        "spec": {"policyName": "team", "validationActions": ["Deny"]}
    }
    probe = config_map("probe") | {"metadata": {"name": "probe", "namespace": "guarded", "labels": {"team": "a"}}}
    for manifest in (policy, binding, reference("v1", "Namespace", "guarded", labels={"guard": "team"}), probe):
        admin.apply(manifest)

    def is_refused():
        try:
            return not admin.patch(probe, {"metadata": {"labels": None}}, dryRun="All")
        except Refused:
            return True

    try:
        wait("the policy", is_refused)
        yield
    finally:
        admin.delete(binding)
        admin.delete(policy)

"""Admission policies that refuse a sync, or a person."""

from contextlib import contextmanager
from functools import partial

from tests.sandbox.api import Refused, reference
from tests.sandbox.objects import config_map
from tests.sandbox.processes import wait

_VERSION = "admissionregistration.k8s.io/v1"


@contextmanager
def _policy(admin, name, constraints, validation, probe):
    """`probe` is a dry run that the policy refuses, once it is in force."""
    policy = reference(_VERSION, "ValidatingAdmissionPolicy", name) | {
        "spec": {"matchConstraints": constraints, "validations": [validation]}
    }
    binding = reference(_VERSION, "ValidatingAdmissionPolicyBinding", name) | {
        "spec": {"policyName": name, "validationActions": ["Deny"]}
    }

    def is_refused():
        try:
            return not probe(dryRun="All")
        except Refused:
            return True

    admin.apply(policy)
    admin.apply(binding)
    try:
        wait("the policy", is_refused)
        yield
    finally:
        admin.delete(binding)
        admin.delete(policy)


def label_policy(admin):
    """In namespaces labelled `guard: team`, nobody may take the label `team` off an object."""
    rule = {"apiGroups": ["", "apps", "example.com"], "apiVersions": ["*"], "operations": ["UPDATE"]}
    rule["resources"] = ["configmaps", "secrets", "services", "deployments", "widgets"]
    constraints = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"guard": "team"}}}
    kept = "!dyn(oldObject).metadata.?labels.?team.hasValue() || dyn(object).metadata.?labels.?team.hasValue()"
    probe = config_map("probe") | {"metadata": {"name": "probe", "namespace": "guarded", "labels": {"team": "a"}}}
    for manifest in (reference("v1", "Namespace", "guarded", labels={"guard": "team"}), probe):
        admin.apply(manifest)
    validation = {"expression": kept, "message": "it needs a team"}
    return _policy(admin, "team", constraints, validation, partial(admin.patch, probe, {"metadata": {"labels": None}}))


def no_deletes(admin, user, config):
    """The user may not delete this ConfigMap."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["configmaps"]}
    constraints = {"resourceRules": [rule | {"resourceNames": [config["metadata"]["name"]]}]}
    validation = {"expression": f"request.userInfo.username != '{user}'"}
    return _policy(admin, "no-deletes", constraints, validation, partial(admin.acting_as(user).delete, config))

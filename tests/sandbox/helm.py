"""Helm 3 and 4, and something that rewrites the webhooks' selectors as AKS's admissions enforcer does."""

from tests.sandbox.api import run
from tests.sandbox.driftstamp import REGISTRATIONS
from tests.sandbox.tools import ROOT, program

HELMS = {"Helm 3": "helm", "Helm 4": "helm4"}
_ENFORCED = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}


def helm(box, version, *arguments):
    return run([program(HELMS[version]), *arguments], env=box.driftstamp.environment(box.kubernetes.admin), cwd=ROOT)


def enforce_selectors(box):
    def add(registration):
        for hook in registration["webhooks"]:
            expressions = hook["namespaceSelector"].setdefault("matchExpressions", [])
            expressions += [] if _ENFORCED in expressions else [_ENFORCED]

    for registration in REGISTRATIONS:
        box.kubernetes.stagehand.edit(registration, add, fieldManager="admissionsenforcer")

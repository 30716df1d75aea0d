"""The values that the API server fills in. Whoever creates an object with a plain write owns them unasked."""

from typing import Any

from webhook.decisions.subject import Subject
from webhook.fields import patterns
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, is_empty, same
from webhook.fields.paths import Path

_ANY = object()
_DEFAULT_LOAD = {"type": "Utilization", "averageUtilization": 80}

# By the last field names of the path; the longest match counts.
_BUILT_IN: dict[str, Any] = {
    "progressDeadlineSeconds": [600],
    "revisionHistoryLimit": [10],
    "spec.replicas": [1],
    "strategy.type": ["RollingUpdate"],
    "updateStrategy.type": ["RollingUpdate"],
    "rollingUpdate.maxSurge": ["25%", 0],
    "rollingUpdate.maxUnavailable": ["25%", 1],
    "rollingUpdate.partition": [0],
    "podManagementPolicy": ["OrderedReady"],
    "whenDeleted": ["Retain"],
    "whenScaled": ["Retain"],
    "dnsPolicy": ["ClusterFirst"],
    "restartPolicy": ["Always"],
    "schedulerName": ["default-scheduler"],
    "terminationGracePeriodSeconds": [30],
    "enableServiceLinks": [True],
    "preemptionPolicy": ["PreemptLowerPriority"],
    "spec.serviceAccount": _ANY,
    "terminationMessagePath": ["/dev/termination-log"],
    "terminationMessagePolicy": ["File"],
    "imagePullPolicy": ["IfNotPresent", "Always"],
    "protocol": ["TCP"],
    "defaultMode": [420],
    "expirationSeconds": [3600],
    "hostPath.type": [""],
    "fieldRef.apiVersion": ["v1"],
    "divisor": ["0"],
    "httpGet.scheme": ["HTTP"],
    "httpGet.path": ["/"],
    "grpc.service": [""],
    "failureThreshold": [3],
    "successThreshold": [1],
    "periodSeconds": [10],
    "timeoutSeconds": [1],
    "spec.type": ["ClusterIP"],
    "type": ["Opaque"],
    "sessionAffinity": ["None"],
    "clientIP.timeoutSeconds": [10800],
    "internalTrafficPolicy": ["Cluster"],
    "externalTrafficPolicy": ["Cluster"],
    "allocateLoadBalancerNodePorts": [True],
    "ipFamilyPolicy": ["SingleStack"],
    "volumeMode": ["Filesystem"],
    "persistentVolumeReclaimPolicy": ["Retain"],
    "reclaimPolicy": ["Delete"],
    "volumeBindingMode": ["Immediate"],
    "backoffLimit": [6],
    "completionMode": ["NonIndexed"],
    "completions": [1],
    "parallelism": [1],
    "manualSelector": [False],
    "podReplacementPolicy": ["TerminatingOrFailed"],
    "suspend": [False],
    "concurrencyPolicy": ["Allow"],
    "failedJobsHistoryLimit": [1],
    "successfulJobsHistoryLimit": [3],
    "minReplicas": [1],
    "policyTypes": [["Ingress"], ["Ingress", "Egress"]],
    "failurePolicy": ["Fail"],
    "matchPolicy": ["Equivalent"],
    "reinvocationPolicy": ["Never"],
    "webhooks.timeoutSeconds": [10],
    "service.port": [443],
    "attachRequired": [True],
    "fsGroupPolicy": ["ReadWriteOnceWithFSType"],
    "podInfoOnMount": [False],
    "requiresRepublish": [False],
    "seLinuxMount": [False],
    "storageCapacity": [False],
    "volumeLifecycleModes": ["Persistent"],
    "spec.metrics": [[{"type": "Resource", "resource": {"name": "cpu", "target": _DEFAULT_LOAD}}]],
    "labels.kubernetes.io/metadata.name": _ANY,
}


def is_default(subject: Subject, found: Difference) -> bool:
    path, value = found.path, found.new
    if value is None or is_empty(value):
        return True
    if subject.custom:
        return any(
            patterns.covers((pattern,), path) and same(_inside(default, path[len(pattern) :]), value)
            for pattern, default in subject.custom.defaults
        )
    names = [step[2:] for step in path if step[0] == "f"]
    if not subject.is_built_in or path[-1][0] == "k" or (len(names) > 1 and names[0] in ("data", "binaryData")):
        return False
    if names[-1] == "targetPort":
        return same(value, subject.new.content.get((*path[:-1], "f:port")))
    if subject.new.kind in ("ReplicationController", "Job") and path[:2] == ("f:metadata", "f:labels"):
        return same(value, subject.new.content.get(("f:spec", "f:template", *path)))
    # Keys of labels and annotations are the user's own words, whatever they spell.
    is_users_key = len(names) > 1 and names[-2] in ("labels", "annotations", "selector", "nodeSelector")
    values = _BUILT_IN.get(".".join(names[-2:]))
    if values is None and not is_users_key and (names[-1] != "type" or len(names) == 1):
        values = _BUILT_IN.get(names[-1])
    return values is _ANY or any(same(value, default) for default in values or ())


def _inside(value: Any, path: Path) -> Any:
    for step in path:
        value = value.get(step[2:], ABSENT) if isinstance(value, dict) else ABSENT
    return value

"""One manifest of each of many kinds."""

from tests.sandbox.api import reference
from tests.sandbox.objects import config_map, deployment, pod_template, role, secret, service, widget


def thirty_kinds(prefix):
    """Cluster-scoped objects start with `prefix`."""
    rbac, selector = "rbac.authorization.k8s.io", {"matchLabels": {"app": "none"}}
    probe = {"httpGet": {"port": 80}}
    pod = pod_template("job", ports=[{"containerPort": 80}], readinessProbe=probe)
    pod["spec"]["volumes"] = [{"name": "settings", "configMap": {"name": "settings"}}]
    job = {"template": {"spec": pod_template("job")["spec"] | {"restartPolicy": "Never"}}}
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": "none"}
    backend = {"service": {"name": "front", "port": {"number": 80}}}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    subjects = [{"kind": "ServiceAccount", "name": "account", "namespace": prefix}]
    nothing = [{"apiGroups": ["none.example.com"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]}]
    hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": nothing}
    hook["clientConfig"] = {"service": {"namespace": prefix, "name": "front"}}

    def of(api_version, kind, name=None, **fields):
        return reference(api_version, kind, name or f"{prefix}-{kind.lower()}") | fields

    def binding(kind):
        return of(
            f"{rbac}/v1", f"{kind}Binding", roleRef={"apiGroup": rbac, "kind": kind, "name": "none"}, subjects=subjects
        )

    return [
        config_map("settings"),
        secret("keys"),
        service("front"),
        deployment("web"),
        deployment("database", "StatefulSet"),
        deployment("agent", "DaemonSet"),
        deployment("set", "ReplicaSet"),
        role("reader"),
        role(f"{prefix}-reader", "ClusterRole"),
        binding("Role"),
        binding("ClusterRole"),
        widget("widget"),
        widget(f"{prefix}-gadget", "Gadget"),
        of("v1", "ServiceAccount", "account"),
        of("v1", "PodTemplate", template=pod),
        of(
            "v1",
            "ReplicationController",
            spec={"replicas": 0, "selector": {"app": "rc"}, "template": pod_template("rc")},
        ),
        of("v1", "ResourceQuota", spec={"hard": {"pods": "100"}}),
        of("v1", "LimitRange", spec={"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "9Gi"}}]}),
        of("v1", "PersistentVolumeClaim", spec=storage | {"resources": {"requests": {"storage": "2Gi"}}}),
        of("v1", "PersistentVolume", spec=storage | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}),
        of("batch/v1", "Job", spec=job),
        of("batch/v1", "CronJob", spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}),
        of("autoscaling/v2", "HorizontalPodAutoscaler", spec={"scaleTargetRef": target, "maxReplicas": 2}),
        of("policy/v1", "PodDisruptionBudget", spec={"maxUnavailable": 1, "selector": selector}),
        of("networking.k8s.io/v1", "Ingress", spec={"defaultBackend": backend}),
        of("networking.k8s.io/v1", "IngressClass", spec={"controller": "example.com/none"}),
        of("networking.k8s.io/v1", "NetworkPolicy", spec={"podSelector": selector}),
        of("storage.k8s.io/v1", "StorageClass", provisioner="example.com/none"),
        of("storage.k8s.io/v1", "CSIDriver", spec={}),
        of("scheduling.k8s.io/v1", "PriorityClass", value=1),
        of("node.k8s.io/v1", "RuntimeClass", handler="none"),
        of("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhooks=[hook]),
    ]

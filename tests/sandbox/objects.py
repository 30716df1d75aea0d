"""Manifests to deploy, and ways to read driftstamp's marks off a live object."""

import json
import re

from tests.sandbox.api import reference
from tests.sandbox.kubernetes import definition

RECORD, MARKER, LABEL = "driftstamp.dev/record", "driftstamp.dev/summary", "driftstamp.dev/drifted"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
CONTAINER = "spec.template.spec.containers[name=app]"

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_TEXT = {"type": "string"}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}
_WIDGET_SPEC = {
    "type": "object",
    "x-kubernetes-validations": [{"rule": "!has(oldSelf.engine) || has(self.engine)", "message": "engine is final"}],
    "properties": {
        "size": _TEXT,
        "engine": _TEXT,
        "tier": {"type": "string", "default": "standard"},
        "replicas": {"type": "integer"},
        "disk": {"type": "integer", "default": 1, "x-kubernetes-validations": [{"rule": "self >= oldSelf"}]},
        "limits": _TEXTS,
        "features": {"type": "array", "x-kubernetes-list-type": "set", "items": _TEXT},
        "password": _TEXT,
        "config": _ANYTHING | {"properties": {"processors": _ANYTHING}},
        "rules": {"type": "array", "items": _ANYTHING},
        "routes": {
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["host"],
            "items": {
                "type": "object",
                "required": ["host"],
                "properties": {"host": _TEXT, "weight": {"type": "integer"}},
            },
        },
    },
}
_WIDGET = {"type": "object", "properties": {"spec": _WIDGET_SPEC, "status": _ANYTHING}}
_SCALE = {"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}
DEFINITIONS = [
    definition("example.com", "Widget", _WIDGET, subresources=_SCALE),
    definition("example.com", "Gadget", _WIDGET, "Cluster"),
    definition("argoproj.io", "Rollout", subresources=_SCALE),
    definition("external-secrets.io", "ExternalSecret"),
]


def pod_template(name, **container):
    app = {"name": "app", "image": "app:1", "env": [{"name": "MODE", "value": "live"}], **container}
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [app]}}


def deployment(name, kind="Deployment", **spec):
    base = {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name)}
    return reference("apps/v1", kind, name) | {
        "spec": base | ({"serviceName": name} if kind == "StatefulSet" else {}) | spec
    }


def config_map(name, **data):
    return reference("v1", "ConfigMap", name) | {"data": data or {"colour": "blue"}}


def secret(name, **data):
    return reference("v1", "Secret", name) | {"data": data or {"user": "YWRtaW4="}}


def service(name, **spec):
    ports = [{"name": "http", "port": 80}]
    return reference("v1", "Service", name) | {"spec": {"selector": {"app": name}, "ports": ports, **spec}}


def widget(name, kind="Widget", **spec):
    return reference("example.com/v1", kind, name) | {"spec": {"size": "small", **spec}}


def role(name, kind="Role"):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    return reference("rbac.authorization.k8s.io/v1", kind, name) | {"rules": rules}


def claim(name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return reference("v1", "PersistentVolumeClaim", name) | {"spec": spec}


def hook(name, delete_policy="BeforeHookCreation"):
    marks = {"argocd.argoproj.io/hook": "PreSync", "argocd.argoproj.io/hook-delete-policy": delete_policy}
    return reference("v1", "ConfigMap", name, annotations=marks)


def with_sync_options(manifest, options):
    if options:
        manifest["metadata"]["annotations"] = {"argocd.argoproj.io/sync-options": options}
    return manifest


def in_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def in_container(**fields):
    """A strategic merge patch."""
    return in_pod(containers=[{"name": "app", **fields}])


def with_env(name, value="1"):
    return in_container(env=[{"name": name, "value": value}])


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


def annotations(live):
    return live["metadata"].get("annotations", {})


def record(live):
    return json.loads(annotations(live).get(RECORD, '{"changes": []}'))


def changes(live):
    return {change["path"]: change for change in record(live)["changes"]}


def is_clean(live):
    return not re.search(r'driftstamp(\.dev/|")', json.dumps(live["metadata"]))


def content(live):
    """What a sync is about: no status, and none of the metadata that the cluster keeps."""
    kept = {name: value for name, value in live.items() if name not in ("metadata", "status")}
    noise = (LAST_APPLIED, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation")
    for section in ("labels", "annotations"):
        values = live["metadata"].get(section, {})
        kept[section] = {key: value for key, value in values.items() if key not in noise and "driftstamp" not in key}
    return kept

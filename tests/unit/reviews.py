"""Reviews without a cluster. Ownership is only as faithful as these tests need; the real thing is under e2e/."""

import copy
import json

import jsonpatch

from tests.sandbox.objects import LAST_APPLIED, TRACKING_ID
from webhook.admission.recorder import record
from webhook.argo.application import Application
from webhook.argo.config import ArgoConfig
from webhook.argo.tracking import Installation
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.schemas import CustomKind
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT
from webhook.fields.paths import key_step
from webhook.fields.sets import FieldSet
from webhook.model.record import encode
from webhook.model.review import parse_review
from webhook.model.settings import Settings

POLICY = Policy(Settings())
NOW = 1_800_000_000


def facts(mode="surface", **app):
    argo = Installation(config=ArgoConfig(), apps={"argocd/shop": Application("shop", "argocd", **app)})
    return Facts(argo, {"shop": mode}, {"widgets.example.com": CustomKind("Widget")})


def list_keys(path):
    return ("name",) if path[-1] == "f:items" else None


def fields_of(value, path=()):
    if isinstance(value, dict):
        children = {"f:" + name: child for name, child in value.items()}
    elif isinstance(value, list) and list_keys(path):
        children = {key_step({"name": item["name"]}): item for item in value}
    else:
        return {}
    return {".": {}} | {step: fields_of(child, (*path, step)) for step, child in children.items()} if children else {}


def entry(manager, operation, fields):
    return {
        "manager": manager,
        "operation": operation,
        "apiVersion": "example.com/v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }


def synced(spec, server_side=False):
    annotations = {TRACKING_ID: "shop:example.com/Widget:shop/web"}
    metadata = {"name": "web", "namespace": "shop", "annotations": annotations}
    manifest = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": copy.deepcopy(spec)}
    if not server_side:
        annotations[LAST_APPLIED] = (
            json.dumps(manifest, sort_keys=True, separators=(",", ":"), ensure_ascii=False) + "\n"
        )
    owned = {"f:metadata": {"f:annotations": {"f:" + TRACKING_ID: {}}}, "f:spec": fields_of(spec)}
    metadata |= {
        "uid": "the-uid",
        "managedFields": [entry("argocd-controller", "Apply" if server_side else "Update", owned)],
    }
    return manifest


def edited(old, spec, manager="kubectl-edit"):
    """As the API server hands it to admission: the writer owns what it set, and nobody what it removed."""
    new = copy.deepcopy(old) | {"spec": copy.deepcopy(spec)}
    entries = new["metadata"]["managedFields"]
    editor = next((found for found in entries if found["manager"] == manager), None)
    if editor is None:
        entries.append(editor := entry(manager, "Update", {}))
    for found in diff(old["spec"], spec, list_keys, ("f:spec",)):
        if found.reordered:
            continue
        for other in entries:
            other["fieldsV1"] = FieldSet(other["fieldsV1"]).without(found.path).tree
        if found.new is not ABSENT:
            owned = fields_of(found.new, found.path)
            for step in reversed(found.path):
                owned = {step: owned}
            editor["fieldsV1"] = (FieldSet(editor["fieldsV1"]) | FieldSet(owned)).tree
    new["metadata"]["managedFields"] = [found for found in entries if found["fieldsV1"]]
    return new


def review(old, new, user="alice", manager="kubectl-edit"):
    request = {"uid": "1", "operation": "UPDATE", "userInfo": {"username": user}, "options": {"fieldManager": manager}}
    return {"request": request | {"resource": {"resource": "widgets"}, "oldObject": old, "object": new}}


def admit(old, new, known=None, user="alice"):
    """The object as it would be stored."""
    verdict = record(parse_review(json.dumps(review(old, new, user)).encode()), POLICY, known or facts(), NOW)
    return jsonpatch.apply_patch(new, json.loads(encode(verdict.patch)))

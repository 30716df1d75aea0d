"""One tracked object and the webhook, without a cluster.

Ownership is only as faithful as the rules need: a writer owns what it sets. The real thing is under tests/e2e.
"""

import copy
import json

import jsonpatch

from tests.sandbox.objects import LAST_APPLIED, RECORD, TRACKING_ID, annotations, changes
from tests.unit.reviews import NOW
from webhook.admission.recorder import record
from webhook.argo.application import parse_application
from webhook.argo.config import ArgoConfig
from webhook.argo.tracking import Installation
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.schemas import CustomKind
from webhook.context.unlocks import Unlock, UnlockSpec
from webhook.fields.diff import diff
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import is_field, item_step, name_of, parse
from webhook.fields.sets import NO_FIELDS, FieldSet
from webhook.model.kinds import KEYED_LISTS
from webhook.model.record import encode
from webhook.model.resource import Resource
from webhook.model.review import parse_review
from webhook.model.settings import Settings, parse_settings

ARGO = "system:serviceaccount:argocd:argocd-application-controller"
OPERATOR = "system:serviceaccount:operators:operator"
_POLICY = Policy(Settings())
_OPTIONS = {"client": [], "server": ["ServerSideApply=true"], "replace": ["Replace=true"]}
_ATOMIC_MAPS = ("nodeSelector", "selector")


def _list_keys(path):
    parent = next((name_of(step) for step in reversed(path[:-1]) if is_field(step)), "")
    return {"routes": ("host",), "features": ()}.get(
        name_of(path[-1]), KEYED_LISTS.get(parent, {}).get(name_of(path[-1]))
    )


def owning(path, value):
    """The field set of a writer who sets `value` at `path`."""
    for end, step in enumerate(path, 1):
        if name_of(step) in _ATOMIC_MAPS:
            return FieldSet.of(path[:end])
    owned = FieldSet.of(path) if path else NO_FIELDS
    if isinstance(value, dict):
        children = {"f:" + name: child for name, child in value.items()}
    elif isinstance(value, list) and (keys := _list_keys(path)) is not None:
        children = {item_step(item, keys): item for item in value}
    else:
        children = {}
    for step, child in children.items():
        owned |= owning((*path, step), child)
    return owned


def content(live):
    return Resource.from_json(live).content.root


class Simulated:
    """Its methods are the operations. Fields are named by their paths, and ABSENT removes one."""

    def __init__(self, manifest, method="client", defaults=None, settings=None, version=None, options=(), **app):
        self.git = copy.deepcopy(manifest)
        self.policy = Policy(parse_settings(json.dumps(settings).encode(), "test")) if settings else _POLICY
        self.method, self.verdict = method, None
        kinds = {
            "widgets.example.com": CustomKind("Widget", defaults=((parse("spec.tier"), "standard"),)),
            "applications.argoproj.io": CustomKind("Application"),
        }
        self.facts = Facts(Installation(config=ArgoConfig(), version=version, apps={}), {}, kinds, {})
        self._app = {"metadata": {"name": "shop", "namespace": "argocd"}, "spec": {"project": "default"}}
        synced = {"phase": "Succeeded", "syncResult": {"revision": "a"}}
        self._app["status"] = {"sync": {"revision": "a"}, "operationState": synced}
        self.facts.argo.windows = {"argocd/default": ()}
        self.application(**{"spec.syncPolicy.syncOptions": [*_OPTIONS[method], *options], **app})
        group = self.git["apiVersion"].rpartition("/")[0]
        metadata = self.git["metadata"]
        metadata["namespace"] = "shop"
        metadata.setdefault("annotations", {})[TRACKING_ID] = f"shop:{group}/{self.git['kind']}:shop/{metadata['name']}"
        self.live = copy.deepcopy(self.git)
        for path, value in (defaults or {}).items():
            Document(self.live).put(parse(path), value)
        self._as_applied(self.live, self.git if method == "server" else self.live)
        self.live["metadata"]["uid"] = "the-uid"

    def application(self, **fields):
        for path, value in fields.items():
            Document(self._app).put(parse(path), value)
        self.facts.argo.apps["argocd/shop"] = parse_application(encode(self._app), self.facts.argo.app("shop"))
        return self

    def refused(self, namespace="shop"):
        """The Application shows that a sync of the object has failed."""
        result = {
            "kind": self.git["kind"],
            "name": self.git["metadata"]["name"],
            "namespace": namespace,
            "status": "SyncFailed",
        }
        return self.application(**{"status.operationState.syncResult.resources": [result]})

    def without_application(self):
        self.facts.argo.apps.clear()
        return self

    def in_mode(self, mode):
        self.facts.mode_labels["shop"] = mode
        return self

    def unlocked(self, reason):
        self.facts.unlocks["shop/open"] = Unlock("shop", UnlockSpec(reason), NOW + 60)
        return self

    def edit(self, fields, user="alice", manager="kubectl-edit", groups=(), api_version=None):
        new = self._with(fields)
        new["apiVersion"] = self.live["apiVersion"] = api_version or new["apiVersion"]
        self._own(new, manager)
        return self._admit(new, user, manager, groups)

    def made_again(self, fields):
        """A person deletes the object, and creates it from Git's manifest with these fields."""
        self.live = copy.deepcopy(self.git)
        new = self._with(fields)
        self._give(new, "kubectl-create", "Update", owning((), content(new)))
        self._admit(new, "alice", "kubectl-create", operation="CREATE")
        self.live["metadata"]["uid"] = "another-uid"
        return self

    def controller_sets(self, fields):
        return self.edit(fields, OPERATOR, "operator")

    def controller_applies(self, path):
        """It applies the value that is there, and so shares it."""
        new = copy.deepcopy(self.live)
        self._give(new, "operator", "Apply", FieldSet.of(parse(path)))
        return self._admit(new, OPERATOR, "operator")

    def request(self, action, **details):
        new = self._with({'metadata.annotations["driftstamp.dev/request"]': json.dumps({"action": action, **details})})
        return self._admit(new, "bob", "driftstamp", dry_run="preview" in details)

    def argo_writes(self, fields, dry_run=False):
        """Argo CD applies Git, and the API server's result differs from the live object in these fields."""
        new = self._with(fields | {'metadata.annotations["driftstamp.dev/summary"]': ABSENT})
        if self.method == "replace" and not dry_run:
            annotations(new).pop(RECORD, None)
        self._own(new, None)
        self._as_applied(new, self.git, "server" if dry_run else self.method)
        return self._admit(new, ARGO, "argocd-controller", dry_run=dry_run)

    def value(self, path):
        return Document(self.live).get(parse(path))

    def fates(self):
        """For each change on record, the code of its hold or None, and who owns its field."""
        return {path: (change.get("reason"), self.owners(path)) for path, change in changes(self.live).items()}

    def owners(self, path):
        unit = owning(parse(path), None).tree
        steps = ()
        while unit:
            ((step, unit),) = unit.items()
            steps += (step,)
        entries = self.live["metadata"].get("managedFields", ())
        return " ".join(sorted(entry["manager"] for entry in entries if FieldSet(entry["fieldsV1"]).reaches(steps)))

    def last_applied(self, path):
        return Document(json.loads(annotations(self.live).get(LAST_APPLIED, "{}"))).get(parse(path))

    def _with(self, fields):
        new = Document(copy.deepcopy(self.live))
        for path, value in fields.items():
            new.drop(parse(path)) if value is ABSENT else new.put(parse(path), copy.deepcopy(value))
        return new.root

    def _as_applied(self, live, manifest, method=None):
        method = method or self.method
        operation = "Apply" if method == "server" else "Update"
        entries = live["metadata"].get("managedFields", [])
        live["metadata"]["managedFields"] = [
            entry for entry in entries if (entry["manager"], entry["operation"]) != ("argocd-controller", operation)
        ]
        self._give(live, "argocd-controller", operation, owning((), content(manifest)))
        if method == "client":
            annotations(live)[LAST_APPLIED] = json.dumps(self.git, sort_keys=True, separators=(",", ":")) + "\n"

    def _own(self, new, manager):
        for found in diff(content(self.live), content(new), _list_keys):
            if found.reordered:
                continue
            owned = owning(found.path, found.new)
            unit = next(
                (found.path[:end] for end in range(1, len(found.path)) if not owned.under(found.path[:end])), found.path
            )
            for entry in new["metadata"].get("managedFields", ()):
                entry["fieldsV1"] = FieldSet(entry["fieldsV1"]).without(unit).tree
            if manager and (found.new is not ABSENT or unit != found.path):
                self._give(new, manager, "Update", owned)

    def _give(self, live, manager, operation, fields):
        entries = live["metadata"].setdefault("managedFields", [])
        entry = next(
            (entry for entry in entries if (entry["manager"], entry["operation"]) == (manager, operation)), None
        )
        if entry is None:
            entry = {"manager": manager, "operation": operation, "apiVersion": live["apiVersion"], "fieldsV1": {}}
            entries.append(entry)
        entry["fieldsV1"] = (FieldSet(entry["fieldsV1"]) | fields).tree

    def _admit(self, new, user, manager, groups=(), dry_run=False, operation="UPDATE"):
        request = {
            "uid": "1",
            "operation": operation,
            "userInfo": {"username": user, "groups": list(groups)},
            "resource": {"resource": new["kind"].lower() + "s"},
            "options": {"fieldManager": manager},
            "dryRun": dry_run,
            "oldObject": self.live if operation == "UPDATE" else None,
            "object": new,
        }
        self.verdict = record(parse_review(encode({"request": request})), self.policy, self.facts, NOW)
        self.live = jsonpatch.apply_patch(new, json.loads(encode(self.verdict.patch)))
        return self

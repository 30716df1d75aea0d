"""A scale request holds only a number, so it is judged as the edit of the parent that it amounts to."""

import msgspec

from webhook.decisions.facts import Facts
from webhook.decisions.subject import REPLICAS
from webhook.fields.document import Document
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.resource import Resource
from webhook.model.review import Review

_BUILT_IN = {
    "deployments.apps": "Deployment",
    "statefulsets.apps": "StatefulSet",
    "replicasets.apps": "ReplicaSet",
    "replicationcontrollers.": "ReplicationController",
}


def parent_target(review: Review, facts: Facts) -> Target:
    kind = review.request.resource
    name = f"{kind.resource}.{kind.group}"
    target = Target.of(review.old, kind.resource)
    target.api_version = f"{kind.group}/{kind.version}".removeprefix("/")
    target.kind = facts.custom_kinds[name].kind if name in facts.custom_kinds else _BUILT_IN.get(name, "")
    return target


def listed_parent(review: Review, facts: Facts) -> Resource:
    """A stand-in for the parent, tracked if an Application's status lists it."""
    target, argo = parent_target(review, facts), facts.argo
    metadata: dict[str, object] = {
        "name": target.name,
        "namespace": target.namespace,
        "uid": target.uid,
        "resourceVersion": target.resource_version,
    }
    for app in argo.apps.values():
        if app.lists(target.group, target.kind, target.namespace, target.name):
            instance = argo.instance_name(app)
            metadata["annotations"] = {
                names.TRACKING_ID: f"{instance}:{target.group}/{target.kind}:{target.namespace}/{target.name}",
                "argocd.argoproj.io/installation-id": argo.config.installation_id if argo.config else "",
            }
            metadata["labels"] = {argo.config.label_key: instance} if argo.config else {}
            break
    return Resource.from_json({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata})


def on_parent(review: Review, parent: Resource, facts: Facts, counts: tuple[int, int] | None = None) -> Review:
    """`counts` stand in for the replicas before and after the request."""
    kind = review.request.resource
    custom = facts.custom_kinds.get(f"{kind.resource}.{kind.group}")
    versions = []
    # A Scale leaves out a count of zero.
    for count in counts or [
        scale.content.root.get("spec", {}).get("replicas", 0) for scale in (review.old, review.new)
    ]:
        body = Document(parent.whole())
        body.put((custom and custom.replicas) or REPLICAS, count)
        versions.append(Resource.from_json(body.root).raw | {"metadata": parent.raw["metadata"]})
    result = Review(msgspec.structs.replace(review.request, old_object=versions[0], object=versions[1]))
    result.manager = review.manager
    return result

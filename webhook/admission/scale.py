"""A scale request holds only a number, so it is judged as the edit of the parent that it amounts to."""

import msgspec

from webhook.argo import claims
from webhook.context.facts import Facts
from webhook.context.tracked import REPLICAS
from webhook.fields.document import ABSENT, Document
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.resource import Resource
from webhook.model.review import Options, Review

_BUILT_IN = {
    "deployments.apps": "Deployment",
    "statefulsets.apps": "StatefulSet",
    "replicasets.apps": "ReplicaSet",
    "replicationcontrollers.": "ReplicationController",
}


def parent_target(review: Review, facts: Facts) -> Target:
    kind = review.request.resource
    name = f"{kind.resource}.{kind.group}"
    return msgspec.structs.replace(
        Target.of(review.old, kind.resource),
        api_version=f"{kind.group}/{kind.version}".removeprefix("/"),
        kind=facts.custom_kinds[name].kind if name in facts.custom_kinds else _BUILT_IN.get(name, ""),
    )


def listed_parent(review: Review, facts: Facts) -> Resource:
    """Return a stand-in for the parent, tracked if an Application's status lists it."""
    target = parent_target(review, facts)
    metadata: dict[str, object] = {
        "name": target.name,
        "namespace": target.namespace,
        "uid": target.uid,
        "resourceVersion": target.resource_version,
    }
    if apps := claims.listing(facts.argo, target.group, target.kind, target.namespace, target.name, is_deployed=True):
        argo = facts.argo.running(apps[0])
        instance = argo.instance_name(apps[0])
        metadata["annotations"] = {
            names.TRACKING_ID: f"{instance}:{target.group}/{target.kind}:{target.namespace}/{target.name}",
            "argocd.argoproj.io/installation-id": argo.config.installation_id if argo.config else "",
        }
        metadata["labels"] = {argo.config.label_key: instance} if argo.config else {}
    return Resource.from_json({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata})


def on_parent(review: Review, parent: Resource, facts: Facts) -> Review:
    """Return the review of an edit that takes `parent` to the count that the scale asks for."""
    kind = review.request.resource
    custom = facts.custom_kinds.get(f"{kind.resource}.{kind.group}")
    path = (custom and custom.replicas) or REPLICAS
    # A Scale leaves out a count of zero.
    before, after = (scale.content.get(REPLICAS) or 0 for scale in (review.old, review.new))
    current, versions = parent.content.get(path), []
    for count in (before if current is ABSENT else current, after):
        body = Document(parent.whole())
        body.put(path, count)
        versions.append(Resource.from_json(body.root).raw | {"metadata": parent.raw["metadata"]})
    options = Options(review.manager)
    return Review(msgspec.structs.replace(review.request, old_object=versions[0], object=versions[1], options=options))

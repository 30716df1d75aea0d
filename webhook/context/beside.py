"""The objects that Argo CD doesn't track, and whose changes still bear on an Application."""

from collections.abc import Iterator

from webhook.argo import claims
from webhook.argo.config import is_never_watched
from webhook.argo.tracking import Installation, Tracked
from webhook.model import names
from webhook.model.resource import Resource

_PARTS_OF_WORKLOADS = ("Pod", "PersistentVolumeClaim")
# The kinds that own a Pod through another object, which is named after them.
_OWNERS_OF = {"ReplicaSet": (("apps", "Deployment"), ("argoproj.io", "Rollout")), "Job": (("batch", "CronJob"),)}


def beside(argo: Installation, resource: Resource, operation: str) -> Tracked | None:
    """Return the Application and namespace that a write to an untracked object is about, if it is of note."""
    meta = resource.meta
    if resource.is_argo_kind:
        return Tracked(argo.instance_name(meta) if resource.is_application else "", meta.namespace, None)
    if not _is_of_note(resource, operation):
        return None
    namespace = meta.name if resource.is_namespace else meta.namespace
    apps = claims.deploying_to(argo, namespace)
    if not (apps or argo.is_unseen):
        return None
    for workload in _workloads(resource):
        if owners := claims.listing(argo, *workload, is_deployed=argo.is_hub):
            apps = owners
            break
    is_plain = len(apps) == 1 and (argo.is_hub or argo.deploys_here(apps[0]))
    return Tracked(argo.instance_name(apps[0]) if is_plain else "", namespace, None)


def _is_of_note(resource: Resource, operation: str) -> bool:
    if resource.is_namespace:
        return operation == "DELETE"
    if operation == "CREATE":
        is_no_workload = resource.group in (names.GROUP, "authorization.k8s.io")
        return bool(resource.meta.namespace) and not (is_no_workload or is_never_watched(resource.group, resource.kind))
    return not resource.group and resource.kind in _PARTS_OF_WORKLOADS


def _workloads(resource: Resource) -> Iterator[tuple[str, str, str, str]]:
    """Yield the group, kind, namespace and name of each object that may have made this one."""
    meta = resource.meta
    yield resource.group, resource.kind, meta.namespace, meta.name
    for owner in meta.owner_references or ():
        kind, name = str(owner.get("kind")), str(owner.get("name"))
        yield str(owner.get("apiVersion")).rpartition("/")[0], kind, meta.namespace, name
        for group_and_kind in _OWNERS_OF.get(kind, ()):
            yield *group_and_kind, meta.namespace, name.rpartition("-")[0]
    if resource.kind == "PersistentVolumeClaim":
        # A StatefulSet's claim is named `template-set-ordinal`, and the first two may have dashes.
        words = meta.name.split("-")
        for start in range(1, len(words) - 1):
            yield "apps", "StatefulSet", meta.namespace, "-".join(words[start:-1])

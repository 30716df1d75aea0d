"""Writing a stamp from the command line, to an object whose writes no webhook sees."""

from collections.abc import Callable

from webhook.cli.jobs import CHANGED, TRIES, Job
from webhook.cluster.client import ApiError, Cluster
from webhook.fields.document import same
from webhook.handover.patch import Patch
from webhook.handover.stamp import Stamp
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.resource import Resource


async def write_stamp(cluster: Cluster, job: Job, stamp_of: Callable[[Job], Stamp]) -> Resource:
    """Return the stamped object. A write owns what it changes, so the marker goes to Argo CD in a second one."""
    current, is_cleanup = job.resource, job.request.action == "cleanup"
    for _ in range(TRIES):
        patch, record, marker = stamp_of(job._replace(resource=current))
        version = current.meta.resource_version
        try:
            if marker and marker != current.annotations.get(names.MARKER):
                metadata = {"resourceVersion": version, "annotations": {names.MARKER: marker}}
                current = await job.patch(cluster, {"metadata": metadata})
                continue
            precondition = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
            manager = _cleaning_manager(current) if is_cleanup else names.OWN_MANAGER
            stored = await job.patch(cluster, [precondition, *patch], manager)
            await _disown(cluster, job, stored)
        except ApiError as error:
            # A patch that no longer fits is refused as invalid, before its version is looked at.
            if error.status not in (409, 422):
                raise
            current = await job.read_again(cluster)
            if current.meta.resource_version == version:
                raise
            # Controllers answer the first write with a status of their own. Only a plan is tied to the content.
            if not (is_cleanup or same(current.content.root, job.resource.content.root)):
                break
            continue
        if stored.annotations.get(names.RECORD) != record:
            raise InputError("a webhook undid the change; run the command again")
        return stored
    raise InputError(CHANGED)


def _cleaning_manager(resource: Resource) -> str:
    """Return the owner of last-applied. That is all that a cleanup sets, so under this name no ownership moves."""
    owners = (
        entry.manager
        for entry in resource.managers
        if (entry.operation, entry.subresource, entry.api_version) == ("Update", "", resource.api_version)
        and entry.claims(names.LAST_APPLIED_PATH)
    )
    return next(owners, "") or names.OWN_MANAGER


async def _disown(cluster: Cluster, job: Job, resource: Resource) -> None:
    """Remove the entry that our writes leave in managedFields, if they left one."""
    for _ in range(TRIES):
        index = next((i for i, entry in enumerate(resource.managers) if entry.manager == names.OWN_MANAGER), None)
        if index is None:
            return
        entry = f"/metadata/managedFields/{index}"
        patch: Patch = [{"op": "test", "path": f"{entry}/manager", "value": names.OWN_MANAGER}]
        # An empty list would be taken for no change.
        patch.append(
            {"op": "remove", "path": entry}
            if len(resource.managers) > 1
            else {"op": "replace", "path": entry, "value": {}}
        )
        try:
            resource = await job.patch(cluster, patch)
        except ApiError as error:
            if error.status != 422:
                raise
            resource = await job.read_again(cluster)

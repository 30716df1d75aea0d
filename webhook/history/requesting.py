"""The server's own requests to the webhook, which reach it as a patch to an object's annotations."""

from webhook.admission.requests import Request
from webhook.cluster.client import MERGE_PATCH, Cluster, api_path
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.record import encode


def path_of(target: Target) -> str:
    return api_path(target.api_version, target.resource, target.namespace, target.name)


async def send(cluster: Cluster, target: Target, request: Request) -> None:
    patch = {"metadata": {"uid": target.uid, "annotations": {names.REQUEST: encode(request).decode()}}}
    await cluster.request("PATCH", path_of(target), patch, content_type=MERGE_PATCH)

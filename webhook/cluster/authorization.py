"""Asking the API server what a user may do."""

import asyncio

import msgspec

from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.model import names
from webhook.model.review import UserInfo

# The API server waits two seconds for the recorder.
_SECONDS = 0.8


async def may(cluster: Cluster, user: UserInfo, **attributes: str) -> bool:
    spec = {"user": user.username, "groups": user.groups, "uid": user.uid, "extra": user.extra}
    review = {"spec": spec | {"resourceAttributes": attributes}}
    answer = await cluster.request("POST", api_path("authorization.k8s.io/v1", "subjectaccessreviews"), review)
    return bool(msgspec.json.decode(answer)["status"]["allowed"])


async def may_unlock(cluster: Cluster, user: UserInfo, namespace: str) -> bool:
    """Tell whether the user has the unlock role. Without an answer in time, they don't."""
    try:
        async with asyncio.timeout(_SECONDS):
            return await may(cluster, user, verb="create", group=names.GROUP, resource="unlocks", namespace=namespace)
    except (ApiError, TimeoutError):
        return False

"""A request on one object, and working through many at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from webhook.admission.requests import Request
from webhook.cli import terminal
from webhook.cluster.client import JSON_PATCH, MERGE_PATCH, Cluster
from webhook.cluster.discovery import Kind
from webhook.model import names
from webhook.model.resource import Resource

TRIES = 10
CHANGED = "it changed since it was read; run the command again"
_AT_ONCE = 8
_T = TypeVar("_T")


class Job(NamedTuple):
    kind: Kind
    resource: Resource
    request: Request

    @property
    def path(self) -> str:
        return self.kind.path(self.resource.meta.namespace, self.resource.meta.name)

    @property
    def scope(self) -> tuple[Kind, str]:
        """The kind and namespace. The webhook's rules go by those, so one dry run speaks for all that share them."""
        meta = self.resource.meta
        return self.kind, meta.name if self.resource.is_namespace else meta.namespace

    async def read_again(self, cluster: Cluster) -> Resource:
        return Resource.parse(await cluster.request("GET", self.path))

    async def patch(self, cluster: Cluster, patch: Any, manager: str = names.OWN_MANAGER) -> Resource:
        content_type = JSON_PATCH if isinstance(patch, list) else MERGE_PATCH
        params = {"fieldManager": manager}
        return Resource.parse(
            await cluster.request("PATCH", self.path, patch, params=params, content_type=content_type)
        )


async def in_parallel(work: Callable[[Job], Awaitable[_T]], jobs: Sequence[Job]) -> list[_T]:
    turns = asyncio.Semaphore(_AT_ONCE)
    with terminal.progress("objects", len(jobs)) as count:

        async def one(job: Job) -> _T:
            async with turns:
                result = await work(job)
            count(1)
            return result

        return await asyncio.gather(*map(one, jobs))

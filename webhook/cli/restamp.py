"""Carrying out a request on one object, with the caller's credentials.

Only the webhook may write a record while it runs, so the request goes to it as an annotation. Where no webhook
answers, the same function runs here.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from webhook.admission import previews
from webhook.admission.previews import Plan
from webhook.admission.requests import Request, carry_out
from webhook.cli import terminal
from webhook.cli.asking import ask
from webhook.cli.session import Session
from webhook.cluster.client import JSON_PATCH, MERGE_PATCH, ApiError, Cluster
from webhook.cluster.discovery import Kind
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import Write, identify
from webhook.fields.document import same
from webhook.handover.patch import Patch, erase
from webhook.handover.stamp import Stamp, stamp
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import encode
from webhook.model.resource import Resource
from webhook.model.review import UserInfo, imagined_update

_TRIES = 10
_AT_ONCE = 8
_CHANGED = "it changed since it was read; run the command again"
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


class Restamper:
    def __init__(self, session: Session, cluster: Cluster, policy: Policy, facts: Facts, user: str) -> None:
        self._session, self._cluster, self._user = session, cluster, user
        self.policy, self.facts = policy, facts
        self._now = time.time()
        self._is_watched: dict[tuple[Kind, str], bool] = {}
        self._has_noted = False

    @classmethod
    async def open(cls, session: Session) -> "Restamper":
        policy = await session.policy()
        return cls(session, await session.cluster(), policy, await session.facts(policy), (await session.whoami())[0])

    def local_plan(self, job: Job) -> Plan:
        """Return what the request would do, as far as the caller's own rights show."""
        return previews.plan(job.request, self._write_of(job), self.policy)

    async def plan(self, job: Job) -> Plan:
        """Return what the request will do: the webhook's own answer wherever it is the one to carry it out."""
        try:
            answer = await self._ask(job) if self._is_watched.get(job.scope, True) else None
        except ApiError as error:
            if error.status != 403:
                raise
            answer = None
        if answer is None and not self._has_noted:
            self._has_noted = True
            self._session.note_unknown("this is no sure plan")
        return answer or self.local_plan(job)

    async def run(self, jobs: Sequence[Job]) -> int:
        """Carry out the jobs, and return how many succeeded. The others are added to the session's problems."""

        async def attempt(job: Job) -> bool:
            try:
                await self._write(job)
            except (ApiError, InputError) as error:
                cause = _CHANGED if isinstance(error, ApiError) and error.status == 409 else error
                self._session.problems.append(f"{Target.of(job.resource).place}: {cause}")
                return False
            return True

        return sum(await in_parallel(attempt, jobs))

    async def _ask(self, job: Job) -> Plan | None:
        # `cleanup` is never the webhook's to do, so it only learns whether there is one.
        request = Request("accept", []) if job.request.action == "cleanup" else job.request
        answer = await ask(self._cluster, job.path, request, Plan)
        self._is_watched[job.scope] = answer is not None
        return answer

    def _write_of(self, job: Job) -> Write | str:
        review = imagined_update(job.resource, job.resource, job.kind.plural, UserInfo(self._user), names.OWN_MANAGER)
        return identify(review, self.policy, self.facts, self._now)

    def _stamp_of(self, job: Job) -> Stamp:
        write = self._write_of(job)
        if isinstance(write, str):
            return Stamp(erase(job.resource), None, None)
        return stamp(write, carry_out(job.request, write, self.policy).drift)

    async def _write(self, job: Job) -> None:
        if job.scope not in self._is_watched:
            await self._ask(job)
        if not self._is_watched[job.scope]:
            await self._write_directly(job)
        elif job.request.action == "cleanup":
            raise InputError("the webhook still guards it; uninstall driftstamp or set the namespace's mode to off")
        elif names.REQUEST in (await self._request(job)).annotations:
            await self._patch(job, {"metadata": {"annotations": {names.REQUEST: None}}})
            raise InputError("the webhook did not answer; run the command again")

    async def _request(self, job: Job) -> Resource:
        """Send the request for the object as it was planned for. A new status or an empty sync changes no plan."""
        seen = current = job.resource
        annotations = {names.REQUEST: encode(job.request).decode()}
        for _ in range(_TRIES):
            try:
                metadata = {"resourceVersion": current.meta.resource_version, "annotations": annotations}
                return await self._patch(job, {"metadata": metadata})
            except ApiError as error:
                if error.status != 409:
                    raise
                current = Resource.parse(await self._cluster.request("GET", job.path))
                is_as_planned = current.annotations.get(names.RECORD) == seen.annotations.get(names.RECORD)
                if not (is_as_planned and same(current.content.root, seen.content.root)):
                    raise
        raise InputError(_CHANGED)

    async def _write_directly(self, job: Job) -> None:
        """Stamp the object from here. A write owns what it changes, so the marker goes to Argo CD in a second one."""
        seen = current = job.resource
        for _ in range(_TRIES):
            patch, record, marker = self._stamp_of(job._replace(resource=current))
            version = current.meta.resource_version
            try:
                if marker and marker != current.annotations.get(names.MARKER):
                    current = await self._patch(
                        job, {"metadata": {"resourceVersion": version, "annotations": {names.MARKER: marker}}}
                    )
                    continue
                precondition = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
                stored = await self._patch(job, [precondition, *patch])
                await self._disown(job, stored)
                if stored.annotations.get(names.RECORD) != record:
                    raise InputError("a webhook undid the change; run the command again")
                return
            except ApiError as error:
                # Controllers answer the first write with a status of their own.
                current = Resource.parse(await self._cluster.request("GET", job.path))
                if error.status != 409 or not same(current.content.root, seen.content.root):
                    raise
        raise InputError(_CHANGED)

    async def _disown(self, job: Job, resource: Resource) -> None:
        """Remove the entry that our writes leave in managedFields."""
        for _ in range(_TRIES):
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
                resource = await self._patch(job, patch)
            except ApiError as error:
                if error.status != 422:
                    raise
                resource = Resource.parse(await self._cluster.request("GET", job.path))

    async def _patch(self, job: Job, patch: Any, params: dict[str, str] | None = None) -> Resource:
        content_type = JSON_PATCH if isinstance(patch, list) else MERGE_PATCH
        return Resource.parse(
            await self._cluster.request("PATCH", job.path, patch, params=params, content_type=content_type)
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

"""Carrying out a request on one object, with the caller's credentials.

Only the webhook may write a record while it runs, so the request goes to it as an annotation. Where no webhook
answers, the same function runs here.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from webhook.admission import previews
from webhook.admission.previews import Plan
from webhook.admission.requests import Request, carry_out
from webhook.cli.asking import ask
from webhook.cli.jobs import CHANGED, TRIES, Job, in_parallel
from webhook.cli.session import Session
from webhook.cli.unwatched import write_stamp
from webhook.cluster.client import ApiError, Cluster
from webhook.cluster.discovery import Kind
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import Write, identify
from webhook.drift.live import live_drift
from webhook.fields.document import same
from webhook.handover.patch import erase
from webhook.handover.stamp import Stamp, stamp
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import encode, stored_record
from webhook.model.resource import Resource
from webhook.model.review import UserInfo, imagined_update


class Restamper:
    def __init__(self, session: Session, cluster: Cluster, policy: Policy, facts: Facts, user: str) -> None:
        self._session, self._cluster, self._user = session, cluster, user
        self.policy, self.facts = policy, facts
        self._now = time.time()
        self._is_watched: dict[tuple[Kind, str], bool] = {}
        self._asking = defaultdict[tuple[Kind, str], asyncio.Lock](asyncio.Lock)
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

    def knows_enough(self, job: Job) -> bool:
        """Tell whether the caller may read all that a plan rests on, so that only the fates may come out otherwise."""
        write = self._write_of(job)
        has_read_all = self._session.has_servers_settings and not self._session.unknown
        return has_read_all and isinstance(write, Write) and write.obj.app is not None

    def outcome(self, job: Job, stored: Resource) -> Plan:
        """Return what a request has done, with the fates that are on the object's record now."""
        return previews.plan(job.request, self._write_of(job), self.policy, live_drift(stored, stored_record(stored)))

    async def run(self, jobs: Sequence[Job]) -> int:
        """Carry out the jobs, and return how many succeeded."""

        async def succeeds(job: Job) -> bool:
            return await self.attempt(job) is not None

        return sum(await in_parallel(succeeds, jobs))

    async def attempt(self, job: Job) -> Resource | None:
        """Carry out a job, and return the object as that left it. A failure is added to the session's problems."""
        try:
            return await self._write(job)
        except (ApiError, InputError) as error:
            status = error.status if isinstance(error, ApiError) else None
            # What is gone needs no cleaning.
            if (status, job.request.action) != (404, "cleanup"):
                self._session.problems.append(f"{Target.of(job.resource).place}: {CHANGED if status == 409 else error}")
            return None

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

    async def _write(self, job: Job) -> Resource:
        async with self._asking[job.scope]:
            if job.scope not in self._is_watched:
                await self._ask(job)
        if not self._is_watched[job.scope]:
            return await write_stamp(self._cluster, job, self._stamp_of)
        if job.request.action == "cleanup":
            raise InputError("the webhook still guards it; uninstall driftstamp or set the namespace's mode to off")
        stored = await self._request(job)
        if names.REQUEST in stored.annotations:
            await job.patch(self._cluster, {"metadata": {"annotations": {names.REQUEST: None}}})
            raise InputError("the webhook did not answer; run the command again")
        return stored

    async def _request(self, job: Job) -> Resource:
        """Send the request for the object as it was planned for. A new status or an empty sync changes no plan."""
        seen = current = job.resource
        annotations = {names.REQUEST: encode(job.request).decode()}
        for _ in range(TRIES):
            try:
                metadata = {"resourceVersion": current.meta.resource_version, "annotations": annotations}
                return await job.patch(self._cluster, {"metadata": metadata})
            except ApiError as error:
                if error.status != 409:
                    raise
                current = await job.read_again(self._cluster)
                is_as_planned = current.annotations.get(names.RECORD) == seen.annotations.get(names.RECORD)
                if not (is_as_planned and same(current.content.root, seen.content.root)):
                    raise
        raise InputError(CHANGED)

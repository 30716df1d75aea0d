"""The work that follows a review, off the request path: confirm the write, store it, announce it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from webhook.cluster import commits, events, manual_edits, scales
from webhook.cluster.client import ApiError, Cluster
from webhook.cluster.notifier import Notifier
from webhook.cluster.work_queue import WorkQueue
from webhook.decisions import notices, scale
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.decisions.verdict import Verdict
from webhook.model.entry import Entry
from webhook.model.record import encode
from webhook.model.review import Review

log = structlog.get_logger()

_MOST_BYTES = 24 * 1024 * 1024
# What a job holds besides its values, and for each change.
_JOB_BYTES, _CHANGE_BYTES = 1500, 600
_FIRST_LOOK = 0.05
# The API server gives up on a write after 34 seconds.
_COMMIT_SECONDS = 35
# The API server keeps old revisions for five minutes.
_RETRY_SECONDS = 300
_UI_EVENT_SECONDS = 3
_STORING_SECONDS = 1
_ON_OBJECT = frozenset({"Edit", "Scale", "Delete", "Routine", "Accept", "Surface"})


@dataclass(slots=True)
class _Job:
    entry: Entry | None
    record: str | None
    scale: Review | None
    seen: float
    is_trusted: bool
    committed: scales.CommittedScale | None = None
    was_sent: bool = False


class History:
    def __init__(
        self, cluster: Cluster, hub: Cluster, policy: Policy, facts: Facts, count_error: Callable[[str], None]
    ) -> None:
        self._cluster, self._hub, self._policy, self._facts = cluster, hub, policy, facts
        self._count_error = count_error
        self.notifier = Notifier(policy.settings.notify, count_error)
        self.queue = WorkQueue(self._work, policy.settings.history.queue_size, _MOST_BYTES)
        self._unreported, self._reported_at = 0, 0.0
        self._is_closing = False

    def submit(self, verdict: Verdict, now: float, *, is_trusted: bool) -> None:
        """`is_trusted`: the caller proved that it is the API server."""
        changes = verdict.entry.changes if verdict.entry else []
        size = _JOB_BYTES + len(verdict.record or "") + len(changes) * _CHANGE_BYTES + len(encode(changes))
        if not self.queue.submit(
            _Job(verdict.entry, verdict.record, verdict.scale, now, is_trusted), size, _FIRST_LOOK
        ):
            self._count_error("history_overflow")
            self._unreported += 1
            if now - self._reported_at >= 1:
                last = notices.brief(verdict.entry) if verdict.entry else {}
                log.error("the history queue is full; entries were dropped", count=self._unreported, last=last)
                self._unreported, self._reported_at = 0, now

    async def drain(self) -> None:
        self._is_closing = True
        await self.queue.drain()
        await self.notifier.drain()

    async def _work(self, job: _Job) -> float | None:
        waited = time.time() - job.seen
        pause = min(max(waited, _FIRST_LOOK), 2)
        try:
            if not (job.entry and job.entry.outcome) and not await self._settle(job):
                return pause if waited < (5 if self._is_closing else _COMMIT_SECONDS) else None
            if job.entry is None:
                return None
            if not await self._name_person(job.entry, job.seen) and waited < _UI_EVENT_SECONDS:
                return pause
            await self._publish(job, job.entry)
        except scales.TooEarlyError:
            return _STORING_SECONDS
        except ApiError as error:
            if error.is_passing and waited < _RETRY_SECONDS:
                return pause
            self._lose(job, str(error))
        except Exception as error:
            self._lose(job, type(error).__name__)
        return None

    async def _settle(self, job: _Job) -> bool:
        """False while the write may still commit. Leaves no entry for a write that didn't."""
        entry = job.entry
        if entry and entry.action == "Denial":
            entry.outcome = "Confirmed" if job.is_trusted else "Unconfirmed"
            entry.note = "" if job.is_trusted else "a denial leaves no trace to check, and the caller is not verified"
            return True
        target = scale.parent_target(job.scale, self._facts) if job.scale else entry and entry.target
        assert target
        try:
            versions = await commits.succession(self._cluster, target)
        except commits.UnknowableError as error:
            if entry:
                entry.outcome, entry.note = "Unconfirmed", str(error)
            return True
        if versions is None:
            return False
        if job.scale:
            entry, job.committed = scales.judge_committed(job.scale, versions, self._policy, self._facts, job.seen)
        job.entry = entry if entry and commits.confirm(entry, job.record, versions) else None
        return True

    async def _name_person(self, entry: Entry, seen: float) -> bool:
        """False if Argo CD's Event may be yet to come."""
        app = self._facts.argo.app(entry.app)
        if entry.identity != "ui" or entry.person or app is None or entry.action == "Denial":
            return True
        try:
            entry.person = await events.person_behind(self._hub, app, entry, seen)
        except (ApiError, ValueError):
            return True
        return bool(entry.person)

    async def _publish(self, job: _Job, entry: Entry) -> None:
        name = manual_edits.name_of(entry)
        is_retry, job.was_sent = job.was_sent, True
        try:
            path = manual_edits.collection(self._policy.settings.namespace)
            await self._cluster.request("POST", path, manual_edits.manifest(entry, name))
        except ApiError as error:
            if error.status != 409:
                raise
            if not is_retry:
                return
        if job.committed:
            # After the entry is stored, since the next scale may look for it.
            await self._extra("scale", job.committed.record_on_parent(self._cluster, self._policy, self._facts))
            job.committed = None
        if entry.action in _ON_OBJECT:
            await self._extra("event", events.announce(self._cluster, entry, name))
        log.info("manual change", entry=name, **notices.brief(entry))
        self.notifier.submit(entry)

    async def _extra(self, what: str, write: Awaitable[None]) -> None:
        """A write whose refusal must not cost the history entry."""
        try:
            await write
        except ApiError as error:
            if error.is_passing:
                raise
            if error.status not in (404, 409) and "being terminated" not in str(error):
                self._count_error(what)
                log.warning(f"could not write the {what}", cause=str(error))

    def _lose(self, job: _Job, cause: str) -> None:
        self._count_error("history_lost")
        log.error("could not store a history entry", cause=cause, **(notices.brief(job.entry) if job.entry else {}))

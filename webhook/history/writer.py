"""The work that follows a review, off the request path: confirm the write, store it, announce it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog
from msgspec.structs import replace

from webhook.admission import scale
from webhook.admission.verdict import Verdict
from webhook.cluster.client import ApiError, Cluster
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.history import commits, events, manual_edits, notices
from webhook.history.confirm import confirm, unconfirmed
from webhook.history.notifier import Notifier
from webhook.history.scales import Scales
from webhook.history.work_queue import WorkQueue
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
# Enough for any replica to store the entries of the scales just before this one.
_STORING_SECONDS = 1
_ON_OBJECT = frozenset({"Edit", "Scale", "Delete", "Routine", "Accept", "Surface"})


@dataclass(slots=True)
class _Job:
    entry: Entry | None
    record: str | None
    scale: Review | None
    seen: float
    # The next step, which returns the seconds until the job goes on, or None when it is done.
    step: "Callable[[_Job], Awaitable[float | None]]"
    was_sent: bool = False

    @property
    def waited(self) -> float:
        return time.time() - self.seen

    @property
    def pause(self) -> float:
        return min(max(self.waited, _FIRST_LOOK), 2)


class History:
    def __init__(
        self, cluster: Cluster, hub: Cluster, policy: Policy, facts: Facts, count_error: Callable[[str], None]
    ) -> None:
        self._cluster, self._hub, self._settings, self._facts = cluster, hub, policy.settings, facts
        self._scales, self._count_error = Scales(cluster, policy, facts), count_error
        self.notifier = Notifier(policy.settings.notify, count_error)
        self.queue = WorkQueue(self._work, policy.settings.history.queue_size, _MOST_BYTES)
        self._unreported, self._reported_at = 0, 0.0
        self._is_closing = False

    def submit(self, verdict: Verdict, now: float) -> None:
        """Queue what follows from a verdict, or count it as lost if the queue is full."""
        changes = verdict.entry.changes if verdict.entry else []
        size = _JOB_BYTES + len(verdict.record or "") + len(changes) * _CHANGE_BYTES + len(encode(changes))
        if not self.queue.submit(
            _Job(verdict.entry, verdict.record, verdict.scale, now, self._confirm), size, _FIRST_LOOK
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
        try:
            return await job.step(job)
        except Exception as error:
            if isinstance(error, ApiError) and error.is_retryable and job.waited < _RETRY_SECONDS:
                return job.pause
            self._count_error("history_lost")
            cause = str(error) if isinstance(error, ApiError) else type(error).__name__
            log.error("could not store a history entry", cause=cause, **(notices.brief(job.entry) if job.entry else {}))
            return None

    async def _confirm(self, job: _Job) -> float | None:
        """Wait until the write has committed or can't any more. One that didn't leaves no entry."""
        entry = job.entry
        target = scale.parent_target(job.scale, self._facts) if job.scale else entry and entry.target
        assert target
        if entry and entry.action == "Denial":
            # With a client CA, the caller has proved that it is the API server.
            doubt = "a denial leaves no trace to check, and the caller is not verified"
            entry = (
                replace(entry, outcome="Confirmed") if self._settings.tls.client_ca_file else unconfirmed(entry, doubt)
            )
            return await self._go_on(job, entry)
        try:
            versions = await commits.succession(self._cluster, target)
        except commits.UnknowableError as error:
            return await self._go_on(job, entry and unconfirmed(entry, str(error)))
        if versions is None:
            return job.pause if job.waited < (5 if self._is_closing else _COMMIT_SECONDS) else None
        if job.scale:
            result = self._scales.judge(job.scale, versions, job.seen)
            entry = result.history() if result else None
        return await self._go_on(job, entry and confirm(entry, job.record, versions))

    async def _go_on(self, job: _Job, entry: Entry | None) -> float | None:
        job.entry, job.step = entry, self._publish
        return await self._publish(job) if entry else None

    async def _publish(self, job: _Job) -> float | None:
        assert job.entry
        person = await self._person_behind_ui(job.entry, job.seen)
        if person is None and job.waited < _UI_EVENT_SECONDS:
            return job.pause
        entry = replace(job.entry, person=person or "")
        name = manual_edits.name_of(entry)
        is_retry, job.was_sent = job.was_sent, True
        try:
            path = manual_edits.collection(self._settings.namespace)
            await self._cluster.request("POST", path, manual_edits.manifest(entry, name))
        except ApiError as error:
            if error.status != 409:
                raise
            if not is_retry:
                return None
        if entry.action in _ON_OBJECT:
            await self._extra("event", events.announce(self._cluster, entry, name))
        log.info("manual change", entry=name, **notices.brief(entry))
        self.notifier.submit(entry)
        job.step = self._record_scale
        return _STORING_SECONDS if entry.action == "Scale" and entry.outcome == "Confirmed" else None

    async def _record_scale(self, job: _Job) -> None:
        assert job.scale and job.entry
        await self._extra("scale", self._scales.record_on_parent(job.scale, job.entry, job.seen))

    async def _person_behind_ui(self, entry: Entry, seen: float) -> str | None:
        """Return the name, which is empty if none is to be had, or None while Argo CD's Event may be yet to come."""
        app = self._facts.argo.app(entry.app)
        if entry.identity != "ui" or app is None or entry.action == "Denial":
            return ""
        try:
            return await events.person_behind(self._hub, app, entry, seen)
        except (ApiError, ValueError):
            return ""

    async def _extra(self, what: str, write: Awaitable[None]) -> None:
        """Make a write whose refusal must not cost the history entry."""
        try:
            await write
        except ApiError as error:
            if error.is_retryable:
                raise
            if error.status not in (404, 409) and "being terminated" not in str(error):
                self._count_error(what)
                log.warning(f"could not write the {what}", cause=str(error))

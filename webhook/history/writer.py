"""The work that follows a review, off the request path: confirm the write, store it, announce it, end what it ends."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import structlog
from msgspec.structs import replace

from webhook.admission import scale
from webhook.admission.verdict import Verdict
from webhook.cluster.client import ApiError, Cluster
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.history import commits, events, manual_edits, notices, statuses
from webhook.history.confirm import confirm, confirm_endings, unconfirmed
from webhook.history.deadlines import Deadlines
from webhook.history.follow_up import LOST_SECONDS, FollowUp
from webhook.history.notifier import Notifier
from webhook.history.scales import Scales
from webhook.history.store import Store
from webhook.history.upkeep import Upkeep
from webhook.history.work_queue import WorkQueue
from webhook.index.objects import Index, summary_of
from webhook.model.ends import End, Ending
from webhook.model.entry import Entry, Target
from webhook.model.record import encode, stored_record
from webhook.model.review import COMMIT_SECONDS, Review
from webhook.model.summary import Summary
from webhook.model.times import microsecond, seconds_at, timestamp

log = structlog.get_logger()

_MOST_BYTES = 24 * 1024 * 1024
# What a job holds besides its values, and for each change.
_JOB_BYTES, _CHANGE_BYTES = 1500, 600
_FIRST_LOOK = 0.05
# A write that is seen this soon after its review is taken for the reviewed one.
_PROMPT_SECONDS = 2
_RETRY_SECONDS = 3600
# Trying again changes nothing about these.
_HOPELESS = (400, 413, 422)
_UI_EVENT_SECONDS = 3
_CATCHING_UP_SECONDS = 5
# Enough for any replica to store the entries of the scales just before this one.
_STORING_SECONDS = 1
_ON_OBJECT = frozenset({"Edit", "Scale", "Delete", "Create", "Change", "Routine", "Accept", "Surface", "Keep"})


@dataclass(slots=True)
class _Job:
    entry: Entry | None
    record: str | None
    scale: Review | None
    # The object that was written, its Application, and the field manager that wrote it.
    target: Target
    app: str
    manager: str
    seen: float
    # The next step, which returns the seconds until the job goes on, or None when it is done.
    step: "Callable[[_Job], Awaitable[float | None]]"
    endings: list[Ending] = field(default_factory=list)
    summary: Summary | None = None
    name: str = ""
    was_sent: bool = False
    is_awaited: bool = False
    is_indexed: bool = False
    # When it first found that the entry of an edit that it ends is not there.
    missed_at: float = 0
    # The denials that it stands for and has not stored yet, and when the last one came.
    repeats: int = 1
    last_seen: float = 0

    @property
    def waited(self) -> float:
        return time.time() - self.seen

    @property
    def pause(self) -> float:
        return min(max(self.waited / 2, _FIRST_LOOK), 2)


class History:
    def __init__(
        self, cluster: Cluster, hub: Cluster, policy: Policy, facts: Facts, count_error: Callable[[str], None]
    ) -> None:
        self._cluster, self._hub, self._settings, self._facts = cluster, hub, policy.settings, facts
        self.store, self._count_error = Store(cluster, policy.settings, facts, count_error), count_error
        self._commits, self._scales = commits.Commits(cluster), Scales(cluster, self.store, policy, facts)
        self._follow_up = FollowUp(cluster, self.store, facts, policy.settings.cluster_name)
        self.index = Index(cluster, policy.settings.namespace)
        self.upkeep = Upkeep(cluster, self.store, self._follow_up, self.index, facts, policy.settings, count_error)
        self.notifier = Notifier(policy.settings.notify, count_error)
        self.deadlines = Deadlines(cluster, self.store, self._announce)
        self.queue = WorkQueue(self._work, policy.settings.history.queue_size, _MOST_BYTES)
        self._denials: dict[str, _Job] = {}
        self._unreported, self._reported_at = 0, 0.0
        self._is_closing = False

    def submit(self, review: Review, verdict: Verdict, now: float) -> bool:
        """Queue what follows from a verdict. If the queue is full, count it as lost and return False."""
        if not (
            verdict.entry or verdict.scale or verdict.endings or (verdict.summary and self.index.lacks(verdict.summary))
        ):
            return True
        job = self._job(review, verdict, now)
        if waiting := self._denials.get(job.name):
            waiting.repeats, waiting.last_seen = waiting.repeats + 1, now
            return True
        changes = (job.entry.changes if job.entry else []) + [ending.change for ending in job.endings]
        size = _JOB_BYTES + len(verdict.record or "") + len(changes) * _CHANGE_BYTES + len(encode(changes))
        if self.queue.submit(job, size, review.user, _FIRST_LOOK):
            self._denials |= {job.name: job} if job.name else {}
            self._await_entry(job, is_awaited=not job.name and bool(job.entry or job.scale))
            return True
        self._count_error("history_overflow")
        self._unreported += 1
        if now - self._reported_at >= 1:
            last = notices.brief(job.entry) if job.entry else {}
            log.error("the history queue is full; entries were dropped", count=self._unreported, last=last)
            self._unreported, self._reported_at = 0, now
        return False

    async def drain(self) -> None:
        self._is_closing = True
        await self.queue.drain()
        await self.notifier.drain()

    def _job(self, review: Review, verdict: Verdict, now: float) -> _Job:
        entry = self._placed(verdict.entry, now)
        target = Target.of(review.old, review.request.resource.resource)
        if review.is_scale:
            target = scale.parent_target(review, self._facts)
        record = stored_record(review.old) if verdict.endings else None
        job = _Job(
            entry, verdict.record, verdict.scale, target, record.app if record else "", review.manager, now,
            self._confirm, verdict.endings, verdict.summary, last_seen=now,
        )  # fmt: skip
        if entry and entry.action == "Denial":
            # With a client CA, the caller has proved that it is the API server.
            doubt = "a denial leaves no trace to check, and the caller is not verified"
            is_proved = self._settings.tls.client_ca_file
            job.entry = replace(entry, outcome="Confirmed") if is_proved else unconfirmed(entry, doubt)
            job.name, job.step = manual_edits.name_of(job.entry, verdict.attempt), self._count_denials
        return job

    def _placed(self, entry: Entry | None, now: float) -> Entry | None:
        return entry and replace(entry, cluster=self._settings.cluster_name, microsecond=microsecond(entry.time, now))

    def _await_entry(self, job: _Job, *, is_awaited: bool) -> None:
        """Keep an entry that is still to come from being recovered, which would take its name and say less."""
        if is_awaited != job.is_awaited:
            job.is_awaited = is_awaited
            self._follow_up.expect(job.target, 1 if is_awaited else -1)

    async def _work(self, job: _Job) -> float | None:
        delay = await self._attempt(job)
        if delay is None or job.step == self._end:
            self._await_entry(job, is_awaited=False)
        return delay

    async def _attempt(self, job: _Job) -> float | None:
        try:
            return await job.step(job)
        except Exception as error:
            if isinstance(error, ApiError) and error.status not in _HOPELESS and job.waited < _RETRY_SECONDS:
                return job.pause
            self._denials.pop(job.name, None)
            self._count_error("history_lost")
            cause = str(error) if isinstance(error, ApiError) else type(error).__name__
            log.error("could not store a history entry", cause=cause, **(notices.brief(job.entry) if job.entry else {}))
            return None

    async def _count_denials(self, job: _Job) -> float | None:
        """Store a denial, or add its repeats to the entry that is there."""
        assert job.entry
        if await self.store.add(job.name, job.entry):
            job.repeats -= 1
            self._announce(job.entry, job.name)
        elif repeats := job.repeats:
            repeated = partial(statuses.with_repeats, repeats=repeats, last_time=timestamp(job.last_seen))
            await self.store.update(job.name, repeated)
            job.repeats -= repeats
            log.info("manual change", entry=job.name, repeats=repeats, **notices.brief(job.entry))
        if job.repeats:
            return _STORING_SECONDS
        del self._denials[job.name]
        return None

    async def _confirm(self, job: _Job) -> float | None:
        """Wait until the write has committed or can't any more. One that didn't leaves no entry and ends nothing."""
        is_prompt = job.waited < _PROMPT_SECONDS
        try:
            versions = await self._commits.succession(job.target)
        except commits.UnknowableError as error:
            job.entry = job.entry and unconfirmed(job.entry, str(error))
            job.endings = [Ending(change, replace(end, unconfirmed=True)) for change, end in job.endings]
        else:
            if versions is None:
                return job.pause if job.waited < (5 if self._is_closing else COMMIT_SECONDS) else None
            if job.summary:
                # Whoever wrote the next version, it is what the index must show.
                after = versions.after
                job.summary = summary_of(after, job.target.resource) if after else Summary(job.summary.target)
            if job.scale:
                result = self._scales.judge(job.scale, versions, job.seen)
                entry, job.endings = (result.history(), result.endings()) if result else (None, [])
                job.entry = self._placed(entry, job.seen)
            job.entry = job.entry and confirm(job.entry, job.record, versions, is_prompt=is_prompt or bool(job.scale))
            job.endings = confirm_endings(job.endings, job.manager, versions)
            if job.entry and job.entry.action == "Delete" and job.entry.is_doubtful:
                job.endings = [Ending(change, End("deleted", inferred=True)) for change, _ in job.endings]
        job.step = self._publish
        return await self._publish(job)

    async def _publish(self, job: _Job) -> float | None:
        # The job that ends this drift waits for the entry, so it can't clear the index before this has filled it.
        if job.summary and not job.is_indexed:
            await self._extra("index", self.index.put(job.summary))
            job.is_indexed = True
        if job.entry:
            person = await self._person_behind_ui(job.entry, job.seen)
            if person is None and job.waited < _UI_EVENT_SECONDS:
                return job.pause
            entry = replace(job.entry, person=person or "")
            name = manual_edits.name_of(entry)
            is_retry, job.was_sent = job.was_sent, True
            if await self.store.add(name, entry) or is_retry:
                if entry.action in _ON_OBJECT:
                    await self._extra("event", events.announce(self._cluster, entry, name))
                self._announce(entry, name)
            job.entry = entry
        job.step = self._end
        return await self._end(job)

    async def _end(self, job: _Job) -> float | None:
        """Note the ends in their entries, which may still be in this queue or another replica's."""
        entry, follow_up = job.entry, self._follow_up
        missing = [change for change, _ in job.endings if follow_up.is_missing(job.target, change)]
        if missing:
            job.missed_at = job.missed_at or time.time()
            # After an outage, each replica gets a moment to store what it has.
            patience = time.time() - job.missed_at
            if patience > _CATCHING_UP_SECONDS and all(
                time.time() - seconds_at(c.time) > LOST_SECONDS for c in missing
            ):
                await follow_up.recover(job.target, job.app or (entry.app if entry else ""), missing)
            if patience < (_CATCHING_UP_SECONDS if self._is_closing else 2 * LOST_SECONDS):
                return job.pause
        if entry and entry.person:
            job.endings = [
                Ending(c, end if end.inferred else replace(end, user=entry.person)) for c, end in job.endings
            ]
        if job.summary and job.missed_at:
            await self._extra("index", self.index.put(job.summary))
        await follow_up.end(job.target, job.endings)
        if entry and entry.action == "Delete" and not entry.is_doubtful:
            await follow_up.end_all(job.target.uid, End("deleted", entry.time, entry.author, reason=entry.reason))
        if entry and entry.action == "Erase":
            await self.store.drop_copies(entry, entry.erased)
        job.step = self._record_scale
        if not (entry and entry.action == "Scale" and entry.outcome == "Confirmed"):
            return None
        # Self-heal is held back only briefly for a scale that is to be kept.
        return _FIRST_LOOK if entry.changes[0].kept else _STORING_SECONDS

    async def _record_scale(self, job: _Job) -> None:
        assert job.scale and job.entry
        await self._extra("scale", self._scales.record_on_parent(job.scale, job.entry, job.seen))
        # No review shows the end of a scale that was reverted or followed by another before it got onto the record.
        await self._follow_up.infer_ends(job.target.uid)

    def _announce(self, entry: Entry, name: str) -> None:
        log.info("manual change", entry=name, **notices.brief(entry))
        self.notifier.submit(entry)

    async def _person_behind_ui(self, entry: Entry, seen: float) -> str | None:
        """Return the name, which is empty if none is to be had, or None while Argo CD's Event may be yet to come."""
        if entry.identity == "ui":
            with suppress(ApiError, ValueError):
                return await events.person_behind(
                    self._cluster, self._hub, self._facts.argo.app(entry.app), entry, seen
                )
        return ""

    async def _extra(self, what: str, write: Awaitable[None]) -> None:
        """Make a write whose refusal must not cost the history entry."""
        try:
            await write
        except ApiError as error:
            if error.is_outage or (error.is_retryable and what == "scale"):
                raise
            if error.status not in (404, 409) and not error.lacks_namespace:
                self._count_error(what)
                log.warning(f"could not write the {what}", cause=str(error))

"""From a review to its reply. The recorder and the observer fail open, and the guard fails closed in block mode."""

import time
from collections.abc import Callable

import structlog

from webhook.admission import controls, messages, scale
from webhook.admission.guard import guard
from webhook.admission.observer import observe
from webhook.admission.recorder import record
from webhook.admission.verdict import Verdict
from webhook.cluster.caches import Caches
from webhook.cluster.client import Cluster
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.history import scales
from webhook.history.writer import History
from webhook.model.limits import cause_of
from webhook.model.review import Review, check_field_sets, parse_review
from webhook.server import logs
from webhook.server.lookups import Lookups
from webhook.server.metrics import Metrics
from webhook.server.replies import reply

log = structlog.get_logger()

_Judge = Callable[[Review, Policy, Facts, float], Verdict]

_NOT_READY = "this replica has not loaded its caches yet"


class Reviews:
    """Answers the bodies of requests. Each method raises InputError for a body that is no review."""

    def __init__(
        self, cluster: Cluster, hub: Cluster, policy: Policy, caches: Caches, history: History, metrics: Metrics
    ) -> None:
        self._cluster, self._policy, self._caches = cluster, policy, caches
        self._history, self._metrics = history, metrics
        self._lookups = Lookups(cluster, hub, policy, caches)

    async def mutate(self, body: bytes) -> bytes:
        return await self._failing_open("mutate", record, body)

    async def observe(self, body: bytes) -> bytes:
        return await self._failing_open("observe", observe, body)

    async def _failing_open(self, endpoint: str, judge: _Judge, body: bytes) -> bytes:
        now = time.time()
        review = parse_review(body)
        if not self._caches.is_ready:
            return self._answer(endpoint, review, _unrecorded(review, _NOT_READY), now)
        try:
            await self._lookups.prepare(review, now, is_stamping=endpoint == "mutate")
            now = time.time()
            return self._answer(endpoint, review, judge(review, self._policy, self._caches.facts, now), now)
        except Exception as error:
            return self._answer(endpoint, review, _unrecorded(review, self._report(review, body, error)), now)

    async def validate(self, body: bytes, *, strict: bool) -> bytes:
        now, facts = time.time(), self._caches.facts
        review = parse_review(body)
        if not self._caches.is_ready:
            return self._answer("validate", review, self._unjudged(review, _NOT_READY, strict=True), now)
        try:
            await self._lookups.prepare(review, now, is_stamping=False)
            judged = review
            if review.is_scale and self._is_guarded(review, strict=strict):
                judged = scale.on_parent(review, await scales.read_parent(self._cluster, review, facts), facts)
            return self._answer("validate", review, guard(judged, self._policy, facts, now, strict=strict), now)
        except Exception as error:
            cause = self._report(review, body, error)
            return self._answer("validate", review, self._unjudged(review, cause, strict=strict), now)

    def _is_guarded(self, review: Review, *, strict: bool) -> bool:
        if not self._policy.actor(review).is_manual:
            return False
        facts, namespace = self._caches.facts, review.old.meta.namespace
        if namespace or strict:
            return strict or self._policy.mode(namespace, facts) == "block"
        return self._policy.settings.default_mode == "block" or "block" in facts.mode_labels.values()

    def _unjudged(self, review: Review, cause: str, *, strict: bool) -> Verdict:
        if controls.is_erasure(review):
            return Verdict("failed", denial=f"driftstamp could not record this deletion because {cause}; try again")
        is_control = controls.is_unlock(review) or review.old.is_namespace
        if is_control or not self._is_guarded(review, strict=strict):
            return Verdict("failed")
        return Verdict("failed", denial=f"driftstamp could not check this write because {cause}")

    def _answer(self, endpoint: str, review: Review, verdict: Verdict, now: float) -> bytes:
        body = reply(review.request.uid, verdict)
        if not self._history.submit(review, verdict, now) and controls.is_erasure(review):
            verdict = self._unjudged(review, "its queue is full", strict=True)
            body = reply(review.request.uid, verdict)
        elapsed = time.time() - now
        # Once deciding takes half of the core, history waits: a late reply loses the stamp too.
        self._history.queue.give_way(2 * elapsed)
        self._metrics.count_review(endpoint, verdict.decision, elapsed)
        return body

    def _report(self, review: Review, body: bytes, error: Exception) -> str:
        """Log why a review could not be judged, and return that for its writer."""
        meta = review.old.meta
        about = {"user": review.user, "kind": review.old.kind, "namespace": meta.namespace, "name": meta.name}
        if limit := cause_of(error, body):
            self._metrics.count_error("bad_review")
            log.warning("a write is past a limit", cause=limit, **about)
            return f"the object {limit}"
        check_field_sets(review)
        self._metrics.count_error("internal")
        log.error("internal error", **about, **logs.origin(error))
        return "of an internal error"


def _unrecorded(review: Review, cause: str) -> Verdict:
    if controls.is_unlock(review):
        # Let through, it would keep whatever user and end the client wrote.
        return Verdict("failed", denial=f"driftstamp could not sign this unlock because {cause}; try again")
    return Verdict("failed", warnings=[messages.warning(f"this write was not recorded because {cause}.")])

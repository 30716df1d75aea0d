"""From a review to its reply. The recorder fails open, and the guard fails closed in block mode."""

import time
from contextlib import suppress

import structlog

from webhook.admission import controls, messages, scale
from webhook.admission.guard import guard
from webhook.admission.recorder import record
from webhook.admission.verdict import Verdict
from webhook.argo import forecast
from webhook.cluster import authorization
from webhook.cluster.caches import Caches
from webhook.cluster.client import Cluster
from webhook.cluster.siblings import Siblings
from webhook.context.policy import Policy
from webhook.context.tracked import TrackedObject, track
from webhook.history import scales
from webhook.history.writer import History
from webhook.model import names
from webhook.model.review import Review, check_field_sets, parse_review
from webhook.server import logs
from webhook.server.metrics import Metrics
from webhook.server.replies import reply

log = structlog.get_logger()

_NOT_READY = "this replica has not loaded its caches yet"
# The API server waits two seconds for the recorder.
_INSPECTING_SECONDS = 1
_INTERNAL = "of an internal error"


class Reviews:
    """Answers the bodies of requests. Both methods raise InputError for a body that is no review."""

    def __init__(self, cluster: Cluster, policy: Policy, caches: Caches, history: History, metrics: Metrics) -> None:
        self._cluster, self._policy, self._caches = cluster, policy, caches
        self._history, self._metrics = history, metrics
        self._siblings = Siblings(cluster, caches.applications.items, _INSPECTING_SECONDS)

    async def mutate(self, body: bytes) -> bytes:
        now = time.time()
        review = parse_review(body)
        if not self._caches.is_ready:
            return self._answer("mutate", review, _unrecorded(review, _NOT_READY), now)
        try:
            if review.operation == "UPDATE":
                await self._look_up(review, now)
                now = time.time()
            return self._answer("mutate", review, record(review, self._policy, self._caches.facts, now), now)
        except Exception as error:
            self._report(review, error)
            return self._answer("mutate", review, _unrecorded(review, _INTERNAL), now)

    async def validate(self, body: bytes, *, strict: bool) -> bytes:
        now, facts = time.time(), self._caches.facts
        review = parse_review(body)
        if not self._caches.is_ready:
            return self._answer("validate", review, self._unjudged(review, _NOT_READY, strict=True), now)
        try:
            judged = review
            if review.is_scale and self._is_guarded(review, strict=strict):
                judged = scale.on_parent(review, await scales.read_parent(self._cluster, review, facts), facts)
            return self._answer("validate", review, guard(judged, self._policy, facts, now, strict=strict), now)
        except Exception as error:
            self._report(review, error)
            return self._answer("validate", review, self._unjudged(review, _INTERNAL, strict=strict), now)

    async def _look_up(self, review: Review, now: float) -> None:
        """Fetch what the caches lack and this write turns on: its siblings' sync options, or its user's role."""
        is_request = names.REQUEST in review.new.annotations
        if not (is_request or self._policy.actor(review).is_manual):
            return
        facts = self._caches.facts
        tracked = track(review.old, review.new, "", self._policy, facts) if is_request else None
        if isinstance(tracked, TrackedObject) and self._policy.mode(tracked.namespace, facts) == "block":
            review.may_unlock = await authorization.may_unlock(
                self._cluster, review.request.user_info, tracked.namespace
            )
        found = facts.argo.track(review.old)
        if (
            not isinstance(found, str)
            and found.app
            and forecast.may_replace_others(found.app, facts.argo, review.old, now)
        ):
            await self._siblings.inspect(found.app)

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
        return Verdict("failed", denial=f"driftstamp could not check this write because {cause}; try again")

    def _answer(self, endpoint: str, review: Review, verdict: Verdict, now: float) -> bytes:
        body = reply(review.request.uid, verdict)
        if verdict.has_sequel:
            self._history.submit(review, verdict, now)
        elapsed = time.time() - now
        # Once deciding takes half of the core, history waits: a late reply loses the stamp too.
        self._history.queue.give_way(2 * elapsed)
        self._metrics.count_review(endpoint, verdict.decision, elapsed)
        return body

    def _report(self, review: Review, error: Exception) -> None:
        with suppress(RecursionError):
            check_field_sets(review)
        self._metrics.count_error("internal")
        meta = review.old.meta
        log.error(
            "internal error", user=review.user, kind=review.old.kind, namespace=meta.namespace, name=meta.name,
            **logs.origin(error),
        )  # fmt: skip


def _unrecorded(review: Review, cause: str) -> Verdict:
    if controls.is_unlock(review):
        # Let through, it would keep whatever user and end the client wrote.
        return Verdict("failed", denial=f"driftstamp could not sign this unlock because {cause}; try again")
    return Verdict("failed", warnings=[messages.warning(f"this write was not recorded because {cause}.")])

"""Prometheus metrics. Apart from the gauges of drift, every label value comes from a fixed list."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from certs.tls import ServingContext
from webhook.cluster.mirror import Mirror
from webhook.history.writer import History
from webhook.model.summary import Summary
from webhook.model.times import seconds_at

if TYPE_CHECKING:
    from webhook.archive.copier import Copier

_ERRORS = (
    "bad_review",
    "internal",
    "history_overflow",
    "history_lost",
    "event",
    "scale",
    "index",
    "condition",
    "notify",
    "sweep",
    "archive",
    "archive_lost",
)
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        reviews = Counter("driftstamp_reviews", "Reviews answered", ["endpoint", "decision"], registry=registry)
        seconds = Histogram(
            "driftstamp_review_seconds", "Time to decide", ["endpoint"], registry=registry, buckets=_BUCKETS
        )
        errors = Counter("driftstamp_errors", "Things that went wrong", ["kind"], registry=registry)
        self._reviews, self._seconds = reviews.labels, seconds.labels
        self._errors = {kind: errors.labels(kind) for kind in _ERRORS}

    def count_review(self, endpoint: str, decision: str, seconds: float) -> None:
        self._reviews(endpoint, decision).inc()
        self._seconds(endpoint).observe(seconds)

    def count_error(self, kind: str) -> None:
        self._errors[kind].inc()

    def follow(self, history: History, mirrors: Iterable[Mirror[Any]], serving: ServingContext) -> None:
        gauge = partial(Gauge, registry=self._registry)
        gauge("driftstamp_history_queue_length", "Entries not yet stored").set_function(lambda: history.queue.length)
        gauge("driftstamp_history_bytes", "What the stored entries take").set_function(
            lambda: history.store.ledger.size
        )
        gauge("driftstamp_certificate_expiry_timestamp_seconds", "When the served certificate expires").set_function(
            lambda: serving.expires.timestamp() if serving.expires else 0
        )
        ages = gauge("driftstamp_cache_age_seconds", "Time since a cache was known to be current", ["cache"])
        for mirror in mirrors:
            ages.labels(mirror.name).set_function(partial(_age, mirror))

    def follow_archive(self, copier: "Copier") -> None:
        gauge = partial(Gauge, registry=self._registry)
        gauge("driftstamp_archive_backlog", "Entries that wait for the archive").set_function(lambda: copier.backlog)
        gauge("driftstamp_archive_stalled_seconds", "For how long none of them has been copied").set_function(
            lambda: copier.stalled_seconds
        )

    def follow_drift(self, summaries: Callable[[], list[Summary]]) -> None:
        self._registry.register(_DriftCollector(summaries))

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _DriftCollector(Collector):
    """Every replica reports the whole index, so rules take the `max` or `min` of the replicas before they add up."""

    def __init__(self, summaries: Callable[[], list[Summary]]) -> None:
        self._summaries = summaries

    def collect(self) -> Iterable[GaugeMetricFamily]:
        gauge = partial(GaugeMetricFamily, labels=["app", "namespace"])
        fields = gauge("driftstamp_drifted_fields", "Fields that were edited by hand and are live")
        since = gauge("driftstamp_drift_since_timestamp_seconds", "When the oldest of them was edited")
        kept = gauge("driftstamp_kept_since_timestamp_seconds", "Since when the oldest of them is kept")
        groups: dict[tuple[str, str], list[Summary]] = {}
        for summary in self._summaries():
            groups.setdefault((summary.app, summary.namespace), []).append(summary)
        for labels, group in groups.items():
            fields.add_metric(labels, sum(summary.fields for summary in group))
            for family, times in ((since, [each.since for each in group]), (kept, [each.kept_since for each in group])):
                if any(times):
                    family.add_metric(labels, seconds_at(min(filter(None, times))))
        return fields, since, kept


def _age(mirror: Mirror[Any]) -> float:
    return time.monotonic() - mirror.confirmed

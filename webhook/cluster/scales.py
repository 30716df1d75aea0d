"""The reads and writes that a scale request needs, since it can neither see nor patch its parent."""

from contextlib import suppress

from webhook.cluster.client import MERGE_PATCH, ApiError, Cluster, api_path
from webhook.cluster.commits import Succession, earlier_versions
from webhook.decisions import scale
from webhook.decisions.assess import assess
from webhook.decisions.drift import live_drift
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.decisions.recorder import history_of
from webhook.decisions.requests import Request
from webhook.fields.document import ABSENT
from webhook.model import names
from webhook.model.entry import Entry, Target
from webhook.model.record import Change, encode, stored_record
from webhook.model.resource import Resource
from webhook.model.review import Review
from webhook.model.times import timestamp


def _path(target: Target) -> str:
    return api_path(target.api_version, target.resource, target.namespace, target.name)


async def read_parent(cluster: Cluster, review: Review, facts: Facts) -> Resource:
    try:
        body = await cluster.request("GET", _path(scale.parent_target(review, facts)))
    except ApiError as error:
        if error.is_passing:
            raise
        return scale.listed_parent(review, facts)
    return Resource.parse(body)


async def judge_committed(
    cluster: Cluster, review: Review, versions: Succession, policy: Policy, facts: Facts, seen: float
) -> tuple[Entry, Request | None] | None:
    """The history entry for a scale, and the request that records it on the parent. None if it was no such scale."""
    before, after = versions
    if before is None or after is None:
        return None
    # A scale leaves no owner if it is to zero, or if the count had none before.
    if any(entry.subresource == "scale" and entry.manager != review.manager for entry in after.managers):
        return None
    edit = scale.on_parent(review, before, facts)
    result = assess(edit, policy, facts, seen)
    entry = history_of(edit, result, timestamp(seen))
    if entry is None or result.subject is None:
        return None
    if not result.edit or not result.subject.rules.is_stamped:
        return entry, None
    change = result.edit[0].copy()
    start = await _before_the_burst(cluster, entry.target, before, change)
    if start is not before and (was := start.content.get(change.steps)) is not ABSENT:
        result = assess(scale.on_parent(review, start, facts, (was, change.new)), policy, facts, seen)
    # With no drift left, old and new are the same, which asks for the record to be cleared.
    change.old = change.new
    for drifted in result.drift.changes:
        if drifted.path == change.path:
            change = drifted
    return entry, Request("scale", scale=change, mark=result.mode != "audit")


async def _before_the_burst(cluster: Cluster, target: Target, before: Resource, change: Change) -> Resource:
    """Scales that follow each other closely overtake their own recording, so the last one must speak for them all."""

    def follows_a_scale(version: Resource) -> bool:
        recorded = live_drift(version, stored_record(version)).changes
        return not any(other.path == change.path for other in recorded) and any(
            entry.identity == (change.manager, "Update", "scale") for entry in version.managers
        )

    if follows_a_scale(before):
        with suppress(ApiError):
            async for version in earlier_versions(cluster, target, before):
                if not follows_a_scale(version):
                    return version
    return before


async def record_on_parent(cluster: Cluster, target: Target, request: Request) -> None:
    """The patch passes through the webhook, which turns the request into a stamp in that same write."""
    annotations = {names.REQUEST: encode(request).decode()}
    patch = {"metadata": {"uid": target.uid, "annotations": annotations}}
    await cluster.request("PATCH", _path(target), patch, content_type=MERGE_PATCH)

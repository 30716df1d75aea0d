"""The reads and writes that a scale request needs, since it can neither see nor patch its parent."""

from contextlib import suppress
from dataclasses import dataclass

from webhook.cluster import manual_edits
from webhook.cluster.client import MERGE_PATCH, ApiError, Cluster, api_path
from webhook.cluster.commits import Succession, earlier_versions
from webhook.decisions import scale
from webhook.decisions.assess import assess
from webhook.decisions.drift import live_drift
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.decisions.recorder import history_of
from webhook.decisions.requests import BURST_SECONDS, Request
from webhook.fields.document import ABSENT
from webhook.model import names
from webhook.model.entry import Entry, Target
from webhook.model.record import Change, encode, stored_record
from webhook.model.resource import Resource
from webhook.model.review import Review
from webhook.model.times import timestamp


class TooEarlyError(Exception):
    """The entries of the scales before this one may not be stored yet, here or by another replica."""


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


@dataclass(slots=True)
class CommittedScale:
    """A person's scale that went through, and that its parent's record has yet to show."""

    review: Review
    before: Resource
    entry: Entry
    seen: float
    has_waited: bool = False

    async def record_on_parent(self, cluster: Cluster, policy: Policy, facts: Facts) -> None:
        """The patch passes through the webhook, which turns the request into a stamp in that same write."""
        change, target = self.entry.changes[0].copy(), self.entry.target
        start = await self._before_the_burst(cluster, policy, change)
        edit = scale.on_parent(self.review, self.before, facts)
        if start is not self.before and (was := start.content.get(change.steps)) is not ABSENT:
            edit = scale.on_parent(self.review, start, facts, (was, change.new))
        result = assess(edit, policy, facts, self.seen)
        # With no drift left, old and new are the same, which asks for the record to be cleared.
        change.old = change.new
        change = next((drifted for drifted in result.drift.changes if drifted.path == change.path), change)
        request = Request("scale", scale=change, mark=result.mode != "audit")
        patch = {"metadata": {"uid": target.uid, "annotations": {names.REQUEST: encode(request).decode()}}}
        await cluster.request("PATCH", _path(target), patch, content_type=MERGE_PATCH)

    async def _before_the_burst(self, cluster: Cluster, policy: Policy, change: Change) -> Resource:
        """Scales in quick succession overtake their own recording, so the last one must speak for them all."""
        recent: list[Entry] = []

        async def follows_a_scale(version: Resource) -> bool:
            if any(other.path == change.path for other in live_drift(version, stored_record(version)).changes):
                return False
            owners = [entry for entry in version.managers if entry.claims(change.steps)]
            if owners and not any(entry.subresource == "scale" for entry in owners):
                return False
            # A scale often leaves no owner, and a tool's name proves no person, so the history must tell.
            recent[:] = recent or await self._recent_scales(cluster, policy)
            return any(
                int(entry.target.resource_version) < int(version.meta.resource_version)
                and entry.changes[0].new == version.content.get(change.steps)
                for entry in recent
            )

        with suppress(ApiError):
            if await follows_a_scale(self.before):
                async for version in earlier_versions(cluster, self.entry.target, self.before):
                    if not await follows_a_scale(version):
                        return version
        return self.before

    async def _recent_scales(self, cluster: Cluster, policy: Policy) -> list[Entry]:
        if not self.has_waited:
            self.has_waited = True
            raise TooEarlyError
        since = timestamp(self.seen - BURST_SECONDS)
        entries = manual_edits.about(cluster, policy.settings.namespace, self.entry.target, "Scale")
        return [entry async for entry in entries if entry.time >= since and entry.changes]


def judge_committed(
    review: Review, versions: Succession, policy: Policy, facts: Facts, seen: float
) -> tuple[Entry | None, CommittedScale | None]:
    """The history entry for a scale, and what is left to do. Neither, if the next version is another writer's."""
    before, after = versions
    if before is None or after is None:
        return None, None
    if any(entry.subresource == "scale" and entry.manager != review.manager for entry in after.managers):
        return None, None
    edit = scale.on_parent(review, before, facts)
    result = assess(edit, policy, facts, seen)
    entry = history_of(edit, result, timestamp(seen))
    if entry and result.edit and result.subject and result.subject.rules.is_stamped:
        return entry, CommittedScale(review, before.detached(), entry, seen)
    return entry, None

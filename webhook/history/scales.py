"""The reads and writes that a scale request needs, since it can neither see nor patch its parent."""

from dataclasses import dataclass

from webhook.admission import scale
from webhook.admission.assess import Assessment, assess
from webhook.admission.requests import Request
from webhook.cluster.client import ApiError, Cluster
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.context.write import identify
from webhook.history import commits, requesting
from webhook.history.confirm import Succession
from webhook.history.store import Store
from webhook.model.entry import Entry
from webhook.model.resource import Resource
from webhook.model.review import Review
from webhook.model.times import seconds_at

# A scale that is followed by another within this time may never have been recorded on the parent.
_RUN_SECONDS = 5


async def read_parent(cluster: Cluster, review: Review, facts: Facts) -> Resource:
    try:
        return Resource.parse(await cluster.request("GET", requesting.path_of(scale.parent_target(review, facts))))
    except ApiError as error:
        if error.is_retryable:
            raise
        return scale.listed_parent(review, facts)


def first_of_run(last: Entry, scales: list[Entry]) -> Entry:
    """Return the first of the quick scales that led up to `last`, each starting from the count of the one before."""
    first = last
    for entry in sorted(scales, key=lambda entry: int(entry.target.resource_version), reverse=True):
        if int(entry.target.resource_version) < int(last.target.resource_version):
            is_quick = seconds_at(first.time) - seconds_at(entry.time) <= _RUN_SECONDS
            if not (is_quick and entry.changes[0].new == first.changes[0].old):
                break
            first = entry
    return first


@dataclass(frozen=True)
class Scales:
    cluster: Cluster
    store: Store
    policy: Policy
    facts: Facts

    def judge(self, review: Review, versions: Succession, seen: float) -> Assessment | None:
        """Assess a committed scale on its real parent. Return None if the next version is another writer's."""
        before, after = versions
        if not (before and after) or any(
            e.subresource == "scale" and e.manager != review.manager for e in after.managers
        ):
            return None
        return self._assess(review, before, seen)

    async def record_on_parent(self, review: Review, entry: Entry, seen: float) -> None:
        """Ask the webhook to stamp the parent with all that the run of scales which ends in `entry` did."""
        first = first_of_run(entry, await self._just_before(entry))
        start = await commits.version_written_against(self.cluster, first.target)
        result = start and self._assess(review, start, seen)
        if not (result and result.write.obj.settings.is_stamped):
            return
        # With no drift left, old and new are the same, which asks for the record to be cleared.
        change = entry.changes[0].but(old=entry.changes[0].new)
        change = next((drifted for drifted in result.drift.changes if drifted.path == change.path), change)
        change = change.but(version=entry.target.resource_version)
        await requesting.send(self.cluster, entry.target, Request("scale", scale=change))

    async def _just_before(self, entry: Entry) -> list[Entry]:
        """Return the object's earlier scales, back to the first pause."""
        found, following = [], seconds_at(entry.time)
        for slot in reversed(self.store.ledger.about(entry.target.uid, last=int(entry.target.resource_version))):
            if following - slot.time > _RUN_SECONDS:
                break
            if slot.action == "Scale" and (stored := await self.store.read(slot.name)) and stored.spec.changes:
                found.append(stored.spec)
                following = slot.time
        return found

    def _assess(self, review: Review, parent: Resource, seen: float) -> Assessment | None:
        write = identify(scale.on_parent(review, parent, self.facts), self.policy, self.facts, seen)
        return None if isinstance(write, str) else assess(write)

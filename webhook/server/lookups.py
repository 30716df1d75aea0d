"""The few reviews that wait for the API server, because their answer turns on something that no cache has."""

import asyncio
from contextlib import suppress

from webhook.admission import requests
from webhook.argo import forecast
from webhook.argo.sources import sources_of
from webhook.cluster import authorization
from webhook.cluster.caches import Caches
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.siblings import Siblings
from webhook.context.policy import Policy
from webhook.context.tracked import TrackedObject, track
from webhook.context.unlocks import open_window
from webhook.drift.live import live_drift
from webhook.history.requesting import path_of
from webhook.model import names
from webhook.model.entry import Target
from webhook.model.errors import InputError
from webhook.model.record import stored_record
from webhook.model.resource import Resource
from webhook.model.review import Review

# The API server waits two seconds for the recorder.
_INSPECTING_SECONDS, _SCALE_SECONDS = 1, 1.6
# A scale in an unlock's last moment gets onto the record after the window has closed.
_GRACE_SECONDS = 5


class Lookups:
    def __init__(self, cluster: Cluster, hub: Cluster, policy: Policy, caches: Caches) -> None:
        self._cluster, self._hub, self._policy, self._facts = cluster, hub, policy, caches.facts
        self._siblings = Siblings(cluster, caches.applications.items, _INSPECTING_SECONDS)

    async def prepare(self, review: Review, now: float) -> None:
        actor, is_request = self._policy.actor(review), names.REQUEST in review.new.annotations
        if is_request:
            with suppress(InputError, ApiError, TimeoutError):
                await self._for_request(review)
        if is_request or actor.is_manual:
            await self._inspect_siblings(review, now)
        elif actor.role == "argocd" and self._facts.unlocks and not review.dry_run:
            with suppress(ApiError, TimeoutError):
                await self._await_scale(review, now)

    def _tracked(self, review: Review) -> TrackedObject | None:
        obj = track(review.old, review.new, review.request.resource.resource, self._policy, self._facts)
        return None if isinstance(obj, str) else obj

    async def _for_request(self, review: Review) -> None:
        action, obj = requests.read_request(review, self._policy).action, self._tracked(review)
        if obj and (
            action == "keep" or (action == "accept" and self._policy.mode(obj.namespace, self._facts) == "block")
        ):
            review.may_unlock = await authorization.may_unlock(self._cluster, review.request.user_info, obj.namespace)
        elif obj and obj.app and action == "sources":
            path = api_path("argoproj.io/v1alpha1", "applications", obj.app.namespace)
            async with asyncio.timeout(_INSPECTING_SECONDS):
                async for raw in self._hub.items(path, {"fieldSelector": f"metadata.name={obj.app.name}"}):
                    review.sources = sources_of(raw).without_values()

    async def _inspect_siblings(self, review: Review, now: float) -> None:
        argo = self._facts.argo
        found = argo.track(review.old)
        if not isinstance(found, str) and found.app and forecast.may_replace_others(found.app, argo, review.old, now):
            await self._siblings.inspect(found.app)

    async def _await_scale(self, review: Review, now: float) -> None:
        """Hold back a sync that may be about to revert a scale under an unlock, until that is on the record.

        Recording it makes a new version, so the API server then sends the sync's write here again.
        """
        obj = self._tracked(review)
        if obj is None or obj.old.content.get(obj.replicas) == obj.new.content.get(obj.replicas):
            return
        if not open_window(self._facts.unlocks.values(), obj.namespace, obj.old, now - _GRACE_SECONDS):
            return
        path, live = path_of(Target.of(obj.old, review.request.resource.resource)), obj.old
        async with asyncio.timeout(_SCALE_SECONDS):
            while all(change.steps != obj.replicas for change in live_drift(live, stored_record(live)).changes):
                await asyncio.sleep(0.1)
                live = Resource.parse(await self._cluster.request("GET", path))

"""The few reviews that wait for the API server, because their answer turns on something that no cache has."""

import asyncio
from contextlib import suppress

from msgspec import Raw

from webhook.admission import requests
from webhook.argo import claims, forecast
from webhook.argo.application import Application, parse_application
from webhook.argo.sources import sources_of
from webhook.cluster import authorization
from webhook.cluster.caches import Caches
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.siblings import Siblings
from webhook.context import unnamed
from webhook.context.identity import Actor
from webhook.context.policy import Policy
from webhook.context.tracked import TrackedObject
from webhook.context.unlocks import open_window
from webhook.context.write import object_of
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

    async def prepare(self, review: Review, now: float, *, is_stamping: bool) -> None:
        actor = self._policy.actor(review)
        if unnamed.is_in_doubt(review, actor) and not review.dry_run:
            await self._look_for_sync(review, actor)
        if is_stamping and review.operation == "UPDATE":
            await self._for_stamp(review, actor, now)

    async def _for_stamp(self, review: Review, actor: Actor, now: float) -> None:
        is_request = names.REQUEST in review.new.annotations
        if is_request:
            with suppress(InputError, ApiError, TimeoutError):
                await self._for_request(review)
        if is_request or actor.is_manual:
            await self._inspect_siblings(review, now)
        elif actor.role == "argocd" and self._facts.unlocks and not review.dry_run:
            with suppress(ApiError, TimeoutError):
                await self._await_scale(review, now)

    async def _look_for_sync(self, review: Review, actor: Actor) -> None:
        """Read the Application anew if the write may be an unnamed Argo CD's. The cache can lag behind a sync."""
        obj = self._tracked(review)
        if obj and obj.app and not obj.app.last_sync.is_running and unnamed.may_be_argo_cd(review, obj, actor):
            # Without an answer, it is safer to leave a person's write unstamped than to stamp a sync.
            review.is_during_sync = True
            with suppress(ApiError, TimeoutError):
                raw = await self._read(obj.app)
                review.is_during_sync = raw is not None and parse_application(raw).last_sync.is_running

    def _tracked(self, review: Review) -> TrackedObject | None:
        obj = object_of(review, self._policy, self._facts)
        return None if isinstance(obj, str) else obj

    async def _read(self, app: Application) -> Raw | None:
        path = api_path("argoproj.io/v1alpha1", "applications", app.namespace)
        async with asyncio.timeout(_INSPECTING_SECONDS):
            return await self._hub.find_by_listing(path, app.name)

    async def _for_request(self, review: Review) -> None:
        action, obj = requests.read_request(review, self._policy).action, self._tracked(review)
        if obj and (
            action == "keep" or (action == "accept" and self._policy.mode(obj.namespace, self._facts) == "block")
        ):
            review.may_unlock = await authorization.may_unlock(self._cluster, review.request.user_info, obj.namespace)
        elif obj and obj.app and action == "sources" and (raw := await self._read(obj.app)):
            review.sources = sources_of(raw).without_values()

    async def _inspect_siblings(self, review: Review, now: float) -> None:
        found = claims.claim(self._facts.argo, review.old)
        app = None if isinstance(found, str) else found.app
        if app and forecast.may_replace_others(app, self._facts.argo.running(app), review.old, now):
            await self._siblings.inspect(app)

    async def _await_scale(self, review: Review, now: float) -> None:
        """Hold back a sync that may be about to revert a scale under an unlock, until that is on the record.

        Recording it makes a new version, so the API server then sends the sync's write here again. If that takes too
        long, this write leaves the replicas as they are.
        """
        obj = self._tracked(review)
        if obj is None or obj.old.content.get(obj.replicas) == obj.new.content.get(obj.replicas):
            return
        if not open_window(self._facts.unlocks.values(), obj.namespace, obj.old, now - _GRACE_SECONDS):
            return
        if _records_replicas(obj.old, obj):
            return
        scalers = [entry.tool for entry in obj.old.managers if entry.subresource == "scale"]
        review.is_after_scale = any(map(self._policy.identities.is_persons_tool, scalers))
        path = path_of(Target.of(obj.old, review.request.resource.resource))
        async with asyncio.timeout(_SCALE_SECONDS):
            while True:
                await asyncio.sleep(0.1)
                if _records_replicas(Resource.parse(await self._cluster.request("GET", path)), obj):
                    return


def _records_replicas(version: Resource, obj: TrackedObject) -> bool:
    return any(change.steps == obj.replicas for change in live_drift(version, stored_record(version)).changes)

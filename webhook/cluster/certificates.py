"""Where the certificates live in the cluster, and the loop that keeps them there."""

import asyncio
import base64
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import structlog

from certs.keeper import Mounted, SelfMade
from certs.rotation import Plan
from certs.tls import ServingContext
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.mirror import Mirror
from webhook.model.settings import Settings
from webhook.model.times import duration

log = structlog.get_logger()

SECRET = "driftstamp-tls"
REGISTRATION = "driftstamp"
REGISTRATION_KINDS = ("mutatingwebhookconfigurations", "validatingwebhookconfigurations")


def registration_path(plural: str, name: str = REGISTRATION) -> str:
    return api_path("admissionregistration.k8s.io/v1", plural, name=name)


class ClusterStore:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._path = api_path("v1", "secrets", namespace, SECRET)

    async def read(self) -> tuple[Mapping[str, bytes], str] | None:
        secret = await self._cluster.find(self._path)
        if secret is None:
            return None
        data = {name: base64.b64decode(value or "") for name, value in secret.get("data", {}).items()}
        return data, secret["metadata"]["resourceVersion"]

    async def swap(self, data: Mapping[str, bytes], version: str | None) -> bool:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "data": data}
        try:
            if version is None:
                await self._cluster.request("POST", api_path("v1", "secrets", self._namespace), secret)
            else:
                patch = {"metadata": {"resourceVersion": version}, "data": data}
                await self._cluster.request("PATCH", self._path, patch, content_type="application/merge-patch+json")
        except ApiError as error:
            if error.status == 409:
                return False
            raise
        return True

    async def publish(self, bundle: bytes) -> bool:
        wanted, was_published = base64.b64encode(bundle).decode(), True
        for path in map(registration_path, REGISTRATION_KINDS):
            registration = await self._cluster.find(path) or {}
            stale = [
                hook for hook in registration.get("webhooks", ()) if hook["clientConfig"].get("caBundle") != wanted
            ]
            if stale:
                was_published = False
                patch = {
                    "metadata": {"resourceVersion": registration["metadata"]["resourceVersion"]},
                    "webhooks": [
                        {"name": hook["name"], "clientConfig": {"caBundle": wanted}}
                        for hook in registration["webhooks"]
                    ],
                }
                await self._cluster.request("PATCH", path, patch, content_type="application/strategic-merge-patch+json")
        return was_published


class Certificates:
    def __init__(self, cluster: Cluster, settings: Settings, serving: ServingContext) -> None:
        tls, namespace = settings.tls, settings.namespace
        store = ClusterStore(cluster, namespace)
        self._changed = asyncio.Event()
        watched = {registration_path(plural, ""): REGISTRATION for plural in REGISTRATION_KINDS}
        self._keeper: Mounted | SelfMade
        if tls.directory:
            self._keeper = Mounted(Path(tls.directory), store if tls.inject_ca_bundle else None, serving)
            self._interval, watched = 2.0, {}
        else:
            lifetimes = (
                timedelta(seconds=duration(text)) for text in (tls.ca_lifetime, tls.leaf_lifetime, tls.overlap)
            )
            # The loopback names serve a port-forward, and a server run outside the cluster.
            plan = Plan((f"driftstamp.{namespace}.svc", "localhost", "127.0.0.1"), *lifetimes)
            self._keeper = SelfMade(store, plan, serving)
            self._interval = min(60.0, duration(tls.overlap) / 4, duration(tls.leaf_lifetime) / 12)
            watched[api_path("v1", "secrets", namespace)] = SECRET
        self.mirrors: list[Mirror[Any]] = [
            Mirror(
                path.rpartition("/")[2], cluster, path, lambda *_: True, {"fieldSelector": f"metadata.name={name}"},
                self._changed.set, metadata_only=True,
            )
            for path, name in watched.items()
        ]  # fmt: skip

    async def run(self) -> None:
        while True:
            self._changed.clear()
            pause = self._interval
            try:
                await self._keeper.reconcile()
            except Exception as error:
                is_race = isinstance(error, ApiError) and error.status == 409
                pause = 0.1 if is_race else min(pause, 2)
                (log.debug if is_race else log.warning)("certificate upkeep failed; retrying", cause=str(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), pause)
            # Bounds the rate if something else keeps overwriting the bundle.
            await asyncio.sleep(0.05)

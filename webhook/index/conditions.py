"""The ManualEditWarning condition, which shows an Application's live drift in Argo CD and starts no sync."""

import asyncio
import time
from collections.abc import Callable

import structlog

from webhook.argo.application import Application
from webhook.argo.sync import REPLACE
from webhook.cluster.caches import Caches
from webhook.cluster.client import ApiError, Cluster
from webhook.context.policy import Policy
from webhook.index import warning
from webhook.index.objects import Index
from webhook.model.summary import Summary

log = structlog.get_logger()

# An edit that self-heal reverts within this time is never announced, and a burst of edits takes one write.
_SETTLING_SECONDS = 1.5
_PAUSE, _PAUSE_AFTER_ERROR, _PAUSE_WITHOUT_RIGHT = 0.2, 3, 30


class Conditions:
    def __init__(
        self, hub: Cluster, index: Index, caches: Caches, policy: Policy, count_error: Callable[[str], None]
    ) -> None:
        self._hub, self._index, self._caches, self._policy, self._count_error = hub, index, caches, policy, count_error
        # The Applications to look at, by `namespace/name`, and when.
        self._due: dict[str, float] = {}
        # By the Applications' namespace, since a hub may grant the right in some alone.
        self._refused_until: dict[str, float] = {}
        argo = caches.facts.argo
        index.on_app = lambda app: self._look_at(argo.key_of(app), _SETTLING_SECONDS)
        caches.applications.on_item = self._on_application
        # The namespaces whose mode has changed. At the start that is all of them, so they are looked up together.
        self._remoded: set[str] = set()
        caches.namespaces.on_item = lambda namespace, _: self._remoded.add(namespace)

    def live(self, summaries: list[Summary]) -> list[Summary]:
        """Leave out the namespaces in mode `off`, where nothing keeps the index current."""
        return [each for each in summaries if self._policy.mode(each.namespace, self._caches.facts) != "off"]

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            self._note_modes()
            # A replica whose watch has failed would undo what the others write.
            if self._caches.is_ready and self._index.mirror.is_watching and self._caches.facts.installation:
                for key in [key for key, when in self._due.items() if when <= time.monotonic()]:
                    del self._due[key]
                    if app := self._caches.applications.items.get(key):
                        await self._attempt(key, app)

    def _look_at(self, key: str, delay: float) -> None:
        self._due.setdefault(key, time.monotonic() + delay)

    def _on_application(self, key: str, app: Application | None) -> None:
        # Argo CD's controller can write back a stale list, with or without the condition.
        if app and (app.conditions or self._index.of_app(self._caches.facts.argo.instance_name(app))):
            self._look_at(key, _SETTLING_SECONDS)

    def _note_modes(self) -> None:
        if self._remoded:
            for app in {summary.app for summary in self._index if summary.namespace in self._remoded}:
                self._index.on_app(app)
            self._remoded.clear()

    async def _attempt(self, key: str, app: Application) -> None:
        if (wait := self._refused_until.get(app.namespace, 0) - time.monotonic()) > 0:
            self._look_at(key, wait)
            return
        facts = self._caches.facts
        name, signature = facts.argo.instance_name(app), warning.signature(facts.installation)
        text = warning.message(
            self.live(self._index.of_app(name)), name, signature, replaces=REPLACE in app.sync_options
        )
        try:
            await warning.show(self._hub, app, text, signature)
        except ApiError as error:
            if error.status != 404:
                self._look_at(key, 0 if error.status == 409 else _PAUSE_AFTER_ERROR)
            if error.status == 403 and "cannot patch" in str(error):
                if app.namespace not in self._refused_until:
                    log.info(
                        "the server may not patch these Applications, so they get no condition", where=app.namespace
                    )
                self._refused_until[app.namespace] = time.monotonic() + _PAUSE_WITHOUT_RIGHT
            elif error.status not in (404, 409):
                self._count_error("condition")
                log.warning("could not write the condition", app=name, cause=str(error))

"""One command's connection, with the caller's own credentials, and what it learns through it."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import msgspec
import uvloop

from webhook.cli import terminal
from webhook.cli.filters import kind_and_name
from webhook.cli.options import Options
from webhook.cluster.caches import Caches
from webhook.cluster.client import ApiError, Cluster, api_path
from webhook.cluster.discovery import Catalogue, Kind, discover
from webhook.cluster.mirror import Mirror
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.model.errors import InputError
from webhook.model.resource import Resource
from webhook.model.settings import Settings, load_settings, parse_settings


class Session:
    """A command's options and cluster. It connects on first use, so that commands on saved files need none."""

    def __init__(self, options: Options, stack: AsyncExitStack) -> None:
        self.options, self._stack = options, stack
        # What could not be checked or done. Any of it makes the command fail, after it has printed the rest.
        self.problems: list[str] = []
        # What was left out as a matter of course, such as the kinds that a team's role doesn't cover.
        self.skipped: list[str] = []
        # What the caller may not read: the settings, and caches by name.
        self.unknown: list[str] = []
        self.has_servers_settings = False
        self._cluster: Cluster | None = None
        # The cluster that runs Argo CD, once it is known to be another.
        self.hub: Cluster | None = None
        self._catalogue: Catalogue | None = None

    async def cluster(self) -> Cluster:
        if self._cluster is None:
            self._cluster = await self._stack.enter_async_context(
                Cluster(self.options.kubeconfig, self.options.context)
            )
        return self._cluster

    async def catalogue(self) -> Catalogue:
        self._catalogue = self._catalogue or await discover(await self.cluster())
        return self._catalogue

    async def namespace(self) -> str:
        """Return the namespace in scope, or nothing for all of them."""
        return "" if self.options.all_namespaces else self.options.namespace or (await self.cluster()).namespace

    async def policy(self, *, offline: bool = False) -> Policy:
        if self.options.config or offline:
            return Policy(load_settings(self.options.config))
        path = api_path("v1", "configmaps", self.options.install_namespace, "driftstamp")
        try:
            text = (await (await self.cluster()).get(path)).get("data", {}).get("settings.yaml", "")
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            if error.status == 403:
                self.unknown.append("settings")
            return Policy(Settings(namespace=self.options.install_namespace))
        self.has_servers_settings = True
        return Policy(parse_settings(text.encode(), "the installed settings"))

    async def facts(self, policy: Policy) -> Facts:
        cluster = hub = await self.cluster()
        # The installed settings name a file in the server's Pod.
        if self.options.config and policy.settings.argocd.hub_kubeconfig:
            hub = self.hub = await self._stack.enter_async_context(Cluster(policy.settings.argocd.hub_kubeconfig))
        caches = Caches(cluster, hub, policy.settings)
        await asyncio.gather(*map(self._fill, caches.mirrors))
        return caches.facts

    def note_unknown(self, consequence: str) -> None:
        """Say so if the caller may not read what the fate of a field rests on."""
        if lacking := sorted({"applications", "argocd-cm", "definitions"}.intersection(self.unknown)):
            terminal.note(f"you may not read {', '.join(lacking)}, so {consequence}")

    async def locate(self, target: str) -> tuple[Kind, str, str]:
        """Return the kind, namespace and name that `deploy/web` stands for."""
        kind_name, name = kind_and_name(target)
        kind = (await self.catalogue()).resolve(kind_name)
        if kind.is_namespaced and self.options.all_namespaces:
            return kind, "", name
        return kind, await self.namespace() if kind.is_namespaced else "", name

    async def fetch(self, kind: Kind, namespace: str, name: str) -> Resource:
        if kind.is_namespaced and not namespace:
            raise InputError("one object is named with -n, not -A")
        return Resource.parse(await (await self.cluster()).request("GET", kind.path(namespace, name)))

    async def whoami(self) -> tuple[str, list[str]]:
        path = api_path("authentication.k8s.io/v1", "selfsubjectreviews")
        user = msgspec.json.decode(await (await self.cluster()).request("POST", path, {}))["status"]["userInfo"]
        return user["username"], user.get("groups", [])

    async def _fill(self, mirror: Mirror[Any]) -> None:
        try:
            await mirror.load()
        except ApiError as error:
            if error.status != 403:
                raise
            self.unknown.append(mirror.name)


def run(work: Callable[..., Awaitable[int]], options: Options, arguments: dict[str, Any]) -> int:
    async def in_session() -> int:
        async with AsyncExitStack() as stack:
            session = Session(options, stack)
            code = await work(session, **arguments)
            for problem in sorted({*session.problems, *session.skipped}):
                terminal.note(problem)
            return 2 if session.problems else code

    # Libraries and the caches log for the server's sake. Here each failure is told once, on one line.
    logging.disable()
    # asyncio would put off an interrupt until the next await, which at a question or in a long file is too late.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return uvloop.run(in_session())
    except ApiError as error:
        raise InputError(str(error)) from None

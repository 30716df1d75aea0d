"""Starting and stopping the server."""

import asyncio
import gc
import signal
import ssl
from contextlib import AsyncExitStack

import structlog
import uvloop
from aiohttp import web

from certs.tls import ServingContext
from webhook.cluster.caches import Caches
from webhook.cluster.certificates import Certificates
from webhook.cluster.client import Cluster
from webhook.context.policy import Policy
from webhook.history.writer import History
from webhook.index.conditions import Conditions
from webhook.model.errors import InputError
from webhook.model.settings import Settings
from webhook.model.times import duration
from webhook.server import logs
from webhook.server.http import Routes
from webhook.server.metrics import Metrics
from webhook.server.reviews import Reviews

log = structlog.get_logger()

# The API server drops idle connections after 90 seconds, and doesn't retry a POST that meets a reset.
_KEEP_ALIVE_SECONDS = 300
# With the default shutdown delay, this stays inside the chart's grace period.
_DRAIN_SECONDS = 20


def serve(settings: Settings, kubeconfig: str | None, host: str, port: int) -> None:
    logs.configure(settings.log_level, settings.cluster_name)
    # The modules never go, and each full collection would spend 70 ms on them while reviews wait.
    gc.freeze()
    uvloop.run(_serve(settings, kubeconfig, host, port))


async def _serve(settings: Settings, kubeconfig: str | None, host: str, port: int) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    try:
        serving = ServingContext(settings.tls.client_ca_file)
    except (OSError, ssl.SSLError) as error:
        raise InputError(f"tls.clientCaFile: can't use {settings.tls.client_ca_file}: {error}") from None
    async with AsyncExitStack() as stack:
        cluster = hub = await stack.enter_async_context(Cluster(kubeconfig))
        if settings.argocd.hub_kubeconfig:
            hub = await stack.enter_async_context(Cluster(settings.argocd.hub_kubeconfig))
        policy, metrics, caches = Policy(settings), Metrics(), Caches(cluster, hub, settings)
        certificates = Certificates(cluster, settings, serving)
        history = History(cluster, hub, policy, caches.facts, metrics.count_error)
        conditions = Conditions(hub, history.index, caches, policy, metrics.count_error)
        copier = None
        if settings.archive.url_file:
            # Most servers have no archive, and are spared its driver.
            from webhook.archive.copier import Copier

            copier = Copier(cluster, history.store, caches.facts, settings, metrics.count_error)
            metrics.follow_archive(copier)
        mirrors = [*caches.mirrors, *history.store.mirrors, history.index.mirror]
        metrics.follow(history, mirrors, serving)
        metrics.follow_drift(lambda: conditions.live(list(history.index)))

        def waiting_for() -> list[str]:
            return ([] if serving.expires else ["certificate"]) + [m.name for m in caches.mirrors if not m.is_ready]

        routes = Routes(Reviews(cluster, hub, policy, caches, history, metrics), metrics, settings.tls, waiting_for)
        runner = await _listen(routes, host, port, serving)
        async with asyncio.TaskGroup() as group:
            upkeep = [mirror.run() for mirror in mirrors + certificates.mirrors]
            upkeep += [certificates.run(), history.queue.run(), history.notifier.run(), history.upkeep.run()]
            upkeep += [history.deadlines.run(), conditions.run(), *([copier.run()] if copier else [])]
            tasks = [group.create_task(work) for work in upkeep]
            log.info("listening", host=host, port=port, defaultMode=settings.default_mode)
            await stopping.wait()
            await _drain(routes, runner, history, duration(settings.shutdown_delay))
            for task in tasks:
                task.cancel()


async def _listen(routes: Routes, host: str, port: int, serving: ServingContext) -> web.ServerRunner:
    server = web.Server(routes, access_log=None, keepalive_timeout=_KEEP_ALIVE_SECONDS, auto_decompress=False)
    runner = web.ServerRunner(server, shutdown_timeout=3)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, ssl_context=serving.context, backlog=1024).start()
    except OSError as error:
        raise InputError(f"can't listen on {host}:{port}: {error.strerror}") from None
    return runner


async def _drain(routes: Routes, runner: web.ServerRunner, history: History, delay: float) -> None:
    log.info("shutting down")
    routes.is_draining = True
    # The Service goes on sending reviews here until every node has heard that this replica is leaving.
    await asyncio.sleep(delay)
    await runner.cleanup()
    try:
        await asyncio.wait_for(history.drain(), _DRAIN_SECONDS)
    except TimeoutError:
        log.error("stopped with history not stored", count=history.queue.length)

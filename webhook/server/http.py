"""The routes, and the limits on what a client may send."""

import asyncio
from collections.abc import Callable

import structlog
from aiohttp import web

from webhook.model.errors import InputError
from webhook.model.settings import Tls
from webhook.server.metrics import Metrics
from webhook.server.reviews import Reviews

log = structlog.get_logger()

# A review holds two objects of at most 3 MiB each.
LARGEST_REVIEW = 8 * 1024 * 1024
# Larger bodies wait in their sockets for a turn, which bounds memory and leaves the probes their share of the core.
_SMALL_REVIEW = 512 * 1024
_LARGE_AT_ONCE = 2
_READ_SECONDS = 5
_REVIEW_PATHS = frozenset({"/mutate", "/observe", "/validate", "/validate/strict"})
_JSON = {"Content-Type": "application/json"}


class Routes:
    def __init__(self, reviews: Reviews, metrics: Metrics, tls: Tls, waiting_for: Callable[[], list[str]]) -> None:
        self._reviews, self._metrics, self._tls, self._waiting_for = reviews, metrics, tls, waiting_for
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self.is_draining = False

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.path
        if path not in _REVIEW_PATHS:
            return self._status(path)
        if request.method != "POST":
            return web.Response(status=405, text="reviews are sent with POST\n", headers={"Allow": "POST"})
        if self._tls.client_ca_file and not self._is_api_server(request):
            return self._refuse(403, "reviews need the API server's client certificate")
        length = request.content_length
        try:
            if length is not None and length <= _SMALL_REVIEW:
                return await self._review(request, path)
            if length is not None and length > LARGEST_REVIEW:
                raise OverflowError
            async with self._large:
                return await self._review(request, path)
        except OverflowError:
            return self._refuse(413, "the review is larger than 8 MiB")
        except TimeoutError:
            return self._refuse(408, f"the body did not arrive in {_READ_SECONDS} seconds")
        except InputError as error:
            return self._refuse(400, str(error))
        except (ConnectionError, web.RequestPayloadError):
            return self._refuse(400, "the body ended early")

    async def _review(self, request: web.BaseRequest, path: str) -> web.Response:
        content = request.content
        body = content.read_nowait() if content.is_eof() else await _read(request)
        if path == "/mutate":
            answer = await self._reviews.mutate(body)
        elif path == "/observe":
            answer = await self._reviews.observe(body)
        else:
            answer = await self._reviews.validate(body, strict=path == "/validate/strict")
        response = web.Response(body=answer, headers=_JSON)
        if self.is_draining:
            # Sends the API server to another replica while this one can still answer.
            response.force_close()
        return response

    def _status(self, path: str) -> web.Response:
        if path == "/healthz":
            return web.Response(text="ok\n")
        if path == "/readyz":
            waiting = ["shutdown"] if self.is_draining else self._waiting_for()
            return (
                web.Response(status=503, text=f"waiting for: {', '.join(waiting)}\n")
                if waiting
                else web.Response(text="ok\n")
            )
        if path == "/metrics":
            return web.Response(body=self._metrics.render(), headers={"Content-Type": "text/plain; version=0.0.4"})
        return web.Response(status=404, text="not found\n")

    def _is_api_server(self, request: web.BaseRequest) -> bool:
        certificate = request.get_extra_info("peercert")
        if not certificate:
            return False
        names = {value for part in certificate["subject"] for key, value in part if key == "commonName"}
        return not self._tls.client_names or not names.isdisjoint(self._tls.client_names)

    def _refuse(self, status: int, cause: str) -> web.Response:
        self._metrics.count_error("bad_review")
        log.warning("refused a request", status=status, cause=cause)
        response = web.Response(status=status, text=cause + "\n")
        response.force_close()
        return response


async def _read(request: web.BaseRequest) -> bytes:
    chunks, size = [], 0
    async with asyncio.timeout(_READ_SECONDS):
        while chunk := await request.content.readany():
            size += len(chunk)
            if size > LARGEST_REVIEW:
                raise OverflowError
            chunks.append(chunk)
    return b"".join(chunks)

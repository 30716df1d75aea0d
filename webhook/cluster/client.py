"""Requests to one API server, as raw JSON: the generated models cost more than the decisions do."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import msgspec
import orjson
from kubernetes_asyncio.client.rest import RESTClientObject
from msgspec import Raw, Struct, field

from webhook.cluster.access import load_access
from webhook.model import names
from webhook.model.errors import InputError
from webhook.model.limits import parse_deep

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
_WATCH_SECONDS = 60
# As kubectl has it.
_MOST_RETRIES = 10
_LONGEST_RETRY_AFTER = 30

Params = Mapping[str, str]


class ApiError(Exception):
    """A refusal, or with status 0 no answer at all."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_retryable(self) -> bool:
        return self.status in (0, 401, 408, 429) or self.status >= 500

    @property
    def is_outage(self) -> bool:
        """Whether the API server itself is failing, and not a webhook that guards this one write."""
        return self.is_retryable and "failed calling webhook" not in str(self)

    @property
    def lacks_namespace(self) -> bool:
        """Whether an object could not be made because its namespace is gone or going."""
        return (self.status == 404 and str(self).startswith("namespaces ")) or "being terminated" in str(self)


class ListMeta(Struct):
    resource_version: str = field(default="", name="resourceVersion")
    next_page: str = field(default="", name="continue")


class Page(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)
    items: list[Raw] | None = None


class WatchEvent(Struct):
    type: str
    object: Raw


_decode_page, _decode_event = msgspec.json.Decoder(Page).decode, msgspec.json.Decoder(WatchEvent).decode


def parse_page(text: bytes) -> Page:
    return parse_deep(_decode_page, text)


def api_path(api_version: str, plural: str, namespace: str = "", name: str = "") -> str:
    parts = ["apis" if "/" in api_version else "api", *api_version.split("/", 1)]
    parts += ["namespaces", namespace, plural] if namespace else [plural]
    parts += [name] if name else []
    if any(part in ("", ".", "..") for part in parts):
        raise ApiError(400, f"{'/'.join(parts)!r} names no resource")
    return "/" + "/".join(quote(part, safe=":") for part in parts)


def name_selector(name: str) -> str:
    return "metadata.name=" + name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")


class Cluster:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self.namespace = "default"

    async def __aenter__(self) -> Self:
        async with load_access(self._kubeconfig, self._context) as self._access:
            self._pool: aiohttp.ClientSession = RESTClientObject(self._access.configuration).pool_manager
        self.namespace = self._access.namespace
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Params | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> bytes:
        if method in ("POST", "PUT", "PATCH"):
            params = {"fieldManager": names.OWN_MANAGER, **(params or {})}
        async with self._open(
            method, path, params, {"Accept": accept, "Content-Type": content_type}, body, 30
        ) as reply:
            return await reply.read()

    async def get(self, path: str, params: Params | None = None) -> Any:
        return parse_deep(msgspec.json.decode, await self.request("GET", path, params=params))

    async def find(self, path: str) -> Any:
        """Return the object, or None if there is none."""
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def find_by_listing(self, path: str, name: str) -> Raw | None:
        """Return one object of a collection, or None. It takes the right to list, and not the right to get."""
        found = [raw async for raw in self.items(path, {"fieldSelector": name_selector(name)})]
        return found[0] if found else None

    async def delete(self, path: str) -> None:
        """Delete an object, unless somebody else was first."""
        try:
            await self.request("DELETE", path)
        except ApiError as error:
            if error.status != 404:
                raise

    async def pages(
        self, path: str, params: Params | None = None, *, size: int = 500, metadata_only: bool = False
    ) -> AsyncIterator[Page]:
        query = {**(params or {}), "limit": str(size)}
        accept = _METADATA_ONLY.format("List") if metadata_only else JSON
        while True:
            page = parse_page(await self.request("GET", path, params=query, accept=accept))
            yield page
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page

    async def items(
        self, path: str, params: Params | None = None, *, metadata_only: bool = False
    ) -> AsyncIterator[Raw]:
        async for page in self.pages(path, params, metadata_only=metadata_only):
            for item in page.items or ():
                yield item

    async def watch(self, path: str, params: Params, version: str, *, metadata_only: bool) -> AsyncIterator[WatchEvent]:
        query = {
            **params,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        headers = {"Accept": _METADATA_ONLY.format("") if metadata_only else JSON}
        async with self._open("GET", path, query, headers, None, _WATCH_SECONDS + 15) as reply:
            async for line in reply.content:
                yield parse_deep(_decode_event, line)

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, params: Params | None, headers: dict[str, str], body: Any, seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        settings = self._access.configuration
        if token := await settings.get_api_key_with_prefix("BearerToken"):
            headers["Authorization"] = token.strip()
        send = partial(
            self._pool.request,
            method,
            f"{settings.host}{path}",
            params=params,
            headers=[*headers.items(), *self._access.impersonation],
            data=None if body is None else msgspec.json.encode(body),
            timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=10),
            proxy=settings.proxy,
            server_hostname=settings.tls_server_name,
        )
        try:
            reply = await send()
            for _ in range(_MOST_RETRIES):
                if (pause := _retry_after(reply)) is None:
                    break
                reply.release()
                await asyncio.sleep(pause)
                reply = await send()
            async with reply:
                if reply.status == 401:
                    # The token may have been rotated. The caller's next try uses the new one.
                    async with load_access(self._kubeconfig, self._context) as renewed:
                        settings.api_key = renewed.configuration.api_key
                if reply.status >= 300:
                    raise ApiError(reply.status, _message(reply.status, await reply.read()))
                yield reply
        except (aiohttp.ClientError, TimeoutError, InputError) as error:
            raise ApiError(0, f"can't reach {settings.host}: {str(error) or 'timed out'}") from None


def _retry_after(reply: aiohttp.ClientResponse) -> int | None:
    """Return the seconds that a busy or starting API server asks to wait. It has not carried the request out."""
    told = reply.headers.get("Retry-After", "")
    if told.isdecimal() and reply.status in (429, 503):
        return min(int(told), _LONGEST_RETRY_AFTER)
    return 1 if reply.status == 429 else None


def _message(status: int, body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return f"HTTP {status}: {body[:200].decode(errors='replace').strip()}"

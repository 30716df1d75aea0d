"""Keeps the Secret, the published CA bundle and the served certificate in step."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import structlog

from certs.material import CorruptError, Material
from certs.rotation import Plan, advance
from certs.tls import ServingContext

log = structlog.get_logger()


class Store(Protocol):
    async def read(self) -> tuple[Mapping[str, bytes], str] | None:
        """Return the Secret's data and version, or None if there is none."""

    async def swap(self, data: Mapping[str, bytes], version: str | None) -> bool:
        """Write it if it is still at `version`. False if another replica was first."""

    async def publish(self, bundle: bytes) -> bool:
        """Have the API server trust `bundle`. Whether it already did."""


class SelfMade:
    def __init__(self, store: Store, plan: Plan, serving: ServingContext) -> None:
        self._store, self._plan, self._serving = store, plan, serving
        self._known: Material | None = None

    async def reconcile(self) -> None:
        while (material := await self._agree()) is None:
            log.debug("another replica wrote the certificate Secret first")
        self._known = material
        await self._store.publish(material.bundle)
        if self._serving.load(material.leaf.certificate_pem, material.leaf.key_pem):
            log.info("serving a new certificate", expires=material.leaf.expires.isoformat())

    async def _agree(self) -> Material | None:
        data, version = await self._store.read() or ({}, None)
        try:
            stored: Material | None = Material.from_data(data)
        except CorruptError as error:
            stored = None
            if version or self._known:
                log.warning("replacing a lost or corrupt certificate Secret", cause=str(error))
        # Putting back what is being served heals the Secret without a failed handshake.
        current = stored or self._known
        is_published = current is not None and await self._store.publish(current.bundle)
        wanted = advance(current, self._plan, datetime.now(UTC), is_published=is_published)
        return wanted if wanted is stored or await self._store.swap(wanted.to_data(), version) else None


class Mounted:
    """Certificates that something else renews, such as cert-manager."""

    def __init__(self, directory: Path, store: Store | None, serving: ServingContext) -> None:
        self._directory, self._store, self._serving = directory, store, serving

    async def reconcile(self) -> None:
        if self._store:
            await self._store.publish(self._read("ca.crt"))
        if self._serving.load(self._read("tls.crt"), self._read("tls.key")):
            log.info("serving a new certificate", directory=str(self._directory))

    def _read(self, name: str) -> bytes:
        return (self._directory / name).read_bytes()

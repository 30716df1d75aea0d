"""Break-glass windows."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import Struct

from webhook.model.resource import Resource
from webhook.model.times import seconds_at


class UnlockTarget(Struct, omit_defaults=True):
    kind: str
    name: str
    group: str = ""


class UnlockSpec(Struct, omit_defaults=True):
    reason: str = ""
    duration: str = ""
    target: UnlockTarget | None = None
    # The webhook writes these two.
    user: str = ""
    expires: str = ""


class _Metadata(Struct):
    namespace: str


class _Manifest(Struct):
    metadata: _Metadata
    spec: UnlockSpec


class Unlock(NamedTuple):
    namespace: str
    spec: UnlockSpec
    expires: float

    def opens(self, namespace: str, resource: Resource, now: float) -> bool:
        whole = UnlockTarget(resource.kind, resource.meta.name, resource.group)
        return self.namespace == namespace and now < self.expires and self.spec.target in (None, whole)


def parse_unlock(raw: bytes | msgspec.Raw) -> Unlock:
    manifest = msgspec.json.decode(raw, type=_Manifest)
    spec = manifest.spec
    return Unlock(manifest.metadata.namespace, spec, seconds_at(spec.expires) if spec.expires and spec.user else 0)


def open_window(unlocks: Iterable[Unlock], namespace: str, resource: Resource, now: float) -> Unlock | None:
    opening = (unlock for unlock in unlocks if unlock.opens(namespace, resource, now))
    return max(opening, key=lambda unlock: unlock.expires, default=None)

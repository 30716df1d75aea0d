"""The few facts about an Application that decisions use."""

import re
import sys
from array import array

import msgspec
from msgspec import Struct, field

from webhook.argo.ignore import IgnoreRule

# User information ends at the last "@" before the path; a token can also sit in the query.
_CREDENTIALS = re.compile(r"(?<=://).*@|^[^/]*@|[?#].*")


class _Source(Struct):
    repoURL: str = ""
    path: str = ""
    chart: str = ""


class _Automated(Struct):
    selfHeal: bool | None = False
    enabled: bool | None = None


class _SyncPolicy(Struct):
    automated: _Automated | None = None
    syncOptions: list[str] | None = None


class _Destination(Struct):
    namespace: str = ""
    server: str = ""


class _Hydrator(Struct):
    drySource: _Source | None = None


class _Spec(Struct):
    source: _Source | None = None
    sources: list[_Source] | None = None
    sourceHydrator: _Hydrator | None = None
    destination: _Destination | None = None
    syncPolicy: _SyncPolicy | None = None
    ignoreDifferences: tuple[IgnoreRule, ...] | None = None


class _Listed(Struct):
    group: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""


class _Status(Struct):
    resources: list[_Listed] | None = None


class _Name(Struct):
    name: str
    namespace: str


class _Manifest(Struct):
    metadata: _Name
    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None


_decode = msgspec.json.Decoder(_Manifest).decode


class Application(Struct, frozen=True, gc=False):
    name: str
    namespace: str
    destination_namespace: str = ""
    destination_server: str = ""
    sources: str = ""
    self_heal: bool = False
    sync_options: tuple[str, ...] = ()
    ignore: tuple[IgnoreRule, ...] = ()
    # Hashes of the resources in its status: eight bytes each, since a hub can list a million.
    inventory: "array[int]" = field(default_factory=lambda: array("q"))

    def lists(self, group: str, kind: str, namespace: str, name: str) -> bool:
        return hash((group, kind, namespace, name)) in self.inventory


def parse_application(raw: bytes | msgspec.Raw) -> Application:
    manifest = _decode(raw)
    spec = manifest.spec
    policy, destination = spec.syncPolicy or _SyncPolicy(), spec.destination or _Destination()
    sources = spec.sources or [spec.source or (spec.sourceHydrator and spec.sourceHydrator.drySource) or _Source()]
    listed = (manifest.status and manifest.status.resources) or []
    return Application(
        name=manifest.metadata.name,
        namespace=sys.intern(manifest.metadata.namespace),
        destination_namespace=destination.namespace,
        destination_server=sys.intern(destination.server),
        sources=", ".join(_describe(source) for source in sources if source.repoURL),
        self_heal=bool(policy.automated and policy.automated.selfHeal and policy.automated.enabled is not False),
        sync_options=tuple(map(sys.intern, policy.syncOptions or ())),
        ignore=spec.ignoreDifferences or (),
        inventory=array("q", [hash((item.group, item.kind, item.namespace, item.name)) for item in listed]),
    )


def _describe(source: _Source) -> str:
    where = f" (path {source.path})" if source.path else f" (chart {source.chart})" if source.chart else ""
    return _CREDENTIALS.sub("", source.repoURL) + where

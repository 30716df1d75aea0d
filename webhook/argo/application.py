"""The few facts about an Application that decisions use."""

import re
import sys
from array import array
from typing import Any

import msgspec
from msgspec import Struct, field

from webhook.argo.ignore import IgnoreRule
from webhook.argo.operation import LastSync, Operation, Status, read_last_sync
from webhook.argo.sources import without_credentials
from webhook.fields.paths import fields
from webhook.model import names
from webhook.model.resource import Resource
from webhook.model.text import clip
from webhook.model.times import seconds_at

_IN_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")
_MIGRATED_MANAGER = "argocd.argoproj.io/client-side-apply-migration-manager"


class _Source(Struct):
    repoURL: str = ""
    path: str = ""
    chart: str = ""


class _Automated(Struct):
    selfHeal: bool | None = False
    prune: bool | None = False
    enabled: bool | None = None


class _SyncPolicy(Struct):
    automated: _Automated | None = None
    syncOptions: list[str] | None = None


class _Destination(Struct):
    namespace: str = ""
    server: str = ""
    name: str = ""

    @property
    def other_cluster(self) -> str:
        cluster = self.name or self.server
        return "" if cluster in _IN_CLUSTER else cluster


class _Hydrator(Struct):
    drySource: _Source | None = None


class _Spec(Struct):
    project: str = ""
    source: _Source | None = None
    sources: list[_Source] | None = None
    sourceHydrator: _Hydrator | None = None
    destination: _Destination | None = None
    syncPolicy: _SyncPolicy | None = None
    ignoreDifferences: tuple[IgnoreRule, ...] | None = None


class _Name(Struct):
    name: str
    namespace: str
    resourceVersion: str = ""
    annotations: dict[str, str] | None = None


class _Manifest(Struct):
    metadata: _Name
    spec: _Spec = field(default_factory=_Spec)
    operation: Operation | None = None
    status: Status | None = None


_decode = msgspec.json.Decoder(_Manifest).decode


class Application(Struct, frozen=True, gc=False):
    name: str
    namespace: str
    destination_namespace: str = ""
    destination_server: str = ""
    destination_name: str = ""
    # The namespace of the Argo CD that runs it, once that has compared it.
    controller_namespace: str = ""
    # The namespaces that it deploys to.
    namespaces: tuple[str, ...] = ()
    project: str = ""
    sources: str = ""
    is_automated: bool = False
    self_heal: bool = False
    # The manager whose fields Argo CD takes over before a server-side apply, if it is not kubectl's.
    migrated_manager: str = ""
    sync_options: tuple[str, ...] = ()
    ignore: tuple[IgnoreRule, ...] = ()
    last_sync: LastSync = field(default_factory=LastSync)
    has_live_hooks: bool = False
    # It is Synced, and yet any automated sync would prune an object.
    prunes_unseen: bool = False
    # Two of its objects differ in their namespace alone.
    has_namesakes: bool = False
    # The groups and kinds of its objects.
    kinds: tuple[tuple[str, str], ...] = ()
    # Hashes of the resources in its status: eight bytes each, since a hub can list a million.
    inventory: "array[int]" = field(default_factory=lambda: array("q"))
    # The hashes of those that are not Synced.
    unsynced: tuple[int, ...] = ()
    # The hashes of those that Git no longer has.
    extraneous: tuple[int, ...] = ()
    # When Argo CD last compared it with the latest commit.
    compared: float = 0
    version: str = ""
    conditions: tuple[dict[str, Any], ...] = ()

    @property
    def other_cluster(self) -> str:
        """The name or address of the cluster that it deploys to, or nothing for Argo CD's own."""
        return _Destination(server=self.destination_server, name=self.destination_name).other_cluster

    def would_prune(self, group: str, kind: str, namespace: str, name: str) -> bool:
        return hash((group, kind, namespace, name)) in self.extraneous

    def finds_synced(self, group: str, kind: str, namespace: str, name: str) -> bool:
        return self.lists(group, kind, namespace, name) and hash((group, kind, namespace, name)) not in self.unsynced

    def lists(self, group: str, kind: str, namespace: str, name: str) -> bool:
        return hash((group, kind, namespace, name)) in self.inventory


def parse_application(raw: bytes | msgspec.Raw, earlier: Application | None = None) -> Application:
    """Read an Application. What its status no longer shows is taken from the `earlier` version."""
    manifest = _decode(raw)
    spec = manifest.spec
    policy, destination = spec.syncPolicy or _SyncPolicy(), spec.destination or _Destination()
    sources = spec.sources or [spec.source or (spec.sourceHydrator and spec.sourceHydrator.drySource) or _Source()]
    automated = policy.automated if policy.automated and policy.automated.enabled is not False else None
    status = manifest.status or Status()
    listed = status.resources or []
    is_extraneous = any(item.requiresPruning and item.status == "OutOfSync" for item in listed)
    inventory = array("q", [hash((item.group, item.kind, item.namespace, item.name)) for item in listed])
    return Application(
        name=manifest.metadata.name,
        namespace=sys.intern(manifest.metadata.namespace),
        destination_namespace=destination.namespace,
        destination_server=sys.intern(destination.server),
        sources=", ".join(_describe(source) for source in sources if source.repoURL),
        destination_name=sys.intern(destination.name),
        controller_namespace=sys.intern(status.controllerNamespace),
        namespaces=tuple(map(sys.intern, {destination.namespace, *(item.namespace for item in listed)} - {""})),
        project=sys.intern(spec.project),
        is_automated=automated is not None,
        self_heal=bool(automated and automated.selfHeal),
        migrated_manager=(manifest.metadata.annotations or {}).get(_MIGRATED_MANAGER, ""),
        last_sync=read_last_sync(status, manifest.operation, earlier.last_sync if earlier else LastSync()),
        has_live_hooks=any(item.hook for item in listed),
        prunes_unseen=bool(automated and automated.prune) and is_extraneous and status.sync.status == "Synced",
        has_namesakes=len({(item.group, item.kind, item.name) for item in listed}) < len(listed),
        kinds=tuple({(sys.intern(item.group), sys.intern(item.kind)) for item in listed if not item.hook}),
        sync_options=tuple(map(sys.intern, policy.syncOptions or ())),
        ignore=spec.ignoreDifferences or (),
        inventory=inventory,
        unsynced=tuple(key for key, item in zip(inventory, listed, strict=True) if item.status != "Synced"),
        extraneous=tuple(key for key, item in zip(inventory, listed, strict=True) if item.requiresPruning),
        compared=seconds_at(status.reconciledAt) if status.reconciledAt else 0,
        version=manifest.metadata.resourceVersion,
        conditions=tuple(status.conditions or ()),
    )


def destination_of(application: Resource) -> tuple[str, str]:
    """Return the namespace that an Application deploys to, and the cluster unless that is Argo CD's own."""
    try:
        destination = msgspec.convert(application.content.get(fields("spec", "destination")), _Destination)
    except msgspec.ValidationError:
        return "", ""
    # It goes into an address and a label, and nothing has checked it.
    is_name = re.fullmatch(names.NAMESPACE_PATTERN, destination.namespace) and len(destination.namespace) < 64
    return destination.namespace if is_name else "", clip(without_credentials(destination.other_cluster), 253)


def _describe(source: _Source) -> str:
    where = f" (path {source.path})" if source.path else f" (chart {source.chart})" if source.chart else ""
    return without_credentials(source.repoURL) + where

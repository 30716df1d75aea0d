"""Where an Application's manifests come from, as far as rendering them takes."""

import re
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from webhook.model.errors import InputError
from webhook.model.yaml_input import load_document

# User information ends at the last "@" before the path; a token can also sit in the query.
_CREDENTIALS = re.compile(r"(?<=://).*@|^[^/]*@|[?#].*")


class Parameter(Struct, omit_defaults=True, frozen=True):
    name: str = ""
    value: str = ""
    forceString: bool = False


class Helm(Struct, omit_defaults=True, frozen=True):
    releaseName: str = ""
    namespace: str = ""
    valueFiles: tuple[str, ...] = ()
    ignoreMissingValueFiles: bool = False
    kubeVersion: str = ""
    apiVersions: tuple[str, ...] = ()
    # These three beat the files.
    values: str = ""
    valuesObject: dict[str, Any] | None = None
    parameters: tuple[Parameter, ...] = ()

    def inline_values(self) -> dict[str, Any]:
        try:
            values = self.valuesObject or load_document(self.values)
        except yaml.YAMLError:
            raise InputError("the Application's helm.values is no YAML") from None
        return values if isinstance(values, dict) else {}


class Kustomize(Struct, omit_defaults=True, frozen=True):
    namePrefix: str = ""
    nameSuffix: str = ""
    images: tuple[str, ...] = ()
    replicas: tuple[dict[str, Any], ...] = ()
    commonLabels: dict[str, str] = {}
    commonAnnotations: dict[str, str] = {}
    components: tuple[str, ...] = ()
    patches: tuple[dict[str, Any], ...] = ()


class Directory(Struct, omit_defaults=True, frozen=True):
    recurse: bool = False
    include: str = ""
    exclude: str = ""


class Source(Struct, omit_defaults=True, frozen=True):
    repoURL: str = ""
    path: str = ""
    chart: str = ""
    targetRevision: str = ""
    ref: str = ""
    helm: Helm = field(default_factory=Helm)
    kustomize: Kustomize = field(default_factory=Kustomize)
    directory: Directory = field(default_factory=Directory)
    plugin: dict[str, Any] | None = None


class Sources(Struct, omit_defaults=True, frozen=True):
    name: str = ""
    # The destination namespace.
    namespace: str = ""
    sources: tuple[Source, ...] = ()
    has_chart: bool = False
    # The values that the Application itself sets are left out, and only their keys are known.
    is_redacted: bool = False

    def without_values(self) -> "Sources":
        """Return what anyone who may edit one of the objects may know. An Application's values can be secret."""
        return replace(self, sources=tuple(map(_without_values, self.sources)), is_redacted=True)


class _Hydrator(Struct):
    drySource: Source | None = None


class _Spec(Struct):
    source: Source | None = None
    sources: tuple[Source, ...] | None = None
    sourceHydrator: _Hydrator | None = None
    destination: dict[str, str] = {}


class _Status(Struct):
    sourceType: str = ""
    sourceTypes: list[str] | None = None


class _Application(Struct):
    metadata: dict[str, Any]
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub("", url)


def sources_of(raw: bytes | msgspec.Raw) -> Sources:
    try:
        app = msgspec.json.decode(raw, type=_Application)
    except msgspec.ValidationError as error:
        raise InputError(f"the Application's source can't be read: {error}") from None
    spec, types = app.spec, app.status.sourceTypes or [app.status.sourceType]
    single = spec.source or (spec.sourceHydrator and spec.sourceHydrator.drySource) or Source()
    return Sources(
        app.metadata["name"], spec.destination.get("namespace", ""), spec.sources or (single,), "Helm" in types
    )


def _without_values(source: Source) -> Source:
    helm = source.helm
    return replace(
        source,
        repoURL=without_credentials(source.repoURL),
        helm=replace(
            helm,
            valueFiles=tuple(without_credentials(file) if "://" in file else file for file in helm.valueFiles),
            values="",
            valuesObject=_keys_of(helm.inline_values()),
            parameters=tuple(Parameter(parameter.name) for parameter in helm.parameters),
        ),
        kustomize=replace(source.kustomize, patches=(), commonAnnotations={}),
        plugin=None if source.plugin is None else {},
    )


def _keys_of(values: dict[str, Any], depth: int = 12) -> dict[str, Any]:
    return {
        str(key): _keys_of(value, depth - 1) if isinstance(value, dict) and depth else None
        for key, value in values.items()
    }

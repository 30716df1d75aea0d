"""The caches that make up a decision's facts."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import orjson
from msgspec import Raw

from webhook.argo import components
from webhook.argo.application import parse_application
from webhook.argo.config import ArgoConfig, Backoff, parse_backoff, parse_config, parse_version
from webhook.argo.tracking import Installation
from webhook.argo.windows import parse_windows
from webhook.cluster.client import Cluster, api_path
from webhook.cluster.mirror import Mirror
from webhook.context.facts import Facts
from webhook.context.schemas import parse_definition
from webhook.context.unlocks import parse_unlock
from webhook.model import names
from webhook.model.settings import MODES, Settings

# Commands use this module too, and structlog would slow their start.
log = logging.getLogger(__name__)

T = TypeVar("T")

_PARAMETERS = "argocd-cmd-params-cm"


class Caches:
    """The watched collections, and the facts that they fill. `hub` is the cluster that runs Argo CD."""

    def __init__(self, cluster: Cluster, hub: Cluster, settings: Settings) -> None:
        self._settings = settings
        argo_namespace, is_remote = settings.argocd.namespace, hub is not cluster
        self.namespaces = Mirror(
            "namespaces", cluster, api_path("v1", "namespaces"), self._mode_label,
            {"labelSelector": names.MODE_LABEL}, metadata_only=True, page_size=1000,
        )  # fmt: skip
        self.definitions = Mirror(
            "definitions", cluster, api_path("apiextensions.k8s.io/v1", "customresourcedefinitions"),
            lambda raw, _: parse_definition(raw), page_size=10,
        )  # fmt: skip
        self.unlocks = Mirror(
            "unlocks", cluster, api_path(names.API_VERSION, "unlocks"), lambda raw, _: parse_unlock(raw)
        )
        self.applications = Mirror(
            "applications", hub, api_path("argoproj.io/v1alpha1", "applications"), parse_application,
            is_optional=is_remote,
        )  # fmt: skip

        def of_argo(
            name: str,
            api_version: str,
            plural: str,
            parse: Callable[[Raw], T],
            params: dict[str, str],
            *,
            is_optional: bool = True,
        ) -> Mirror[T]:
            """Watch something of every installation. On a hub, only the one that the settings name is of use."""
            named = api_path(api_version, plural, argo_namespace)
            return Mirror(
                name, hub, named if is_remote else api_path(api_version, plural), lambda raw, _: parse(raw), params,
                self._update_argo, is_optional=is_optional, narrower_path=named,
            )  # fmt: skip

        self.config = of_argo("argocd-cm", "v1", "configmaps", _config, _named("argocd-cm"), is_optional=is_remote)
        # These two only make the time in a warning right, so nothing waits for them.
        self._projects = of_argo("appprojects", "argoproj.io/v1alpha1", "appprojects", parse_windows, {})
        self._parameters = of_argo(_PARAMETERS, "v1", "configmaps", _backoff, _named(_PARAMETERS))
        self._workloads = [
            of_argo(f"argocd-{plural}", "apps/v1", plural, components.parse_component, components.SELECTOR)
            for plural in ("statefulsets", "deployments")
        ]
        self.mirrors: list[Mirror[Any]] = [
            self.namespaces, self.definitions, self.unlocks, self.applications, self.config, self._projects,
            self._parameters, *self._workloads,
        ]  # fmt: skip
        argo = Installation(
            argo_namespace, apps=self.applications.items, windows=self._projects.items, is_hub=is_remote,
            cluster_name=settings.cluster_name,
        )  # fmt: skip
        self.facts = Facts(argo, self.namespaces.items, self.definitions.items, self.unlocks.items)
        self._update_argo()
        self._was_ready = False

    @property
    def is_ready(self) -> bool:
        self._was_ready = self._was_ready or all(mirror.is_ready for mirror in self.mirrors)
        return self._was_ready

    def _update_argo(self) -> None:
        argo = self.facts.argo
        found = [component for mirror in self._workloads for component in mirror.items.values()]
        controlled = {each.namespace for each in found if each.part == "application-controller"}
        argo.others = {
            namespace: Installation(namespace, apps=argo.apps, windows=argo.windows)
            for namespace in sorted(controlled - {argo.namespace})
            if f"{namespace}/argocd-cm" in self.config.items
        }
        for installation in (argo, *argo.others.values()):
            namespace = installation.namespace
            installation.config = self.config.items.get(f"{namespace}/argocd-cm")
            installation.backoff = self._parameters.items.get(f"{namespace}/{_PARAMETERS}", Backoff())
            installation.components = [each for each in found if each.part and each.namespace == namespace]
            seen = [each.version for each in installation.components if each.part == "application-controller"]
            installation.version = min(filter(None, seen), default=None)
        told = parse_version(self._settings.argocd.version)
        argo.version = told or argo.version
        for other in argo.others.values():
            other.version = other.version or told

    def _mode_label(self, raw: Raw, _: object) -> str:
        metadata = orjson.loads(memoryview(raw))["metadata"]
        label: str = metadata.get("labels", {}).get(names.MODE_LABEL, "")
        if label not in MODES:
            log.warning(
                "unknown mode",
                extra={"facts": {"namespace": metadata["name"], "mode": label, "using": self._settings.default_mode}},
            )
        return label


def _named(name: str) -> dict[str, str]:
    return {"fieldSelector": f"metadata.name={name}"}


def _config(raw: Raw) -> ArgoConfig:
    found = msgspec.json.decode(raw)
    config = parse_config(found.get("data") or {})
    if config.unreadable:
        facts = {"keys": config.unreadable, "namespace": found["metadata"]["namespace"]}
        log.warning("can't read part of argocd-cm, so edits are held", extra={"facts": facts})
    return config


def _backoff(raw: Raw) -> Backoff:
    return parse_backoff(msgspec.json.decode(raw).get("data") or {})

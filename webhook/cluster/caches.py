"""The caches that make up a decision's facts."""

import logging
from typing import Any

import msgspec
import orjson
from msgspec import Raw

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

_PARAMETERS = "argocd-cmd-params-cm"
_CONTROLLER = {"labelSelector": "app.kubernetes.io/name=argocd-application-controller"}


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
        self.config = Mirror(
            "argocd-cm", hub, api_path("v1", "configmaps", argo_namespace), _config,
            {"fieldSelector": "metadata.name=argocd-cm"}, self._update_argo, is_optional=is_remote,
        )  # fmt: skip
        # These two only make the time in a warning right, so nothing waits for them.
        self._projects = Mirror(
            "appprojects", hub, api_path("argoproj.io/v1alpha1", "appprojects", argo_namespace),
            lambda raw, _: parse_windows(raw), is_optional=True,
        )  # fmt: skip
        self._parameters = Mirror(
            _PARAMETERS, hub, api_path("v1", "configmaps", argo_namespace), _backoff,
            {"fieldSelector": f"metadata.name={_PARAMETERS}"}, self._update_argo, is_optional=True,
        )  # fmt: skip
        self._controllers = [
            Mirror(
                f"argocd-{plural}", hub, api_path("apps/v1", plural, argo_namespace), _version,
                _CONTROLLER, self._update_argo, is_optional=True,
            )
            for plural in ("statefulsets", "deployments")
        ]  # fmt: skip
        self.mirrors: list[Mirror[Any]] = [
            self.namespaces, self.definitions, self.unlocks, self.applications, self.config, self._projects,
            self._parameters, *self._controllers,
        ]  # fmt: skip
        argo = Installation(argo_namespace, apps=self.applications.items, windows=self._projects.items)
        self.facts = Facts(argo, self.namespaces.items, self.definitions.items, self.unlocks.items)
        self._update_argo()
        self._was_ready = False

    @property
    def is_ready(self) -> bool:
        self._was_ready = self._was_ready or all(mirror.is_ready for mirror in self.mirrors)
        return self._was_ready

    def _update_argo(self) -> None:
        argo = self.facts.argo
        argo.config = next(iter(self.config.items.values()), None)
        argo.backoff = next(iter(self._parameters.items.values()), Backoff())
        seen = [version for mirror in self._controllers for version in mirror.items.values() if version]
        argo.version = parse_version(self._settings.argocd.version) or min(seen, default=None)

    def _mode_label(self, raw: Raw, _: object) -> str:
        metadata = orjson.loads(memoryview(raw))["metadata"]
        label: str = metadata.get("labels", {}).get(names.MODE_LABEL, "")
        if label not in MODES:
            log.warning(
                "unknown mode",
                extra={"facts": {"namespace": metadata["name"], "mode": label, "using": self._settings.default_mode}},
            )
        return label


def _config(raw: Raw, _: object) -> ArgoConfig:
    config = parse_config(msgspec.json.decode(raw).get("data") or {})
    if config.unreadable:
        log.warning("can't read part of argocd-cm, so edits are held", extra={"facts": {"keys": config.unreadable}})
    return config


def _backoff(raw: Raw, _: object) -> Backoff:
    return parse_backoff(msgspec.json.decode(raw).get("data") or {})


def _version(raw: Raw, _: object) -> tuple[int, int] | None:
    return parse_version(msgspec.json.decode(raw)["spec"]["template"]["spec"]["containers"][0].get("image", ""))

"""One installation of Argo CD, and which objects it takes for its own, decided as it decides that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.argo.application import Application
from webhook.argo.components import Component
from webhook.argo.config import OLDEST_SUPPORTED, ArgoConfig, Backoff
from webhook.argo.ignore import IgnoreRule
from webhook.argo.windows import Window
from webhook.fields.paths import Path, fields
from webhook.model import names
from webhook.model.resource import Metadata, Resource

_INSTALLATION_ID = "argocd.argoproj.io/installation-id"
_INSTALLATION_PATH = names.ANNOTATIONS + fields(_INSTALLATION_ID)
_USUAL_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
_DEFAULTS = ArgoConfig()


class Tracked(NamedTuple):
    # As the tracking id spells it: `name`, or `namespace_name` outside Argo CD's namespace. Empty if it is not known.
    app_name: str
    # The object's namespace, or for a cluster-scoped object its Application's destination.
    namespace: str
    # None where a remote Argo CD has it, it was deleted, or several could be meant.
    app: Application | None


@dataclass
class Installation:
    """What is known of the Argo CD that manages this cluster."""

    namespace: str = "argocd"
    config: ArgoConfig | None = None
    version: tuple[int, int] | None = None
    # By `namespace/name`.
    apps: Mapping[str, Application] = field(default_factory=dict)
    # Each project's sync windows, by `namespace/name`.
    windows: Mapping[str, tuple[Window, ...]] = field(default_factory=dict)
    backoff: Backoff = field(default_factory=Backoff)
    components: Sequence[Component] = ()
    # It runs in another cluster, and may know this one by that name.
    is_hub: bool = False
    cluster_name: str = ""
    # The installations that were found beside the one that the settings name, by namespace. All share `apps`.
    others: Mapping[str, "Installation"] = field(default_factory=dict)

    @property
    def is_unseen(self) -> bool:
        """Whether no Argo CD can be read, so that nothing is known of what it deploys."""
        # Anyone can make what looks like an installation, so one counts only once it runs an Application.
        return self.config is None and all(self.running(app) is self for app in self.apps.values())

    @property
    def is_too_old(self) -> bool:
        return self.version is not None and self.version < OLDEST_SUPPORTED

    @property
    def tracking_method(self) -> str:
        default = "label" if self.version and self.version < (3, 0) else "annotation"
        return (self.config and self.config.tracking_method) or default

    def app(self, instance: str) -> Application | None:
        return self.apps.get(self.key_of(instance))

    def key_of(self, instance: str) -> str:
        return instance.replace("_", "/", 1) if "_" in instance else f"{self.namespace}/{instance}"

    def instance_name(self, app: Application | Metadata) -> str:
        return app.name if app.namespace == self.namespace else f"{app.namespace}_{app.name}"

    def running(self, app: Application | None) -> "Installation":
        """Return the installation that runs an Application."""
        return self.others.get(app.controller_namespace or app.namespace, self) if app else self

    def deploys_here(self, app: Application) -> bool:
        """Tell whether the Application's destination is plainly this cluster."""
        if self.is_hub:
            return bool(self.cluster_name) and app.other_cluster == self.cluster_name
        return not app.other_cluster

    def windows_of(self, app: Application) -> tuple[Window, ...] | None:
        """Return the sync windows of the Application's project, or None if they are not known."""
        may_inherit = self.config and self.config.has_global_projects and any(self.windows.values())
        return None if may_inherit else self.windows.get(f"{self.namespace}/{app.project}")

    def all_ignore_rules(self, app: Application | None) -> tuple[IgnoreRule, ...]:
        return (self.config or _DEFAULTS).ignore + (app.ignore if app else ())

    def ignore_rules(self, app: Application | None, resource: Resource) -> list[IgnoreRule]:
        return [rule for rule in self.all_ignore_rules(app) if rule.applies_to(resource)]

    def is_tracking_field(self, path: Path) -> bool:
        """Tell whether Argo CD adds this label or annotation to Git's manifest, so that people's copies lack it."""
        label = names.LABELS + fields((self.config or _DEFAULTS).label_key)
        return path in (names.TRACKING_PATH, _INSTALLATION_PATH, label)

    def track(self, resource: Resource) -> Tracked | str:
        """Return the object's Application, or why it has none."""
        found = self._by_label(resource) if self.tracking_method == "label" else self._by_annotation(resource)
        if isinstance(found, str):
            # A remote Argo CD may track by label, and there is no argocd-cm to say so.
            guess = self._by_label(resource) if self.config is None else found
            if isinstance(guess, str):
                return found
            found = guess
        return self.passes_over(resource, found.app) or found

    def is_by_own_id(self, resource: Resource) -> bool:
        """Tell whether the object has a tracking id that names it."""
        return not isinstance(self._by_annotation(resource), str)

    def passes_over(self, resource: Resource, app: Application | None) -> str:
        """Return why Argo CD doesn't compare an object that it deploys, if it doesn't."""
        annotations = resource.annotations
        if annotations.get("argocd.argoproj.io/hook", "Skip") != "Skip":
            return "it is a sync hook"
        if annotations.get("helm.sh/hook", "crd-install") != "crd-install":
            return "it is a Helm hook"
        cluster = app.destination_server if app else ""
        if (self.config or _DEFAULTS).excludes(resource.group, resource.kind, cluster):
            return "Argo CD excludes its kind"
        return ""

    def _by_annotation(self, resource: Resource) -> Tracked | str:
        tracking_id = resource.annotations.get(names.TRACKING_ID)
        if tracking_id is None:
            return "it has no tracking id"
        wanted = self.config and self.config.installation_id
        if wanted and resource.annotations.get(_INSTALLATION_ID) != wanted:
            return "it belongs to another installation of Argo CD"
        instance, _, rest = tracking_id.partition(":")
        group_kind, _, rest = rest.partition(":")
        namespace, _, name = rest.partition("/")
        meta = resource.meta
        if (
            group_kind != f"{resource.group}/{resource.kind}"
            or name != meta.name
            or meta.namespace not in ("", namespace)
        ):
            return "its tracking id names another object"
        return Tracked(instance, namespace, self.app(instance))

    def _by_label(self, resource: Resource) -> Tracked | str:
        keys = (self.config.label_key,) if self.config else _USUAL_LABELS
        instance = next((resource.labels[key] for key in keys if key in resource.labels), None)
        if instance is None:
            return "it has no instance label"
        # Helm charts set the same label, and controllers copy it to children.
        app, meta = self.app(instance), resource.meta
        is_listed = app is not None and app.lists(resource.group, resource.kind, meta.namespace, meta.name)
        is_written = (app is not None or self.config is None) and any(entry.is_argo for entry in resource.managers)
        if not (is_listed or is_written):
            return "Argo CD did not put its instance label there"
        return Tracked(instance, meta.namespace or (app.destination_namespace if app else ""), app)

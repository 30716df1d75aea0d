"""What the twin run draws from: the Application's settings, its objects, and the fields that get written."""

import base64
from dataclasses import dataclass

from tests.e2e.drawn_fields import Field, number
from tests.sandbox.application import SYNC_MODES
from tests.sandbox.objects import CONTAINER, config_map, deployment, hook, secret, service, widget, with_sync_options


def encoded(count):
    return base64.b64encode(f"v{count}".encode()).decode()


LABEL, NOTE = Field("metadata.labels.a"), Field("metadata.annotations.a")
# An admission policy lets nobody take this label off again.
GUARDED = Field("metadata.labels.team")
BY_PEOPLE = {
    "web": [
        LABEL,
        Field(f"{CONTAINER}.env[name=A]", lambda count: {"name": "A", "value": "1"}),
        Field(f"{CONTAINER}.image", "app:{}".format),
        Field(f"{CONTAINER}.resources.limits.cpu", lambda count: f"{number(count)}m"),
        Field("spec.template.spec.nodeSelector.a"),
        Field("spec.revisionHistoryLimit", number),
    ],
    "settings": [LABEL, NOTE, Field("data.a"), Field("data.colour")],
    "keys": [LABEL, Field("data.a", encoded)],
    "database": [
        LABEL,
        Field("spec.limits.a"),
        Field("spec.features[=a]", lambda count: "a"),
        Field("spec.routes[host=a]", lambda count: {"host": "a"}),
        Field("spec.config.a.b"),
        Field("spec.tier"),
    ],
    "front": [NOTE, Field("spec.publishNotReadyAddresses", lambda count: True)],
}
# Git has a placeholder for each of these where ignoreDifferences covers it, and otherwise lacks it.
BY_CONTROLLERS = {
    "web": Field("spec.replicas", lambda count: 2 + count % 2),
    "settings": Field("data.tuned"),
    "keys": Field("data.password", encoded),
}
BY_COMMITS = {
    "web": Field(f"{CONTAINER}.workingDir"),
    "settings": Field("data.release"),
    "database": Field("spec.size"),
}
ON_THE_APPLICATION = [LABEL, Field("spec.revisionHistoryLimit", number)]


@dataclass(frozen=True)
class Setup:
    sync_mode: str
    automated: dict | None
    options: tuple
    # The key of a rule in ignoreDifferences, and the objects that have such a rule.
    ignore_by: str
    ignored: tuple
    hook_policy: str | None
    # The sync options on the ConfigMap itself.
    own_options: str | None
    has_windows: bool
    has_parent: bool
    has_policy: bool

    @classmethod
    def draw(cls, random):
        def maybe(chance):
            return random.random() < chance

        sync_mode = random.choice(list(SYNC_MODES))
        automated = random.choice([{"selfHeal": True}] * 3 + [{"selfHeal": True, "prune": True}] * 2 + [{}, {}, None])
        own_options = random.choice([None] * 6 + ["Replace=true", "Force=true,Replace=true"])
        return cls(
            sync_mode,
            automated,
            tuple(option for option in ("ApplyOutOfSyncOnly=true", "RespectIgnoreDifferences=true") if maybe(0.3)),
            random.choice(["jsonPointers", "jqPathExpressions", "managedFieldsManagers"]),
            tuple(name for name in BY_CONTROLLERS if maybe(0.35)),
            random.choice([None] * 4 + ["BeforeHookCreation", "HookSucceeded"]),
            own_options,
            has_windows=maybe(0.25),
            has_parent=maybe(0.2),
            # Under Replace the policy would refuse every sync, with or without driftstamp.
            has_policy=maybe(0.3) and sync_mode != "replace" and not own_options,
        )

    def manifests(self):
        objects = {
            "web": deployment("web"),
            "settings": with_sync_options(config_map("settings"), self.own_options),
            "keys": secret("keys"),
            "database": widget("database", limits={}, features=[], routes=[{"host": "git"}]),
            "front": service("front"),
        }
        for name in self.ignored:
            BY_CONTROLLERS[name].write(objects[name], 1 if name == "web" else encoded(0))
        return [*objects.values(), *([hook("migrate", self.hook_policy)] if self.hook_policy else [])]

    def ignore_rules(self):
        rules = []
        for manifest in self.manifests():
            if (name := manifest["metadata"]["name"]) in self.ignored:
                path = BY_CONTROLLERS[name].path
                forms = {"jsonPointers": "/" + path.replace(".", "/"), "jqPathExpressions": f".{path}"}
                group = manifest["apiVersion"].rpartition("/")[0]
                rules.append(
                    {"group": group, "kind": manifest["kind"], self.ignore_by: [forms.get(self.ignore_by, "operator")]}
                )
        return rules

"""A history entry: the spec of a ManualEdit. docs/formats.md describes it."""

import re
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from webhook.model.record import Change
from webhook.model.resource import Resource
from webhook.model.text import with_alias

# KeepEnding is only announced, and never stored.
Action = Literal[
    "Edit",
    "Scale",
    "Delete",
    "Create",
    "Change",
    "Sync",
    "Routine",
    "Denial",
    "Unlock",
    "Lock",
    "ModeChange",
    "Accept",
    "Surface",
    "Keep",
    "KeepEnding",
    "Erase",
]
# The actions that can leave drift.
DRIFTING: tuple[Action, ...] = ("Edit", "Scale", "Create")


def version_number(version: str) -> int:
    return int(version) if version.isdecimal() else 0


class Target(Struct, rename="camel", omit_defaults=True, frozen=True):
    api_version: str
    kind: str
    name: str
    namespace: str = ""
    uid: str = ""
    # The version that the write was made against.
    resource_version: str = ""
    resource: str = ""

    @classmethod
    def of(cls, resource: Resource, plural: str = "") -> "Target":
        meta = resource.meta
        return cls(
            resource.api_version, resource.kind, meta.name, meta.namespace, meta.uid, meta.resource_version, plural
        )

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def home(self) -> str:
        """The namespace in whose history it belongs."""
        return self.name if self.kind == "Namespace" else self.namespace

    @property
    def place(self) -> str:
        return f"{self} in {self.namespace}" if self.namespace else str(self)

    def object_name(self, digest: str) -> str:
        """Return a name for one of our objects that is about this one."""
        return re.sub(r"[^a-z0-9]+", "-", f"{self.kind}-{self.name}".lower()[:48] + f"-{digest}").strip("-")

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"


class Entry(Struct, rename="camel", omit_defaults=True, frozen=True):
    action: Action
    time: str
    user: str
    target: Target
    identity: str = ""
    manager: str = ""
    # Within the second of `time`, which is kept plain for jq.
    microsecond: int = 0
    app: str = ""
    # Where the target deploys, if it is an Application: the namespace, and the cluster unless that is this one.
    destination: str = ""
    destination_cluster: str = ""
    mode: str = ""
    cluster: str = ""
    changes: list[Change] = field(default_factory=list)
    # How many more changes there were than are listed.
    dropped: int = 0
    # Block mode denies this, or would.
    blockable: bool = False
    # How much of an edit a sync leaves in place.
    stays: Literal["", "all", "some", "none"] = ""
    shared: bool = False
    # Who was behind the Argo CD UI.
    person: str = ""
    # The name behind an opaque user id.
    alias: str = ""
    reason: str = ""
    outcome: Literal["", "Confirmed", "Unconfirmed"] = ""
    # Why it is unconfirmed.
    note: str = ""
    # For an Erase, the name of the entry that was deleted.
    erased: str = ""

    @property
    def author(self) -> str:
        return self.person or self.user

    @property
    def who(self) -> str:
        return self.person or with_alias(self.user, self.alias)

    @property
    def apps(self) -> list[str]:
        """The Applications that it is about: the one that deploys the target, and the target if that is one."""
        target = self.target
        is_application = (target.group, target.kind) == ("argoproj.io", "Application")
        return [self.app, f"{target.namespace}_{target.name}"] if is_application else [self.app]

    @property
    def teams(self) -> list[str]:
        """The namespaces that get a copy."""
        namespaces = (self.target.home, "" if self.destination_cluster else self.destination)
        return list(dict.fromkeys(filter(None, namespaces)))

    def within_depth(self) -> "Entry":
        return replace(self, changes=[change.within_depth() for change in self.changes])

    @property
    def kept_until(self) -> str:
        """When its changes stop being kept, if they are kept for a time."""
        return max((change.kept.until for change in self.changes if change.kept), default="")

    @property
    def can_end(self) -> bool:
        """Whether it made drift, which is live until something ends it."""
        return self.action in DRIFTING and any(change.is_drift for change in self.changes)

    @property
    def is_doubtful(self) -> bool:
        """Whether the write may not have happened. A denial never did, so it is not shown as doubtful."""
        return self.outcome == "Unconfirmed" and self.action != "Denial"

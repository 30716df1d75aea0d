"""The facts in argocd-cm and argocd-cmd-params-cm that decisions use."""

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec import Struct

from webhook.argo.ignore import IgnoreRule
from webhook.model.yaml_input import load_document

# Before 3.1, server-side diff fails on a list item that was handed over.
OLDEST_SUPPORTED = (3, 1)
NEWEST_TESTED = (3, 4)

_IGNORE_PREFIX = "resource.customizations.ignoreDifferences."


class KindFilter(Struct, rename="camel", frozen=True):
    api_groups: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None
    clusters: tuple[str, ...] | None = None

    def matches(self, group: str, kind: str, cluster: str) -> bool:
        return (
            (not self.kinds or kind in self.kinds or "*" in self.kinds)
            and _any_glob(self.api_groups, group)
            and self.is_about(cluster)
        )

    def is_about(self, cluster: str) -> bool:
        return _any_glob(self.clusters, cluster)


_NEVER_WATCHED = {"events.k8s.io", "metrics.k8s.io", ("", "Event"), ("coordination.k8s.io", "Lease")}


class ArgoConfig(Struct, frozen=True):
    # Empty where argocd-cm leaves it to the version's default.
    tracking_method: str = ""
    label_key: str = "app.kubernetes.io/instance"
    installation_id: str = ""
    ignore: tuple[IgnoreRule, ...] = ()
    exclusions: tuple[KindFilter, ...] = ()
    inclusions: tuple[KindFilter, ...] = ()
    # Projects may inherit sync windows from others.
    has_global_projects: bool = False
    # Keys that could not be read. Their rules are unknown.
    unreadable: tuple[str, ...] = ()

    def excludes(self, group: str, kind: str, cluster: str) -> bool:
        if is_never_watched(group, kind):
            return True
        if self.exclusions and any(rule.matches(group, kind, cluster) for rule in self.exclusions):
            return True
        included = [rule for rule in self.inclusions if rule.is_about(cluster)]
        return bool(included) and not any(rule.matches(group, kind, cluster) for rule in included)


class Backoff(NamedTuple):
    """How long self-heal waits after a sync, in seconds."""

    first: int = 2
    factor: int = 3
    cap: int = 300
    # The wait where `first` is zero, which turns the backoff off.
    fixed: int = 0

    def delay(self, earlier_attempts: int) -> int:
        if not self.first:
            return self.fixed
        return min(self.first * int(self.factor ** min(earlier_attempts - 1, 64)), self.cap) if earlier_attempts else 0


def parse_backoff(parameters: dict[str, str]) -> Backoff:
    """Read the backoff from argocd-cmd-params-cm."""
    keys = ("backoff.timeout.seconds", "backoff.factor", "backoff.cap.seconds", "timeout.seconds")
    given = (parameters.get(f"controller.self.heal.{key}", "") for key in keys)
    return Backoff(*(int(text) if text.isdecimal() else usual for text, usual in zip(given, Backoff(), strict=True)))


def is_never_watched(group: str, kind: str) -> bool:
    return group in _NEVER_WATCHED or (group, kind) in _NEVER_WATCHED


def parse_config(data: dict[str, str]) -> ArgoConfig:
    ignore: list[IgnoreRule] = []
    filters: dict[str, tuple[KindFilter, ...]] = {}
    unreadable = []
    for key, text in data.items():
        try:
            if key.startswith(_IGNORE_PREFIX):
                ignore.append(_rule(key.removeprefix(_IGNORE_PREFIX), "_", text))
            elif key == "resource.customizations":
                overrides = msgspec.convert(load_document(text) or {}, dict[str, dict[str, Any]])
                ignore += [_rule(name, "/", body.get("ignoreDifferences", "")) for name, body in overrides.items()]
            elif key in ("resource.exclusions", "resource.inclusions"):
                filters[key] = msgspec.convert(load_document(text) or (), tuple[KindFilter, ...])
        except (yaml.YAMLError, msgspec.ValidationError):
            unreadable.append(key)
    return ArgoConfig(
        tracking_method=data.get("application.resourceTrackingMethod", ""),
        label_key=data.get("application.instanceLabelKey") or ArgoConfig().label_key,
        installation_id=data.get("installationID", ""),
        ignore=tuple(ignore),
        exclusions=filters.get("resource.exclusions", ()),
        inclusions=filters.get("resource.inclusions", ()),
        has_global_projects=bool(data.get("globalProjects")),
        unreadable=tuple(unreadable),
    )


def parse_version(text: str) -> tuple[int, int] | None:
    """Read the major and minor number from a version, or from an image that is tagged with one."""
    match = re.match(r"v?([0-9]+)\.([0-9]+)", text.partition("@")[0].rpartition(":")[2])
    return (int(match[1]), int(match[2])) if match else None


def _rule(name: str, separator: str, text: Any) -> IgnoreRule:
    group, _, kind = ("*", "", "*") if name == "all" else name.rpartition(separator)
    rule = msgspec.convert(load_document(msgspec.convert(text, str)) or {}, IgnoreRule)
    return msgspec.structs.replace(rule, group=group, kind=kind)


def _any_glob(globs: tuple[str, ...] | None, text: str) -> bool:
    return not globs or any(fnmatchcase(text, glob) for glob in globs)

"""The settings, compiled for use on each review."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from webhook.context.facts import Facts
from webhook.context.identity import SERVICE_ACCOUNT, Actor, Classifier
from webhook.fields import paths, patterns
from webhook.fields.paths import Path
from webhook.model import names
from webhook.model.review import Review
from webhook.model.settings import MODES, FieldRule, KindRule, Mode, Settings, built_in_rules

_MIRRORING = Actor("controller", "argocd-agent, keeping its copies of the control plane's objects")
_RELAYING = Actor("ui", "argocd-agent, relaying a write from the control plane's UI")
_UNNAMED_UI = Actor("ui", "the Argo CD UI, under an identity that no setting names")


class Coverage:
    """The fields of one kind that some rules cover."""

    def __init__(self, rules: Sequence[FieldRule]) -> None:
        self.is_whole = any(not rule.paths for rule in rules)
        self.patterns = [paths.parse(text, wildcards=True) for rule in rules for text in rule.paths]
        # Most paths lack every pattern's last step, which spares them the comparison.
        self._ends = {pattern[-1] for pattern in self.patterns}
        self._has_open_end = any(end == paths.ANY_FIELD or not paths.is_field(end) for end in self._ends)

    def __bool__(self) -> bool:
        return self.is_whole or bool(self.patterns)

    def covers(self, path: Path) -> bool:
        if self.is_whole and path[0] != names.METADATA:
            return True
        return (self._has_open_end or not self._ends.isdisjoint(path)) and patterns.covers(self.patterns, path)


class KindPolicy(NamedTuple):
    routine: Coverage
    sensitive: Coverage
    one_way: Coverage
    is_stamped: bool


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._built_in = built_in_rules()
        self.identities = Classifier(settings.identities, self._built_in.identities)
        self.own_user = f"{SERVICE_ACCOUNT}{settings.namespace}:driftstamp"
        self.for_kind = lru_cache(maxsize=1024)(self._for_kind)

    def actor(self, review: Review) -> Actor:
        actor = self.identities.classify(review.user, review.groups, review.manager, dry_run=review.dry_run)
        if actor.role == "agent":
            is_own_work = (
                review.operation == "CREATE" or review.old.is_argo_kind or names.MIRRORED in review.old.annotations
            )
            return _MIRRORING if is_own_work else _RELAYING
        # The UI sends no field manager, so the API server has named this one after the program.
        is_ui = not review.declared_manager and self.identities.role_of_manager(review.manager) == "ui"
        return _UNNAMED_UI if is_ui and actor.is_manual and actor.role != "ui" else actor

    def mode(self, namespace: str, facts: Facts) -> Mode:
        if namespace == self.settings.namespace:
            return "off"
        label = facts.mode_labels.get(namespace)
        if label in MODES:
            return label
        default = self.settings.default_mode
        return "surface" if default == "block" and namespace == "kube-system" else default

    def _for_kind(self, group: str, kind: str) -> KindPolicy:
        def applies(rule: FieldRule | KindRule) -> bool:
            return fnmatchcase(kind.lower(), rule.kind.lower()) and fnmatchcase(group, rule.group)

        ours, theirs = self._built_in, self.settings
        return KindPolicy(
            routine=Coverage(list(filter(applies, ours.routine + theirs.routine))),
            sensitive=Coverage(list(filter(applies, ours.sensitive + theirs.sensitive))),
            one_way=Coverage(list(filter(applies, ours.hold + theirs.hold))),
            is_stamped=not any(map(applies, theirs.unstamped)),
        )

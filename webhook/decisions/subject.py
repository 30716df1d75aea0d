"""A tracked object across one write, with what the decisions need to know about it."""

from webhook.argo.applied import Applied
from webhook.argo.ignore import Ignored
from webhook.argo.tracking import Tracked
from webhook.decisions.facts import Facts
from webhook.decisions.policy import Policy
from webhook.fields import patterns
from webhook.fields.diff import Difference, diff
from webhook.fields.document import Document
from webhook.fields.paths import Path
from webhook.model.ownership import Shape, is_core_style
from webhook.model.record import Change, Record, stored_record
from webhook.model.resource import Resource

REPLICAS = ("f:spec", "f:replicas")


class Subject:
    def __init__(
        self,
        old: Resource,
        new: Resource,
        plural: str,
        tracked: Tracked,
        stored: Record | None,
        policy: Policy,
        facts: Facts,
    ) -> None:
        self.old, self.new, self.tracked, self.stored = old, new, tracked, stored
        self.argo = facts.argo
        self.rules = policy.for_kind(old.group, old.kind)
        self.custom = facts.custom_kinds.get(f"{plural}.{old.group}")
        self.is_built_in = self.custom is None and (is_core_style(old.group) or old.group.endswith(".k8s.io"))
        self.shape = Shape(new, old)
        self.applied = Applied(old, stored, tracked.app, self.shape)
        self._newly_applied: Applied | None = None
        self.knows_ignore_rules = not (facts.argo.config and facts.argo.config.unreadable)
        if new is not old:
            new.read_content(old)

    @property
    def newly_applied(self) -> Applied:
        """As the write leaves it, which counts only if the write is Argo CD's."""
        self._newly_applied = self._newly_applied or Applied(self.new, self.stored, self.tracked.app, self.shape)
        return self._newly_applied

    @property
    def replicas(self) -> Path:
        return (self.custom and self.custom.replicas) or REPLICAS

    def list_keys(self, path: Path) -> tuple[str, ...] | None:
        # A key would put a sensitive value into a path.
        if self.rules.sensitive and self.rules.sensitive.covers(path):
            return None
        return self.shape.list_keys(path)

    def changes_since(self, earlier: Document) -> list[Difference]:
        return diff(earlier.root, self.new.content.root, self.list_keys, is_typed=self.is_built_in)

    def without_ignored(self, differences: list[Difference], *, since_old: bool = True) -> list[Difference]:
        """Those that ignoreDifferences doesn't cover. Without `since_old`, they are all additions to nothing."""
        rules = self.argo.ignore_rules(self.tracked.app, self.old) if differences else None
        if not rules:
            return differences
        ignored = Ignored(rules, self.old if since_old else None, self.new)
        self.knows_ignore_rules &= ignored.is_complete
        return [found for found in differences if not ignored.covers(found.path, self.shape.unit(found.path))]

    def is_sensitive(self, difference: Difference) -> bool:
        sensitive, path = self.rules.sensitive, difference.path
        if not sensitive or (path[0] == "f:metadata" and path[-1].startswith("f:argocd.argoproj.io/")):
            return False
        return sensitive.covers(path) or any(
            patterns.reaches(sensitive.patterns, path, value) for value in (difference.old, difference.new)
        )

    def change(self, difference: Difference, user: str, manager: str, time: str) -> Change:
        """The only way from a difference to a change, so that no sensitive value gets past."""
        change = Change.of(difference, user, manager, time)
        if change.op == "remove" and (depth := self.new.content.descend(change.steps)[0] + 1) < len(change.steps):
            change.gone = depth
        if self.is_sensitive(difference):
            change.omit_values("sensitive")
        return change


def subject_of(old: Resource, new: Resource, plural: str, policy: Policy, facts: Facts) -> Subject | str:
    """The subject, or why the object is not tracked."""
    stored = stored_record(old)
    tracked = facts.argo.track(old)
    if isinstance(tracked, str):
        # Removing the tracking id is drift like any other, and must not end the watch on the object.
        if not (stored and stored.app and any(change.shows_in(old.content) for change in stored.changes)):
            return tracked
        tracked = Tracked(stored.app, old.meta.namespace or stored.destination, facts.argo.app(stored.app))
    return Subject(old, new, plural, tracked, stored, policy, facts)

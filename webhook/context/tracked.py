"""An object that Argo CD tracks, across one write."""

from functools import cached_property
from typing import Any

import orjson

from webhook.argo import claims
from webhook.argo.applied import Applied
from webhook.argo.ignore import Ignored, can_run
from webhook.argo.operation import Refusal
from webhook.argo.sync import Method, sync_of
from webhook.argo.tracking import Tracked
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.fields import patterns
from webhook.fields.diff import Difference, diff
from webhook.fields.document import ABSENT, Document, Json
from webhook.fields.paths import ANY_FIELD, Path, fields, name_of
from webhook.model import names
from webhook.model.credentials import holds_credential
from webhook.model.kinds import MERGE_KEYS
from webhook.model.limits import LimitError, is_too_deep
from webhook.model.ownership import Shape
from webhook.model.record import Change, Record, stored_record
from webhook.model.resource import Resource

REPLICAS = fields("spec", "replicas")
# `argocd app sync --local` puts every manifest there, Secrets too.
_LOCAL_MANIFESTS = fields("operation", "sync", "manifests")
_MOST_FIELDS = 10_000


class TrackedObject:
    """Both versions of the object, with its Application and the settings for its kind. Nothing changes it."""

    def __init__(
        self, old: Resource, new: Resource, plural: str, tracked: Tracked, record: Record | None, policy: Policy,
        facts: Facts,
    ) -> None:  # fmt: skip
        self.old, self.new, self.record = old, new, record
        self.app_name, namespace, self.app = tracked
        self.argo = facts.argo.running(self.app)
        # The namespace whose mode it follows.
        self.namespace = old.meta.name if old.is_namespace else namespace
        self.settings = policy.for_kind(old.group, old.kind)
        self.custom = facts.custom_kinds.get(f"{plural}.{old.group}")
        self.is_built_in = old.is_built_in
        self.replicas = (self.custom and self.custom.replicas) or REPLICAS
        self.shape = Shape(new, old)
        self.sync = sync_of(old, new, self.app)
        self.applied = Applied(old, record, self.sync.method, self.shape)
        self.ignore_rules = self.argo.ignore_rules(self.app, old)

    @cached_property
    def newly_applied(self) -> Applied:
        """What is applied as the write leaves it, which counts only if the write is Argo CD's."""
        return Applied(self.new, self.record, sync_of(self.new, self.new, self.app).method, self.shape)

    @cached_property
    def differences(self) -> list[Difference]:
        """All that the write changes."""
        return self.changes_since(self.old.content)

    @property
    def knows_ignore_rules(self) -> bool:
        """Whether all that ignoreDifferences covers can be told. Running a rule can show that it takes too long."""
        return not (self.argo.config and self.argo.config.unreadable) and can_run(*self.ignore_rules)

    @cached_property
    def was_refused(self) -> bool:
        """Whether Argo CD's last attempt to sync or diff the object was refused."""
        return self.app is not None and self._is_among(self.app.last_sync.refused)

    @property
    def was_invalid(self) -> bool:
        """Whether the API server or a policy has rejected the object in a sync of this very commit."""
        return self.app is not None and self._is_among(self.app.last_sync.invalid)

    def _is_among(self, refused: frozenset[Refusal]) -> bool:
        meta = self.old.meta
        return any(
            (kind, name) == (self.old.kind, meta.name) and (namespace in ("", meta.namespace) or not meta.namespace)
            for kind, namespace, name in refused
        )

    def list_keys(self, path: Path) -> tuple[str, ...] | None:
        # A key would put a sensitive value into a path.
        if self.settings.sensitive.covers(path) or (keys := self.shape.list_keys(path)) is None:
            return None
        if self.is_built_in:
            return keys
        lists = [items for version in (self.old, self.new) if type(items := version.content.get(path)) is list]
        named = [
            {key: item.get(key) for key in keys} if keys and type(item) is dict else item
            for items in lists
            for item in items
        ]
        return None if holds_credential(path, named) else keys

    def changes_since(self, earlier: Document) -> list[Difference]:
        """Return how the new version differs. A dropped tracking id comes last: it is rarely what a person meant."""
        found = within_limit(diff(earlier.root, self.new.content.root, self.list_keys, is_typed=self.is_built_in))
        return sorted(found, key=lambda each: self.argo.is_tracking_field(each.path)) if len(found) > 1 else found

    def values_under(self, path: Path) -> list[Difference]:
        """Return each value at or under `path` in the new version, as if it had been added."""
        return diff(ABSENT, self.new.content.get(path), self.list_keys, path)

    def without_ignored(self, differences: list[Difference], *, since_old: bool = True) -> list[Difference]:
        """Return those that ignoreDifferences doesn't cover. Without `since_old`, they are additions to nothing."""
        if not (differences and self.ignore_rules):
            return differences
        ignored = Ignored(self.ignore_rules, self.old if since_old else None, self.new)
        return [found for found in differences if not ignored.covers(found.path, self.shape.unit(found.path))]

    def other_owners(self, version: Resource, path: Path) -> list[str]:
        """Return the tools, apart from Argo CD, that own a field in one version of the object."""
        unit = self.shape.unit(path)
        return [entry.tool for entry in version.managers if not entry.is_argo and entry.claims(unit)]

    def contradicts_git(self, change: Change) -> bool:
        """Tell whether Git has another value for the field, or for a list that is only ever applied whole."""
        is_in_list = self.sync.method is Method.CLIENT_SIDE and self.applied.overwrites(change.steps)
        return change.declared or is_in_list or (type(change.new) is list and self.applied.declares(change.steps))

    def is_one_way(self, path: Path) -> bool:
        """Tell whether removing the field could fail or lose data."""
        return self.settings.one_way.covers(path) or patterns.covers(self.custom.one_way if self.custom else (), path)

    def is_sensitive(self, difference: Difference) -> bool:
        sensitive, path = self.settings.sensitive, difference.path
        if not (sensitive and path) or (
            path[0] == names.METADATA and name_of(path[-1]).startswith("argocd.argoproj.io/")
        ):
            return False
        return sensitive.covers(path) or any(
            patterns.reaches(sensitive.patterns, path, value) for value in (difference.old, difference.new)
        )

    def change(self, difference: Difference, **details: Any) -> Change:
        """Turn a difference into a change. It is the only way to do so, so that no sensitive value gets past."""
        path = difference.path
        if difference.new is ABSENT and (depth := len(self.new.content.outermost_missing(path))) < len(path):
            details["removed_depth"] = depth
        change = Change.of(difference, **details)
        if is_too_deep(difference.old) or is_too_deep(difference.new):
            return change.without_values("sensitive" if self.settings.sensitive else "size")
        is_credential = not difference.reordered and holds_credential(path, difference.old, difference.new)
        is_credential |= self.old.is_application and path == _LOCAL_MANIFESTS
        return change.without_values("sensitive") if is_credential or self.is_sensitive(difference) else change

    def blanked(self, manifest: Json) -> Json:
        """Return a manifest with its sensitive values emptied. Apply reads last-applied only for its keys."""
        sensitive = self.settings.sensitive
        if sensitive.is_whole:
            head = {name: manifest[name] for name in ("apiVersion", "kind", "metadata") if name in manifest}
            manifest = patterns.blank((ANY_FIELD,), manifest, MERGE_KEYS) | head
        for pattern in sensitive.patterns:
            manifest = patterns.blank(pattern, manifest, MERGE_KEYS)
        return manifest


def within_limit(differences: list[Difference]) -> list[Difference]:
    """Refuse a write whose fields would keep the replica from all others for seconds."""
    if len(differences) > _MOST_FIELDS:
        raise LimitError(f"has more than {_MOST_FIELDS:,} changed fields")
    return differences


def as_last_applied(manifest: Json) -> str:
    return orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE).decode()


def track(old: Resource, new: Resource, plural: str, policy: Policy, facts: Facts) -> TrackedObject | str:
    """Return the tracked object, or why it is not tracked."""
    record = stored_record(old)
    tracked = claims.claim(facts.argo, old)
    if isinstance(tracked, str):
        # Removing the tracking id is drift like any other, and must not end the watch on the object.
        if not (record and record.app and any(change.shows_in(old.content) for change in record.changes)):
            return tracked
        tracked = Tracked(record.app, old.meta.namespace or record.destination, facts.argo.app(record.app))
    return TrackedObject(old, new, plural, tracked, record, policy, facts)

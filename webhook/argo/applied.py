"""What Argo CD last applied to an object, and so what its next sync will do to a field."""

from functools import cached_property

import orjson

from webhook.argo.sync import Method
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import Path, fields, is_field
from webhook.fields.sets import NO_FIELDS, FieldSet
from webhook.model import names
from webhook.model.ownership import Shape
from webhook.model.record import Record
from webhook.model.resource import Manager, Resource


class Applied:
    """Reads last-applied and Argo CD's entries in managedFields, with any hand-over taken out again."""

    def __init__(self, resource: Resource, record: Record | None, method: Method, shape: Shape) -> None:
        self._resource, self._record, self.method, self._shape = resource, record, method, shape
        self.entry: Manager | None = None
        self.updates: list[Manager] = []
        for entry in resource.managers:
            if entry.is_argo_apply:
                if not (record and "applyEntry" in record.made) or entry.claims(names.TRACKING_PATH):
                    self.entry = entry
            elif entry.is_argo:
                self.updates.append(entry)

    @property
    def knows_owners(self) -> bool:
        """False once managedFields were cleared: then a field without an owner may be anyone's."""
        return self.entry is not None or bool(self.updates)

    @property
    def diff_reads_last_applied(self) -> bool:
        """Whether a hand-over must be in last-applied too. The diff that Argo CD caches of a Secret is client-side."""
        return self.method is not Method.SERVER_SIDE or self._resource.is_secret

    @property
    def api_version(self) -> str:
        if self.method is not Method.SERVER_SIDE and self.manifest:
            return str(self.manifest.root.get("apiVersion", ""))
        return self.entry.api_version if self.entry else self._resource.api_version

    def declares(self, path: Path) -> bool:
        """Tell whether the manifest in Git had the field at the last sync."""
        if self._resource.is_secret and path[:1] == fields("data") and self.declares(fields("stringData") + path[1:]):
            return True
        if self.method is Method.SERVER_SIDE and self.entry:
            return self.fields.reaches(self._shape.unit(path))
        if self.method is not Method.REPLACE and self.manifest:
            return self.manifest.get(path) is not ABSENT
        return any(entry.claims(self._shape.unit(path)) for entry in self.updates)

    def removal_root(self, path: Path) -> Path:
        """Return what a sync removes, with all that is in it, in order to remove a handed-over field."""
        if self.method is Method.REPLACE:
            return path
        if self.method is Method.SERVER_SIDE:
            is_typed = self._resource.is_built_in or path[0] == names.METADATA
            return path if is_typed else path[: self.fields.descend(path)[0] + 1]
        if self.manifest is None:
            return path[:-1] if is_field(path[-1]) else path
        return self.manifest.outermost_missing(path)

    def overwrites(self, path: Path) -> bool:
        """Tell whether a sync overwrites a field that Git doesn't declare, even if it was not handed over."""
        if self.method is not Method.CLIENT_SIDE:
            return self.method is Method.REPLACE
        if self._resource.is_built_in or path[0] == names.METADATA or self.manifest is None:
            return False
        # Client-side apply replaces the lists that Git declares on a custom resource whole.
        return any(type(self.manifest.get(path[:depth])) is list for depth in range(1, len(path) + 1))

    @cached_property
    def fields(self) -> FieldSet:
        """What server-side apply last applied."""
        applied = self.entry.fields if self.entry else NO_FIELDS
        if self._record and self._record.marked and names.MARKER in self._resource.annotations:
            for change in self._record.changes:
                if not change.held and not change.declared:
                    applied = applied.without(self._shape.unit(change.steps))
        return applied

    @property
    def has_hand_over(self) -> bool:
        """Whether last-applied has our additions. A sync rewrites it, so the marker is there as long as they are."""
        return f'"{names.MARKER}"' in self._resource.annotations.get(names.LAST_APPLIED, "")

    @cached_property
    def manifest(self) -> Document | None:
        """What client-side apply last applied."""
        manifest = last_applied(self._resource)
        if manifest is None or manifest.get(names.MARKER_PATH) is ABSENT:
            return manifest
        if self._record and "lastApplied" in self._record.made:
            return None
        manifest.drop(names.MARKER_PATH)
        for change in self._record.changes if self._record else ():
            if change.overwrote:
                manifest.put(change.steps, change.old)
            elif change.inserted_depth:
                manifest.drop(change.steps[: change.inserted_depth])
        return manifest


def last_applied(resource: Resource) -> Document | None:
    """Return the manifest in the last-applied annotation as it stands, or None if there is none."""
    try:
        root = orjson.loads(resource.annotations.get(names.LAST_APPLIED, "null"))
    except orjson.JSONDecodeError:
        return None
    return Document(root) if isinstance(root, dict) else None

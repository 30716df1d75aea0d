"""What Argo CD last applied to an object, with any hand-over taken out again."""

import orjson

from webhook.argo.application import Application
from webhook.fields import sets
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import Path
from webhook.fields.sets import FieldSet
from webhook.model import names
from webhook.model.ownership import Shape
from webhook.model.record import Record
from webhook.model.resource import Manager, Resource

_TRACKING_PATH = (*names.ANNOTATIONS, "f:" + names.TRACKING_ID)


class Applied:
    def __init__(self, resource: Resource, record: Record | None, app: Application | None, shape: Shape) -> None:
        self._resource, self._record, self._shape = resource, record, shape
        self.entry: Manager | None = None
        self.updates: list[Manager] = []
        for entry in resource.managers:
            if entry.is_argo_apply:
                if not (record and "applyEntry" in record.made) or entry.claims(_TRACKING_PATH):
                    self.entry = entry
            elif entry.is_argo:
                self.updates.append(entry)
        self._fields: FieldSet | None = None
        self._parsed: tuple[Document | None, bool] | None = None
        self._text = resource.annotations.get(names.LAST_APPLIED, "")
        options = app.sync_options if app else ()
        if own_options := resource.annotations.get("argocd.argoproj.io/sync-options"):
            options += tuple(option.strip() for option in own_options.split(","))
        self.server_side = "ServerSideApply=true" in options and "ServerSideApply=false" not in options
        self.replaces = "Replace=true" in options
        if app is None:
            self.server_side |= self.entry is not None
            self.replaces |= self.entry is None and self.manifest is None

    @property
    def knows_owners(self) -> bool:
        """False once managedFields were cleared: then a field without an owner may be anyone's."""
        return self.entry is not None or bool(self.updates)

    @property
    def api_version(self) -> str:
        if not self.server_side and self.manifest:
            return str(self.manifest.root.get("apiVersion", ""))
        return self.entry.api_version if self.entry else self._resource.api_version

    def declares(self, path: Path, unit: Path) -> bool:
        """Whether the manifest in Git had the field at the last sync."""
        if self._resource.is_secret and path[0] == "f:data":
            plain = ("f:stringData", *path[1:])
            if self.declares(plain, plain):
                return True
        if self.server_side and self.entry:
            return sets.find(self.fields, unit) is not None
        if not self.replaces and self.manifest:
            return self.manifest.get(path) is not ABSENT
        return any(entry.claims(unit) for entry in self.updates)

    @property
    def fields(self) -> FieldSet:
        if self._fields is None:
            self._fields = self.entry.fields if self.entry else {}
            if self._record and self._record.marked and names.MARKER in self._resource.annotations:
                for change in self._record.changes:
                    if not change.held and not change.declared:
                        self._fields = sets.split(self._fields, self._shape.unit(change.steps))[0]
        return self._fields

    @property
    def is_grafted(self) -> bool:
        """A sync rewrites last-applied, so the marker is in it exactly as long as our other additions are."""
        self._parsed = self._parsed or self._parse()
        return self._parsed[1]

    @property
    def manifest(self) -> Document | None:
        self._parsed = self._parsed or self._parse()
        return self._parsed[0]

    def take_manifest(self) -> Document | None:
        """For the caller to change. Whoever asks next gets a new one."""
        manifest, self._parsed = self.manifest, None
        return manifest

    def _parse(self) -> tuple[Document | None, bool]:
        """The manifest, and whether a hand-over had to be taken out of it."""
        try:
            root = orjson.loads(self._text) if self._text else None
        except orjson.JSONDecodeError:
            return None, False
        if not isinstance(root, dict):
            return None, False
        manifest = Document(root)
        if manifest.get(names.MARKER_PATH) is ABSENT:
            return manifest, False
        if self._record and "lastApplied" in self._record.made:
            return None, True
        manifest.drop(names.MARKER_PATH)
        for change in self._record.changes if self._record else ():
            if change.overwrote:
                manifest.put(change.steps, change.old)
            elif change.graft:
                manifest.drop(change.steps[: change.graft])
        return manifest, True

"""A Kubernetes object, parsed only as far as a decision needs."""

import re
from functools import cached_property
from typing import Any

import msgspec
import orjson
from msgspec import Raw, Struct

from webhook.fields import sets
from webhook.fields.document import Document, Json
from webhook.fields.paths import Path
from webhook.fields.sets import FieldSet
from webhook.model import names

RawObject = dict[str, Raw]

_UNEDITABLE = frozenset({"apiVersion", "kind", "metadata", "status"})
# JSON encoders differ in how they escape the other characters.
_is_written_plainly = re.compile(r"[ -%'-;=?-~]*").fullmatch


class Manager(Struct, rename="camel", omit_defaults=True, dict=True):
    """One entry of managedFields. Its field set is most of an object's bytes, so it is parsed on first use."""

    manager: str = ""
    operation: str = ""
    api_version: str = ""
    time: str | None = None
    fields_type: str = ""
    fields_v1: Raw = Raw(b"{}")
    subresource: str = ""

    @cached_property
    def fields(self) -> FieldSet:
        return _decode_object(self.fields_v1)

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.manager, self.operation, self.subresource

    @property
    def tool(self) -> str:
        return self.manager.removesuffix(names.HELD_SUFFIX)

    @property
    def is_argo(self) -> bool:
        return self.manager in names.ARGO_MANAGERS

    @property
    def is_argo_apply(self) -> bool:
        return self.manager == names.ARGO_MANAGER and self.operation == "Apply" and not self.subresource

    def claims(self, path: Path) -> bool:
        """Whether it owns the field at `path`, or anything under it."""
        return self.may_claim(path) and sets.find(self.fields, path) is not None

    def may_claim(self, path: Path) -> bool:
        """A quick look that spares parsing an entry which can't have the field."""
        if self.subresource == "status" and path[0] != names.METADATA:
            return False
        if "fields" in self.__dict__ or not _is_written_plainly(path[-1]):
            return True
        return orjson.dumps(path[-1]) in bytes(self.fields_v1)


class Metadata(Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: list[str] | None = None
    owner_references: list[Json] | None = None
    managed_fields: list[Manager] | None = None


_decode_metadata = msgspec.json.Decoder(Metadata).decode
_decode_object = msgspec.json.Decoder(Json).decode
_decode_text = msgspec.json.Decoder(str).decode
_decode_raw = msgspec.json.Decoder(RawObject).decode
_decode = msgspec.json.Decoder().decode


class Resource:
    """Raises msgspec.ValidationError for an object whose metadata has the wrong types."""

    def __init__(self, raw: RawObject, api_version: str = "", kind: str = "") -> None:
        """Items of a list carry no type of their own, so the caller gives it."""
        self.raw = raw
        self.api_version = api_version or _decode_text(raw.get("apiVersion", b'""'))
        self.kind = kind or _decode_text(raw.get("kind", b'""'))
        self.group = self.api_version.rpartition("/")[0]
        self.meta = meta = _decode_metadata(raw.get("metadata", b"{}"))
        self.annotations = meta.annotations or {}
        self.labels = meta.labels or {}
        self.managers = meta.managed_fields or []
        self._content: Document | None = None

    @classmethod
    def parse(cls, text: bytes | Raw, api_version: str = "", kind: str = "") -> "Resource":
        return cls(_decode_raw(text), api_version, kind)

    @classmethod
    def from_json(cls, value: Json) -> "Resource":
        return cls.parse(orjson.dumps(value))

    def detached(self) -> "Resource":
        """A copy that doesn't keep alive the page that it came on."""
        return Resource({name: raw.copy() for name, raw in self.raw.items()}, self.api_version, self.kind)

    def share_with(self, earlier: "Resource") -> None:
        """Reuse the entries that an earlier version has too, so that each is parsed at most once."""
        known = {entry.manager: entry for entry in earlier.managers}
        for index, entry in enumerate(self.managers):
            if (twin := known.get(entry.manager)) is not None and twin == entry:
                self.managers[index] = twin

    @property
    def content(self) -> Document:
        """What an editor can change: no status, no bookkeeping of the API server's, and none of ours."""
        return self._content or self.read_content()

    def read_content(self, earlier: "Resource | None" = None) -> Document:
        body: Json = {"metadata": self._editable_metadata()}
        for name, raw in self.raw.items():
            if name not in _UNEDITABLE:
                unchanged = earlier is not None and earlier.raw.get(name) == raw
                body[name] = earlier.content.root[name] if earlier and unchanged else _decode(raw)
        self._content = Document(body)
        return self._content

    def whole(self) -> Json:
        """A fresh copy, without managedFields."""
        value: Json = {name: _decode(raw) for name, raw in self.raw.items()}
        value.setdefault("metadata", {}).pop("managedFields", None)
        return value | {"apiVersion": self.api_version, "kind": self.kind}

    @property
    def size(self) -> int:
        return sum(map(len, self.raw.values()))

    @property
    def is_secret(self) -> bool:
        return self.kind == "Secret" and not self.group

    @property
    def is_namespace(self) -> bool:
        return self.kind == "Namespace" and not self.group

    def _editable_metadata(self) -> Json:
        annotations, labels = self.annotations.copy(), self.labels.copy()
        for name in names.WRITTEN_ANNOTATIONS:
            annotations.pop(name, None)
        labels.pop(names.DRIFTED_LABEL, None)
        metadata: dict[str, Any] = {"annotations": annotations, "labels": labels}
        if self.meta.finalizers:
            metadata["finalizers"] = self.meta.finalizers
        if self.meta.owner_references:
            metadata["ownerReferences"] = self.meta.owner_references
        return metadata

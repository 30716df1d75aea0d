"""A Kubernetes object, parsed only as far as a decision needs."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec
import orjson
from msgspec import Raw, Struct

from webhook.fields.document import Document, Json
from webhook.fields.paths import Path
from webhook.fields.sets import FieldSet
from webhook.model import kinds, names

RawObject = dict[str, Raw]
# What tells one entry of managedFields from another: its manager, operation and subresource.
Identity = tuple[str, str, str]

ARGO_APPLY: Identity = (names.ARGO_MANAGER, "Apply", "")
ANNOTATION_LIMIT = 256 * 1024  # the API server's, for keys and values together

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
        return FieldSet(_decode_object(self.fields_v1))

    @property
    def identity(self) -> Identity:
        return self.manager, self.operation, self.subresource

    @property
    def tool(self) -> str:
        return self.manager.removesuffix(names.HELD_SUFFIX)

    @property
    def is_argo(self) -> bool:
        return self.manager in names.ARGO_MANAGERS

    @property
    def is_argo_apply(self) -> bool:
        return (self.manager, self.operation, self.subresource) == ARGO_APPLY

    def claims(self, path: Path) -> bool:
        """Tell whether it owns the field at `path`, or anything under it."""
        return self._may_claim(path) and self.fields.reaches(path)

    def _may_claim(self, path: Path) -> bool:
        """Search the bytes for the field's name, which spares parsing an entry that can't have it."""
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
    """One version of an object. Making it raises msgspec.ValidationError if its metadata has the wrong types."""

    def __init__(
        self, raw: RawObject, api_version: str = "", kind: str = "", earlier: "Resource | None" = None
    ) -> None:
        """Items of a list carry no type, so the caller gives it. What `earlier` has too is parsed once for both."""
        self.raw, self._earlier = raw, earlier
        self.api_version = api_version or _decode_text(raw.get("apiVersion", b'""'))
        self.kind = kind or _decode_text(raw.get("kind", b'""'))
        self.group = self.api_version.rpartition("/")[0]
        self.meta = meta = _decode_metadata(raw.get("metadata", b"{}"))
        self.annotations = meta.annotations or {}
        self.labels = meta.labels or {}
        self.managers = meta.managed_fields or []
        if earlier:
            known = {entry.manager: entry for entry in earlier.managers}
            self.managers = [twin if (twin := known.get(entry.manager)) == entry else entry for entry in self.managers]

    @classmethod
    def parse(cls, text: bytes | Raw, api_version: str = "", kind: str = "") -> "Resource":
        return cls(_decode_raw(text), api_version, kind)

    @classmethod
    def from_json(cls, value: Json) -> "Resource":
        return cls.parse(orjson.dumps(value))

    def detached(self) -> "Resource":
        """Return a copy that doesn't keep alive the page that it came on."""
        return Resource({name: raw.copy() for name, raw in self.raw.items()}, self.api_version, self.kind)

    @cached_property
    def content(self) -> Document:
        """What an editor can change: no status, no bookkeeping of the API server's, and none of ours."""
        body: Json = {"metadata": self._editable_metadata()}
        earlier = self._earlier
        for name, raw in self.raw.items():
            if name not in _UNEDITABLE:
                body[name] = earlier.content.root[name] if earlier and earlier.raw.get(name) == raw else _decode(raw)
        return Document(body)

    def whole(self) -> Json:
        """Return a fresh copy, without managedFields."""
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

    @property
    def is_application(self) -> bool:
        return self.kind == "Application" and self.group == "argoproj.io"

    @property
    def is_argo_kind(self) -> bool:
        """Whether it configures Argo CD itself."""
        return kinds.is_argo_kind(self.group, self.kind)

    @property
    def is_definition(self) -> bool:
        return self.kind == "CustomResourceDefinition" and self.group == "apiextensions.k8s.io"

    @property
    def is_built_in(self) -> bool:
        return kinds.is_built_in(self.group)

    @property
    def is_immutable(self) -> bool:
        return self.content.root.get("immutable") is True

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


def annotation_bytes(annotations: Mapping[str, str | None]) -> int:
    """Return the size of annotations as the API server counts it."""
    return len("".join([name + value for name, value in annotations.items() if value is not None]).encode())

"""What a CustomResourceDefinition says about removing a field: its transition rules and its defaults."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from webhook.fields.document import ABSENT
from webhook.fields.paths import ANY_FIELD, ANY_ITEM, Path

_OLD_FIELD = re.compile(r"\boldSelf\b(?:\s*\.\??\s*([A-Za-z_]\w*+)(?!\s*\())?")
_CEL_ESCAPES = {"__dash__": "-", "__dot__": ".", "__slash__": "/", "__underscores__": "__"}
_CEL_ESCAPE = re.compile("|".join(_CEL_ESCAPES) + r"|^__([a-z]+)__$")


class _Rule(Struct):
    rule: str = ""


class _Schema(Struct):
    properties: "dict[str, _Schema] | None" = None
    items: "_Schema | None" = None
    additionalProperties: "_Schema | bool | None" = None
    default: Any = ABSENT
    rules: list[_Rule] | None = field(default=None, name="x-kubernetes-validations")


class _Validation(Struct):
    openAPIV3Schema: _Schema | None = None


class _Scale(Struct):
    specReplicasPath: str = ".spec.replicas"


class _Subresources(Struct):
    scale: _Scale | None = None


class _Version(Struct):
    schema: _Validation | None = None
    subresources: _Subresources | None = None


class _Names(Struct):
    kind: str


class _Spec(Struct):
    names: _Names
    versions: list[_Version]


class _Metadata(Struct):
    uid: str = ""


class _Definition(Struct):
    spec: _Spec
    metadata: _Metadata = field(default_factory=_Metadata)


class CustomKind(Struct, frozen=True):
    kind: str
    # Patterns of the fields whose next value a rule compares with their last.
    one_way: tuple[Path, ...] = ()
    defaults: tuple[tuple[Path, Any], ...] = ()
    # Empty for a kind that can't be scaled.
    replicas: Path = ()
    uid: str = ""


def parse_definition(raw: bytes | msgspec.Raw) -> CustomKind:
    definition = msgspec.json.decode(raw, type=_Definition)
    spec = definition.spec
    one_way: set[Path] = set()
    defaults: dict[Path, Any] = {}
    replicas = ""
    for version in spec.versions:
        if version.schema and version.schema.openAPIV3Schema:
            _collect(version.schema.openAPIV3Schema, (), one_way, defaults)
        if version.subresources and version.subresources.scale:
            replicas = version.subresources.scale.specReplicasPath
    return CustomKind(
        spec.names.kind,
        tuple(sorted(one_way)),
        tuple(defaults.items()),
        tuple("f:" + name for name in replicas.split(".")[1:]),
        definition.metadata.uid,
    )


def _collect(schema: _Schema, path: Path, one_way: set[Path], defaults: dict[Path, Any]) -> None:
    if schema.default is not ABSENT:
        defaults[path] = schema.default
    for rule in schema.rules or ():
        for name in _OLD_FIELD.findall(rule.rule):
            one_way.add((*path, "f:" + _unescape(name)) if name else path)
    children = {"f:" + name: child for name, child in (schema.properties or {}).items()}
    if schema.items:
        children[ANY_ITEM] = schema.items
    if isinstance(schema.additionalProperties, _Schema):
        children[ANY_FIELD] = schema.additionalProperties
    for step, child in children.items():
        if path or step != "f:status":
            _collect(child, (*path, step), one_way, defaults)


def _unescape(name: str) -> str:
    return _CEL_ESCAPE.sub(lambda match: _CEL_ESCAPES.get(match[0]) or match[1], name)

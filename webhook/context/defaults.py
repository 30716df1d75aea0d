"""Whether a value is one that the API server fills in. Whoever creates an object with a plain write owns those."""

from functools import cache
from importlib import resources
from typing import Any

import yaml

from webhook.context.tracked import TrackedObject
from webhook.fields import paths, patterns
from webhook.fields.document import Document, is_empty, same
from webhook.fields.paths import Path, fields
from webhook.model import names

_TABLE = yaml.load(resources.files("webhook.model").joinpath("defaults.yaml").read_bytes(), yaml.CSafeLoader)


def is_default(obj: TrackedObject, path: Path, value: Any) -> bool:
    if value is None or is_empty(value):
        return True
    if obj.custom:
        return any(
            patterns.covers((pattern,), path) and same(Document(default).get(path[len(pattern) :]), value)
            for pattern, default in obj.custom.defaults
        )
    if not obj.is_built_in:
        return False
    kind, content = obj.new.kind, obj.new.content
    if kind == "Service" and path[-1:] == fields("targetPort"):
        return same(value, content.get(path[:-1] + fields("port")))
    if kind in ("ReplicationController", "Job") and path[:2] == names.LABELS:
        return same(value, content.get(fields("spec", "template") + path))
    return any(
        len(pattern) == len(path)
        and patterns.covers((pattern,), path)
        and (not values or any(same(value, default) for default in values))
        for pattern, values in _defaults_of(kind)
    )


@cache
def _defaults_of(kind: str) -> list[tuple[Path, list[Any]]]:
    defaults = _TABLE["kinds"].get(kind, {})
    if pod := _TABLE["podAt"].get(kind):
        defaults = defaults | {f"{pod}.{path}": values for path, values in _TABLE["pod"].items()}
    return [(paths.parse(path, wildcards=True), values) for path, values in defaults.items()]

"""Paths with wildcards: `*` is any field, `[*]` any list item. A pattern covers all that lies under it."""

from collections.abc import Sequence
from typing import Any

from webhook.fields.paths import ANY_FIELD, ANY_ITEM, Path, key_of

# Strategic merge finds a list's items by these, so a blanked manifest still needs them.
_MERGE_KEYS = frozenset({"name", "containerPort", "port", "mountPath", "devicePath", "ip", "topologyKey", "uid"})


def covers(patterns: Sequence[Path], path: Path) -> bool:
    return any(len(pattern) <= len(path) and all(map(_step_matches, pattern, path)) for pattern in patterns)


def reaches(patterns: Sequence[Path], path: Path, value: Any) -> bool:
    """Whether a pattern covers `path`, or some part of the value that stands there."""
    return any(all(map(_step_matches, pattern, path)) and _exists(pattern[len(path) :], value) for pattern in patterns)


def blank(pattern: Path, value: Any) -> Any:
    """A copy of `value` in which what the pattern covers keeps its shape and loses its content."""
    if not pattern:
        return _blank_all(value)
    copy = value.copy() if isinstance(value, dict | list) else value
    for slot in _slots(pattern[0], value):
        copy[slot] = blank(pattern[1:], value[slot])
    return copy


def _step_matches(wanted: str, step: str) -> bool:
    if wanted == step:
        return True
    if step[0] == "f":
        return wanted == ANY_FIELD
    return wanted == ANY_ITEM or (wanted[0] == step[0] == "k" and _has_key(key_of(step), wanted))


def _has_key(item: Any, step: str) -> bool:
    if step[0] == "v":
        return bool(item == key_of(step))
    return isinstance(item, dict) and all(item.get(name) == value for name, value in key_of(step).items())


def _slots(step: str, value: Any) -> list[Any]:
    if isinstance(value, dict) and step[0] == "f":
        return list(value) if step == ANY_FIELD else [step[2:]] if step[2:] in value else []
    if isinstance(value, list) and step[0] != "f":
        return [index for index, item in enumerate(value) if step == ANY_ITEM or _has_key(item, step)]
    return []


def _exists(pattern: Path, value: Any) -> bool:
    return not pattern or any(_exists(pattern[1:], value[slot]) for slot in _slots(pattern[0], value))


def _blank_all(value: Any, keep: frozenset[str] = frozenset()) -> Any:
    if isinstance(value, dict):
        return {name: child if name in keep else _blank_all(child) for name, child in value.items()}
    if isinstance(value, list):
        return [_blank_all(item, _MERGE_KEYS) for item in value]
    return None if value is None else type(value)()

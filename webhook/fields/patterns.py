"""Paths with wildcards: `*` is any field, `[*]` any list item. A pattern covers all that lies under it."""

from collections.abc import Collection, Sequence
from typing import Any

from webhook.fields.paths import ANY_FIELD, ANY_ITEM, Path, is_field, is_keyed, key_of, name_of


def covers(patterns: Sequence[Path], path: Path) -> bool:
    return any(len(pattern) <= len(path) and all(map(_step_matches, pattern, path)) for pattern in patterns)


def reaches(patterns: Sequence[Path], path: Path, value: Any) -> bool:
    """Tell whether a pattern covers `path`, or some part of the value that stands there."""
    return any(all(map(_step_matches, pattern, path)) and _exists(pattern[len(path) :], value) for pattern in patterns)


def blank(pattern: Path, value: Any, item_keys: Collection[str]) -> Any:
    """Return a copy of `value` in which what the pattern covers keeps only its shape and its lists' `item_keys`."""
    if not pattern:
        return _blank_all(value, item_keys)
    copy = value.copy() if isinstance(value, dict | list) else value
    for slot in _slots(pattern[0], value):
        copy[slot] = blank(pattern[1:], value[slot], item_keys)
    return copy


def _step_matches(wanted: str, step: str) -> bool:
    if wanted == step:
        return True
    if is_field(step):
        return wanted == ANY_FIELD
    return wanted == ANY_ITEM or (is_keyed(wanted) and is_keyed(step) and _has_key(key_of(step), wanted))


def _has_key(item: Any, step: str) -> bool:
    if not is_keyed(step):
        return bool(item == key_of(step))
    return isinstance(item, dict) and all(item.get(name) == value for name, value in key_of(step).items())


def _slots(step: str, value: Any) -> list[Any]:
    if isinstance(value, dict) and is_field(step):
        return list(value) if step == ANY_FIELD else [name_of(step)] if name_of(step) in value else []
    if isinstance(value, list) and not is_field(step):
        return [index for index, item in enumerate(value) if step == ANY_ITEM or _has_key(item, step)]
    return []


def _exists(pattern: Path, value: Any) -> bool:
    return not pattern or any(_exists(pattern[1:], value[slot]) for slot in _slots(pattern[0], value))


def _blank_all(value: Any, item_keys: Collection[str], keep: Collection[str] = ()) -> Any:
    if isinstance(value, dict):
        return {name: child if name in keep else _blank_all(child, item_keys) for name, child in value.items()}
    if isinstance(value, list):
        return [_blank_all(item, item_keys, item_keys) for item in value]
    return None if value is None else type(value)()

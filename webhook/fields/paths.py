"""Paths to fields, and their spelling for people.

A step is written as managedFields writes it, so that a path indexes a field set directly:
`f:name` is a field, `k:{"name":"app"}` a list item by key, and `v:"x"` a member of a set.
"""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import orjson

Path = tuple[str, ...]

# Only patterns hold these two steps.
ANY_FIELD = "f:*"
ANY_ITEM = "k:*"

# The API server's JSON encoder escapes these inside a step, and steps are compared as text.
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[A-Za-z0-9_-]+"
_is_plain_name = re.compile(_NAME).fullmatch
_is_plain_value = re.compile(r"(?!(?:true|false|null)\Z)[A-Za-z_/][A-Za-z0-9_./:@-]*").fullmatch
_PAIR = re.compile(rf'({_NAME}|{_QUOTED})=({_QUOTED}|[^,\]"]+)')
_STEP = re.compile(
    rf"(?:^|(?<!^)\.)(?P<name>{_NAME}|\*)"
    rf"|\[(?P<quoted>{_QUOTED})\]"
    rf"|\[(?P<any>\*)\]"
    rf'|\[=(?P<member>{_QUOTED}|[^\]"]+)\]'
    rf"|\[(?P<key>{_PAIR.pattern}(?:,{_PAIR.pattern})*)\]"
)


class PathError(ValueError):
    """Text that is not a path."""


def fields(*names: str) -> Path:
    return tuple("f:" + name for name in names)


def is_field(step: str) -> bool:
    """Tell a map's field from a list's item."""
    return step[0] == "f"


def is_keyed(step: str) -> bool:
    """Tell a list item that is named by its keys from a field, and from a member of a set."""
    return step[0] == "k"


def name_of(step: str) -> str:
    """Return the name in a field's step, or nothing for a list item."""
    return step[2:] if is_field(step) else ""


def key_step(key: dict[str, Any]) -> str:
    return "k:" + _as_go_writes(key)


def member_step(value: Any) -> str:
    return "v:" + _as_go_writes(value)


def item_step(item: Any, key_names: tuple[str, ...]) -> str:
    """Return the step that names a list item. A set has no key names."""
    if key_names and isinstance(item, dict):
        return key_step({name: item[name] for name in key_names if name in item})
    return member_step(item)


def key_of(step: str) -> Any:
    """Return the key fields of a `k:` step, or the value of a `v:` step."""
    return orjson.loads(step[2:])


def key_names_of(step: str) -> tuple[str, ...]:
    return tuple(key_of(step)) if is_keyed(step) else ()


def is_step(text: str) -> bool:
    if not text.startswith(("k:", "v:")):
        return text.startswith(("f:", "i:"))
    try:
        return isinstance(key_of(text), dict) or text[0] == "v"
    except orjson.JSONDecodeError:
        return False


def is_within(path: Path, ancestor: Path) -> bool:
    return path[: len(ancestor)] == ancestor


class Region:
    """A collection of paths that tells, in time independent of its size, whether another path touches one."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = set(paths)
        self._ancestors = {path[:depth] for path in self._paths for depth in range(len(path))}

    def covers(self, path: Path) -> bool:
        return any(path[:depth] in self._paths for depth in range(len(path) + 1))

    def touches(self, path: Path) -> bool:
        return path in self._ancestors or self.covers(path)


def spell(path: Path) -> str:
    """Write a path as `spec.containers[name=app].env`, which `parse` reads back."""
    parts = []
    for step in path:
        if is_field(step):
            name = name_of(step)
            parts.append("." + name if _is_plain_name(name) else f"[{_json(name)}]")
        elif is_keyed(step):
            pairs = [
                f"{name if _is_plain_name(name) else _json(name)}={_spell_value(value)}"
                for name, value in key_of(step).items()
            ]
            parts.append(f"[{','.join(pairs)}]")
        else:
            parts.append(f"[={_spell_value(key_of(step))}]")
    return "".join(parts).removeprefix(".")


def without_member(path: Path) -> str:
    """Spell a path up to the first member of a set."""
    return spell(tuple(takewhile(lambda step: is_field(step) or is_keyed(step), path)))


def parse(text: str, *, wildcards: bool = False) -> Path:
    steps: list[str] = []
    position = 0
    while position < len(text) or not steps:
        match = _STEP.match(text, position)
        if not match or (not wildcards and "*" in (match["name"], match["any"])):
            raise PathError(
                f"{text!r} is not a path (at character {position + 1}); "
                'write it like spec.containers[name=app].image or metadata.labels["example.com/team"]'
            )
        try:
            steps.append(_parse_step(match))
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            raise PathError(f"{text!r} is not a path: bad text at character {position + 1}") from None
        position = match.end()
    return tuple(steps)


def pointer(location: Iterable[str | int]) -> str:
    """Return a JSON pointer to the keys and indexes in `location`."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in location)


def _parse_step(match: re.Match[str]) -> str:
    if match["name"]:
        return "f:" + match["name"]
    if match["quoted"]:
        return "f:" + str(orjson.loads(match["quoted"]))
    if match["any"]:
        return ANY_ITEM
    if match["member"]:
        return member_step(_parse_value(match["member"]))
    pairs = _PAIR.findall(match["key"])
    return key_step({orjson.loads(name) if name[0] == '"' else name: _parse_value(value) for name, value in pairs})


def _parse_value(text: str) -> Any:
    if _is_plain_value(text):
        return text
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if text[0] == '"':
            raise
        return text


def _spell_value(value: Any) -> str:
    return value if isinstance(value, str) and _is_plain_value(value) else _json(value)


def _json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def _as_go_writes(value: Any) -> str:
    return _ESCAPED_BY_GO.sub(_escape, _json(value))


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"

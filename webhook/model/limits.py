"""The limits on the shape of input, past which a few bytes could cost unbounded time or memory."""

import re
from collections.abc import Callable, Iterable
from typing import Any, AnyStr, TypeVar

import yaml
from msgspec import Raw

from webhook.model.errors import InputError

T = TypeVar("T")

# The API server takes 10,000 levels, and Python's parsers and printers give up at a few hundred.
DEEPEST = 100
TOO_DEEP = f"is nested more than {DEEPEST} levels deep"
# What a YAML file's aliases may add: this many times its size, and this many characters besides.
_ALIAS_FACTOR, _ALIAS_ALLOWANCE = 4, 1_000_000
# Leaves room for a list and an object around a value, so that what is cut still counts as too deep.
_CUT_AT = DEEPEST + 50
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


class LimitError(InputError):
    """An object is past a limit. The message completes the words `the object`."""


def is_too_deep(value: Any) -> bool:
    if type(value) not in (dict, list):
        return False
    level = [value]
    for _ in range(DEEPEST):
        inner = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
        if not (level := [child for children in inner for child in children]):
            return False
    return True


def parse_deep(parse: Callable[[bytes], T], text: bytes | Raw) -> T:
    """Parse JSON, in which one object that is far too deep must not hide the others."""
    try:
        return parse(text)
    except RecursionError:
        return parse(cut_short(bytes(text)))


def cause_of(error: Exception, text: bytes) -> str:
    """Return the limit that an object's JSON is past, if that is why it could not be handled."""
    if isinstance(error, LimitError):
        return str(error)
    return TOO_DEEP if isinstance(error, RecursionError) or cut_short(text) != text else ""


def cut_short(text: bytes) -> bytes:
    """Return JSON with null for whatever lies far too deep, so that the rest of it can be parsed."""
    kept, start, depth = [], 0, 0
    for token in _JSON_TOKEN.finditer(text):
        if token[1] and (depth := depth + 1) == _CUT_AT:
            kept += [text[start : token.start()], b"null"]
            start = len(text)
        elif token[2] and (depth := depth - 1) == _CUT_AT - 1:
            start = token.end()
    return b"".join([*kept, text[start:]])


def checked_yaml(text: AnyStr) -> AnyStr:
    """Return the text, unless loading it would overflow the stack or its aliases would fill the memory."""
    try:
        _measure(yaml.parse(text, yaml.CSafeLoader), _ALIAS_FACTOR * len(text) + _ALIAS_ALLOWANCE)
    except (yaml.MarkedYAMLError, yaml.reader.ReaderError) as error:
        # Newer releases of libyaml have a limit of their own. The loader that comes next words any other error.
        if "maximum nesting" in str(error):
            raise yaml.YAMLError(f"it {TOO_DEEP}") from None
    return text


def _measure(events: Iterable[yaml.Event], most: int) -> None:
    """Add up the characters that a document has once its aliases are written out."""
    # For each open collection, the size as it began and its anchor.
    opened: list[tuple[int, str | None]] = []
    sizes: dict[str | None, int] = {}
    size = 0
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((size, event.anchor))
            # Until it is closed, an alias of it would have no end.
            sizes[event.anchor] = most
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            before, anchor = opened.pop()
            sizes[anchor] = size - before
        if size > most:
            raise yaml.YAMLError(f"its aliases expand to more than {_ALIAS_FACTOR} times its size")
        if len(opened) > _CUT_AT:
            raise yaml.YAMLError(f"it {TOO_DEEP}")

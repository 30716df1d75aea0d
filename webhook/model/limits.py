"""The limits on the shape of input, past which a few bytes could cost unbounded time or memory."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Raw

from webhook.model.errors import InputError

T = TypeVar("T")

# The API server takes 10,000 levels, and Python's parsers and printers give up at a few hundred.
DEEPEST = 100
TOO_DEEP = f"is nested more than {DEEPEST} levels deep"
# Leaves room for a list and an object around a value, so that what is cut still counts as too deep.
CUT_AT = DEEPEST + 50
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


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
        if token[1] and (depth := depth + 1) == CUT_AT:
            kept += [text[start : token.start()], b"null"]
            start = len(text)
        elif token[2] and (depth := depth - 1) == CUT_AT - 1:
            start = token.end()
    return b"".join([*kept, text[start:]])

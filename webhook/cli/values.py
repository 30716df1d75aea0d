"""A change's values as people read them."""

import difflib
from collections.abc import Iterator
from typing import Any

from webhook.cli import terminal
from webhook.fields.document import ABSENT
from webhook.model.record import Change, Keep, encode
from webhook.model.text import clip, shared_start

_LONGEST_VALUE = 2000
_OMITTED = {
    "sensitive": "(sensitive)",
    "size": "(too large to keep)",
    "removed": "(in the history alone)",
    "denied": "(not kept)",
    "hidden": "(only for auditors)",
}
_CONTEXT, _MOST_SHOWN = 2, 200
# difflib can take the square of the number of lines.
_MOST_COMPARED = 2000
_COLOURS = {"+": "green", "-": "red"}

Side = tuple[str, str]


def value_text(change: Change, value: Any, width: int = _LONGEST_VALUE) -> str:
    if change.omitted:
        return _OMITTED[change.omitted]
    return "" if value is ABSENT else clip(encode(value).decode(), width)


def keep_text(keep: Keep) -> str:
    return f"kept by {keep.user} since {keep.time}" + (keep.until and f" until {keep.until}") + f": {keep.reason}"


def sides(change: Change) -> list[Side]:
    """Return the lines of a change's diff, each with its sign. Text of several lines is compared line by line."""
    texts = [value for value in (change.old, change.new) if value is not ABSENT]
    if all(isinstance(text, str) for text in texts) and any("\n" in text.rstrip("\n") for text in texts):
        lines = list(_line_diff(*([] if text is ABSENT else text.split("\n") for text in (change.old, change.new))))
        more = [(" ", f"... and {len(lines) - _MOST_SHOWN} more lines")] if len(lines) > _MOST_SHOWN else []
        return [(sign, clip(text, _LONGEST_VALUE)) for sign, text in lines[:_MOST_SHOWN]] + more
    old, new = ("-", value_text(change, change.old)), ("+", value_text(change, change.new))
    return {"add": [new], "remove": [old]}.get(change.op, [old, new])


def print_sides(change: Change) -> None:
    for sign, text in sides(change):
        terminal.line(f"  {sign} {text}", _COLOURS.get(sign))


def _line_diff(old: list[str], new: list[str]) -> Iterator[Side]:
    start = max(shared_start(old, new) - _CONTEXT, 0)
    old, new = old[start:], new[start:]
    end = max(shared_start(old[::-1], new[::-1]) - _CONTEXT, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if old and new and max(len(old), len(new)) > _MOST_COMPARED:
        yield "@", f"lines {start + 1} to {start + len(old)} have changes, and are too many to compare"
        return
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        if old and new:
            yield "@", f"line {start + group[0][1] + 1}"
        for tag, old_from, old_to, new_from, new_to in group:
            yield from ((" " if tag == "equal" else "-", line) for line in old[old_from:old_to])
            yield from (("+", line) for line in new[new_from:new_to] if tag != "equal")

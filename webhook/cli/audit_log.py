"""History from an API server's audit log, where the webhook's audit annotation marks each manual change."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
import orjson

from webhook.model.entry import Entry, Target
from webhook.model.errors import InputError

_ANNOTATION = ".driftstamp.dev/change"
# An event may hold a request and its response, of 3 MiB each before escaping.
_LONGEST_LINE = 16 * 1024 * 1024
_MOST_BROKEN_LINES = 100
_GZIP = b"\x1f\x8b"


def read_audit_log(file: Path, complain: Callable[[str], None]) -> Iterator[tuple[str, Entry]]:
    """Yield each entry with its audit id."""
    has_events = has_text = False
    broken = 0
    with click.open_file(str(file), "rb") as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw  # type: ignore[attr-defined]
        try:
            for number, line in enumerate(iter(partial(stream.readline, _LONGEST_LINE + 1), b""), 1):
                if len(line) > _LONGEST_LINE:
                    raise InputError(f"{file}, line {number} is longer than 16 MiB, which no audit event is")
                if not has_events:
                    has_events, has_text = b'"auditID"' in line, has_text or not line.isspace()
                if b"driftstamp.dev/change" in line:
                    try:
                        yield from _entries(orjson.loads(line.decode("utf-8-sig")))
                    except (ValueError, KeyError, TypeError, AttributeError):
                        complain(f"{file}, line {number}: not an audit event in JSON")
                        if (broken := broken + 1) >= _MOST_BROKEN_LINES:
                            raise InputError(f"{file} has {broken} broken events by line {number}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            complain(f"{file} is cut short or damaged: {error}")
    if has_text and not has_events:
        raise InputError(f"{file} is not an audit log: expected UTF-8 with one JSON event on each line")


def _entries(event: dict[str, Any]) -> Iterator[tuple[str, Entry]]:
    notes = {value for key, value in event.get("annotations", {}).items() if key.endswith(_ANNOTATION)}
    for note in notes if event["stage"] == "ResponseComplete" else ():
        facts = orjson.loads(note)
        # The log has the API server's last word on whether the write went through.
        if (event["responseStatus"]["code"] < 300) != (facts["action"] == "Denial"):
            time = event["requestReceivedTimestamp"][:19] + "Z"
            target = msgspec.to_builtins(msgspec.convert(facts, Target))
            yield (
                event["auditID"],
                msgspec.convert(facts | {"time": time, "target": target, "outcome": "Confirmed"}, Entry),
            )

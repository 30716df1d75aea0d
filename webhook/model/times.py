"""Timestamps and durations as Kubernetes writes them."""

import re
import time
from datetime import datetime

from webhook.model.errors import InputError

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(?:[0-9]{1,9}(?:\.[0-9]{1,9})?[dhms]){1,4}")


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def seconds_at(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def microsecond(stamp: str, seconds: float) -> int:
    """Return how far into a timestamp's second a moment is. A later moment counts as the end of that second."""
    return min(max(int((seconds - seconds_at(stamp)) * 1e6), 0), 999_999)


def duration(text: str) -> float:
    if not _DURATION.fullmatch(text):
        raise InputError(f"{text!r} is not a duration; write it like 90s, 30m, 1h30m or 7d")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([0-9.]+)(.)", text))


def age(seconds: float) -> str:
    for unit, size in _SECONDS.items():
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"

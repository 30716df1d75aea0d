"""The jq expressions of ignoreDifferences: which are run, and running them within a bound."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import jq
import msgspec

from webhook.argo import jq_worker
from webhook.fields.document import Json

# A builtin that loops, stops the process or reads its surroundings is never run. An expression may use these alone.
_SAFE_WORD = re.compile(
    "select|test|startswith|endswith|contains|inside|has|in|not|and|or|if|then|elif|else|end|true|false|null|empty|"
    "any|all|map|length|type|keys|index|first|last|objects|arrays|strings|numbers|booleans|nulls|values|scalars|"
    "iterables|ascii_downcase|ascii_upcase|ltrimstr|rtrimstr|split|tostring|tonumber|to_entries|IN|try|catch"
)
_STRING = re.compile(r'"(?:[^"\\]|\\[^(])*"')
_WORD = re.compile(r"(?<![.\w])[A-Za-z_]\w*")
_LONGEST_EXPRESSION, _MOST_EXPRESSIONS = 2000, 64
# The processor time for all of one object's expressions.
_SECONDS, _SECONDS_PER_BYTE = 0.05, 3e-7
# Expressions that ran out of time are not tried again for this long.
_REST_SECONDS = 60

Expressions = tuple[str, ...]


@lru_cache(maxsize=4096)  # compiling takes milliseconds
def is_allowed(expression: str) -> bool:
    code = _STRING.sub(" ", expression[: _LONGEST_EXPRESSION + 1])
    if len(expression) > _LONGEST_EXPRESSION or set('"*$@#') & set(code) or code.count("..") > 1:
        return False
    if not all(map(_SAFE_WORD.fullmatch, _WORD.findall(code))):
        return False
    try:
        jq.compile(f"del({expression})")
    except ValueError:
        return False
    return True


class _Runner:
    def __init__(self) -> None:
        self._worker: subprocess.Popen[bytes] | None = None
        self._resting_until: dict[Expressions, float] = {}

    def can_run(self, expressions: Expressions) -> bool:
        """Tell whether all of an object's expressions are run. One that is not may cover any field."""
        return not self._is_too_much(expressions) and all(map(is_allowed, expressions))

    def without_selected(self, value: Json, expressions: Expressions) -> Json:
        """Return an object without what the expressions select, as far as they are run. It changes `value`."""
        allowed = [] if self._is_too_much(expressions) else list(filter(is_allowed, expressions))
        if not allowed:
            return value
        text = msgspec.json.encode(value)
        if answer := self._ask(msgspec.json.encode([_SECONDS + _SECONDS_PER_BYTE * len(text), allowed]), text):
            # jq would round large numbers, so only its paths are used.
            for paths in msgspec.json.decode(answer):
                _delete(value, paths)
            return value
        now = time.monotonic()
        self._resting_until = {key: until for key, until in self._resting_until.items() if until > now}
        self._resting_until[expressions] = now + _REST_SECONDS
        return value

    def _is_too_much(self, expressions: Expressions) -> bool:
        return len(expressions) > _MOST_EXPRESSIONS or self._resting_until.get(expressions, 0) > time.monotonic()

    def _ask(self, *lines: bytes) -> bytes:
        """Return the worker's answer, or nothing if the question has ended it."""
        if self._worker is None or self._worker.poll() is not None:
            # With -P, the modules beside the script don't hide Python's own.
            self._worker = subprocess.Popen(
                [sys.executable, "-P", jq_worker.__file__],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            )  # fmt: skip
        assert self._worker.stdin and self._worker.stdout
        with suppress(BrokenPipeError):
            self._worker.stdin.write(b"\n".join([*lines, b""]))
            self._worker.stdin.flush()
            if (answer := self._worker.stdout.readline()).endswith(b"\n"):
                return answer
        self._worker.communicate()
        return b""


def _delete(value: Json, paths: list[list[Any]]) -> None:
    """Delete what jq's paths lead to, all at once, so that no index moves before its turn."""
    doomed: dict[int, tuple[Any, set[Any]]] = {}
    for path in paths:
        with suppress(LookupError, TypeError):
            holder, keys = _locate(value, path)
            doomed.setdefault(id(holder), (holder, set()))[1].update(keys)
    for holder, keys_in_it in doomed.values():
        for key in sorted(keys_in_it, reverse=True):
            del holder[key]


def _locate(value: Json, path: list[Any]) -> tuple[Any, Sequence[Any]]:
    """Return the map or list that a path ends in, and its keys or indexes there. A step may be a slice."""
    holder: Any = value
    keys: Sequence[Any] = list(value)
    is_chosen = False
    for step in path:
        if is_chosen:
            holder = holder[keys[0]]
            keys = range(len(holder)) if isinstance(holder, list) else ()
        is_chosen = not isinstance(step, dict)
        if not is_chosen:
            keys = keys[step["start"] : step["end"]]
        elif isinstance(holder, list):
            keys = [keys[step]]
        else:
            keys = [step] if isinstance(holder, dict) and step in holder else []
    return holder, keys


_runner = _Runner()
can_run, without_selected = _runner.can_run, _runner.without_selected

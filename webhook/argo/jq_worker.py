"""Runs jq in a process of its own. jq can't be interrupted, and a short expression can take hours.

Each line of input is `[seconds, expressions]`, followed by a line with the object. The answer is one line, with the
paths that each expression selects in turn. The process is ended once it has spent those seconds of processor time.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

import jq

_MOST_BYTES = 256 * 1024 * 1024
# Each expression sees what the ones before it have left. Argo CD too skips one that fails on this object.
_STEP = (
    "(. as $before | try ([.left | path(%s)] as $paths"
    " | {left: (.left | delpaths($paths)), found: (.found + [$paths])}) catch $before)"
)


@lru_cache(maxsize=256)
def _compiled(*expressions: str) -> Any:
    return jq.compile(" | ".join(["{left: ., found: []}", *(_STEP % text for text in expressions), ".found"]))


def main() -> None:
    # macOS refuses this limit. The time then bounds the memory.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin.buffer:
        seconds, expressions = json.loads(line)
        program, text = _compiled(*expressions), sys.stdin.buffer.readline().decode()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer = json.dumps(program.input_text(text).first())
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(answer, flush=True)


if __name__ == "__main__":
    main()

"""Runs jq in a process of its own. jq can't be interrupted, and a short expression can take hours.

Each line of input is `[seconds, expressions]`, followed by a line with the object. The answer is one line: the object
without what the expressions select. The process is ended once it has spent those seconds of processor time.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from functools import lru_cache

import jq

_MOST_BYTES = 256 * 1024 * 1024

_compiled = lru_cache(maxsize=256)(lambda expression: jq.compile(f"del({expression})"))


def main() -> None:
    # macOS refuses this limit. The time then bounds the memory.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin.buffer:
        seconds, expressions = json.loads(line)
        programs, text = list(map(_compiled, expressions)), sys.stdin.buffer.readline().decode()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        for program in programs:
            # Argo CD too skips an expression that fails on this object.
            with suppress(ValueError, StopIteration):
                result = program.input_text(text).first()
                text = json.dumps(result if isinstance(result, dict) else {})
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(text.rstrip("\n").encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()

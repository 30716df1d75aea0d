"""How the time to decide grows with the input, without HTTP."""

import json
import time

from loadtest.output import table
from tests.unit.reviews import NOW, POLICY, admit, edited, facts, fields_of, review, synced
from webhook.admission.recorder import record
from webhook.model.review import parse_review
from webhook.server.replies import reply


def items(count, value=1):
    return [{"name": f"item{number}", "value": value} for number in range(count)]


def one_edit(spec, addition):
    old = synced(spec, server_side=True)
    return old, edited(old, spec | addition)


def many_edits(before, after, again=None):
    """The editor owns all of the new spec, which is near enough and quick to build."""
    old = synced(before, server_side=True)
    new = edited(old, before | {"x": 1})
    new["spec"], new["metadata"]["managedFields"][-1]["fieldsV1"] = after, {"f:spec": fields_of(after)}
    if again:
        old = admit(old, new, facts(sync_options=("ServerSideApply=true",)))
        new = old | {"spec": again}
    return old, new


SERIES = {
    "Object size (fields of 250 bytes)": lambda n: one_edit({f"key{i}": {"a": "v" * 250} for i in range(n)}, {"x": 1}),
    "List length, one item added": lambda n: one_edit({"items": items(n)}, {"items": items(n + 1)}),
    "Fields added": lambda n: many_edits({"a": 1}, {"a": 1} | {f"key{i}": i for i in range(n)}),
    "List items changed": lambda n: many_edits({"items": items(n)}, {"items": items(n, 2)}),
    "List items changed again": lambda n: many_edits(*({"items": items(n, value)} for value in (1, 2, 3))),
}


def main(_):
    known, rows, counts = facts(sync_options=("ServerSideApply=true",)), [], (100, 1000, 10_000)
    for name, build in SERIES.items():
        row = [name]
        for count in counts:
            body, best = json.dumps(review(*build(count)), separators=(",", ":")).encode(), float("inf")
            for _ in range(5):
                started = time.perf_counter()
                verdict = record(parse_review(body), POLICY, known, NOW)
                reply("1", verdict)
                best = min(best, time.perf_counter() - started)
            assert verdict.decision == "stamped"
            row.append(f"{best * 1000:.1f} ms ({len(body) / 1024:,.0f} KiB)")
        rows.append(row)
    table("Time to decide", ["Input", *(f"{count:,}" for count in counts)], rows)

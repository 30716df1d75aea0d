"""Input past a limit gets a quick refusal that names it, under a cap on memory."""

import gzip
import json
import resource

import pytest

from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.unit.reviews import edited, review, synced

CAP = 1_500_000_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(10))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(10))
READERS = [
    ["scan", "-f"],
    ["explain", "--offline", "--review"],
    ["explain", "--offline", "--user=a", "--config"],
]


def capped(*arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return run([COMMAND, *arguments], check=False, preexec_fn=limit)


def nested(depth):
    return "[" * depth + "1" + "]" * depth


@pytest.mark.parametrize("reader", READERS, ids=" ".join)
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIASES, "aliases expand"),
        (MERGES, "aliases expand"),
        ("a: &a [*a]", "aliases expand"),
        ("a: " + nested(200_000), "nested more than"),
    ],
    ids=["aliases", "merges", "cycle", "depth"],
)
def test_yaml(tmp_path, reader, text, cause):
    (tmp_path / "file").write_text(text)
    done = capped(*reader, tmp_path / "file")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_an_audit_log_of_one_huge_line(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"a" * 10_000_000) * 300)
    done = capped("history", "--audit-log", tmp_path / "log.gz")
    assert (done.returncode, "line 1 is longer than 16 MiB" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("depth", [300, 900, 9000])
def test_one_deep_object_in_a_file_hides_no_other(tmp_path, depth):
    old = synced({"a": 1})
    odd, plain = edited(old, {"a": 1, "deep": "DEEP"}), edited(old, {"a": 1, "plain": 1})
    (tmp_path / "saved").write_text(json.dumps([odd, plain]).replace('"DEEP"', nested(depth)))
    done = capped("scan", "-f", tmp_path / "saved", "-o", "yaml")
    assert (done.returncode, "spec.plain" in done.stdout, "spec.deep" in done.stdout) == (0, True, True), done.stderr
    (tmp_path / "review").write_text(json.dumps(review(old, odd)).replace('"DEEP"', nested(depth)))
    assert (
        "add spec.deep (held: its value is too large"
        in capped("explain", "--offline", "--review", tmp_path / "review").stdout
    )


def test_an_edit_of_too_many_fields(tmp_path):
    old = synced({"a": 1})
    (tmp_path / "review").write_text(
        json.dumps(review(old, old | {"spec": dict.fromkeys(map(str, range(200_000)), 1)}))
    )
    done = capped("explain", "--offline", "--review", tmp_path / "review")
    assert (done.returncode, "more than 10,000 changed fields" in done.stderr) == (2, True), done.stderr

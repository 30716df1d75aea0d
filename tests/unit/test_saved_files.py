"""Commands that read files, and need no cluster."""

import gzip
import json

import pytest
import yaml

from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.unit.reviews import edited, synced
from webhook.cli.audit_log import read_audit_log
from webhook.cli.saved_dumps import read_objects
from webhook.model.errors import InputError

OBJECT = edited(synced({"a": 1}), {"a": 1, "b": "é"})
LIST = {"apiVersion": "v1", "kind": "List", "items": [OBJECT]}
NOTE = json.dumps({"action": "Edit", "user": "alice", "apiVersion": "v1", "kind": "ConfigMap", "name": "settings"})


def event(code):
    return json.dumps(
        {
            "auditID": "1",
            "stage": "ResponseComplete",
            "responseStatus": {"code": code},
            "requestReceivedTimestamp": "2027-01-02T03:04:05.678Z",
            "annotations": {"record.driftstamp.dev/change": NOTE},
        }
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [json.dumps(LIST, indent=2), yaml.safe_dump(LIST), f"---\n{yaml.safe_dump(OBJECT)}---\n"],
    ids=["json", "yaml", "documents"],
)
def test_saved_output(tmp_path, text, encoding):
    (tmp_path / "saved").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    (resource,) = read_objects(tmp_path / "saved")
    assert resource.content.root["spec"] == OBJECT["spec"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("NAME READY\nweb 1/1", "no Kubernetes object"),
        ("a: b\n c: [", "line 2"),
        ("a: !!bool x", "its tag"),
        pytest.param("a: 0x" + "f" * 5000, "no Kubernetes object", id="a huge number"),
        pytest.param("[" * 2000 + '"' + '\\"' * 200_000, "nested", id="cut short"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "--show-managed-fields"),
    ],
)
def test_wrong_saved_output(tmp_path, text, cause):
    (tmp_path / "saved").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_objects(tmp_path / "saved")


def test_yaml_that_looks_like_other_types_stays_text(tmp_path):
    (tmp_path / "saved").write_text(yaml.safe_dump(OBJECT) + "data: {on: =, 1: 2026-02-30}")
    assert read_objects(tmp_path / "saved")[0].content.root["data"] == {"on": "=", "1": "2026-02-30"}


def test_scan_reads_standard_input():
    done = run([COMMAND, "scan", "-f", "-", "--exit-code"], LIST, check=False)
    assert (done.returncode, done.stdout.split()[-4:]) == (1, ["shop", "kubectl-edit", "-", "spec.b"])


def test_an_audit_log_that_is_cut_short_gives_what_it_has_and_says_so(tmp_path):
    lines = "\r\n".join([event(200), event(422), event(200)[:-9], event(200), ""])
    (tmp_path / "log.gz").write_bytes(gzip.compress(lines.encode("utf-8-sig"))[:-4])
    complaints = []
    entries = [entry for _, entry in read_audit_log(tmp_path / "log.gz", complaints.append)]
    assert [(entry.user, entry.time) for entry in entries] == [("alice", "2027-01-02T03:04:05Z")] * 2
    assert ["line 3" in complaints[0], "cut short" in complaints[1]] == [True, True]


@pytest.mark.parametrize(
    "content", [b"hello\n", event(200).encode("utf-16"), json.dumps(json.loads(event(200)), indent=1).encode()]
)
def test_what_is_no_audit_log_is_not_taken_for_an_empty_one(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    done = run([COMMAND, "history", "--audit-log", tmp_path / "log"], check=False)
    assert (done.returncode, "audit" in done.stderr) == (2, True)


def test_completion():
    script = run([COMMAND, "completion", "bash"]).stdout
    words = f"PATH={COMMAND.parent}:$PATH; COMP_WORDS=(driftstamp hi); COMP_CWORD=1; _driftstamp_completion driftstamp"
    assert run(["bash", "-c", f"{script}\n{words}; echo $COMPREPLY"]).stdout == "history\n"

"""Kubeconfigs are read as kubectl reads them."""

import base64
import json
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from certs.material import new_authority
from tests.kubeconfigs import config, load_files, token
from webhook.model.errors import InputError

EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    return partial(load_files, tmp_path, monkeypatch)


def write_plugin(folder, script):
    (folder / "plugin").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "plugin").chmod(0o755)


@pytest.mark.parametrize(
    ("user", "wanted"),
    [
        ({"token": "stale", "tokenFile": "token"}, "from-file"),
        ({"token": "static", "exec": EXEC}, "static"),
        ({"exec": EXEC | {"env": [{"name": "A", "value": "a"}, {"name": "B"}]}}, "from-a"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "a.b.c", "refresh-token": "r"}}}, "a.b.c"),
    ],
)
def test_the_token_that_counts(load, tmp_path, user, wanted):
    (tmp_path / "token").write_text("from-file\n")
    write_plugin(tmp_path, """echo '{"status": {"token": "from-'$A$B'"}}'""")
    assert token(load(config("a", user))) == wanted


def test_a_plugin_can_prompt_and_is_told_the_cluster(load, tmp_path, capfd):
    write_plugin(tmp_path, """echo "$KUBERNETES_EXEC_INFO" >&2; echo '{"status": {"token": "t"}}'""")
    load(config("a", {"exec": EXEC | {"provideClusterInfo": True}}))
    assert json.loads(capfd.readouterr().err)["spec"]["cluster"] == {"server": "https://a.invalid"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("users: [token: s3cret\n  }", "is not YAML at line 2"),
        (config("a", users=[{"token": "s3cret"}]), "missing required field `name`"),
        (config("a", {"exec": EXEC | {"args": "--secret=s3cret"}}), "args"),
        (
            config("a", {"exec": EXEC | {"command": "no-such-plugin", "installHint": "Get it"}}),
            "no-such-plugin.*Get it",
        ),
        (config("a", {"exec": EXEC | {"command": "echo", "args": ["s3cret"]}}), "printed no ExecCredential"),
        (config("a", {"exec": EXEC | {"command": "false", "args": ["s3cret"]}}), "exited with 1"),
        (config("a", {"client-certificate-data": "s3cretAA", "client-key-data": "s3cretAA"}), "certificate or key"),
        (config("a", {"auth-provider": {"name": "oidc", "config": {"client-secret": "s3cret"}}}), "sign in"),
        (config("a", {"token": "s3cret"}, clusters=[]), "no server for the cluster 'a'"),
        (config("a", {"token": "s3cret"}, **{"current-context": ""}), "no current context"),
    ],
)
def test_an_error_names_the_cause_and_no_credential(load, content, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(content)
    assert "s3cret" not in str(raised.value)


def test_an_inline_key_does_not_stay_on_disk(load, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    pair = new_authority(datetime.now(UTC), timedelta(days=1))
    parts = {"client-certificate-data": pair.certificate_pem, "client-key-data": pair.key_pem}
    for _ in range(2):
        access = load(config("a", {name: base64.b64encode(pem).decode() for name, pem in parts.items()}))
        assert access.configuration.key_file.startswith(str(scratch))
        assert not list(scratch.iterdir())

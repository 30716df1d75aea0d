"""Several kubeconfig files merge as they do in kubectl."""

import json

import pytest

from tests.kubeconfigs import config, load_files, token
from tests.sandbox.api import run
from tests.sandbox.tools import program


@pytest.mark.parametrize(
    "files",
    [
        (config("staging"), config("prod")),
        (config("staging"), config("prod", **{"current-context": ""})),
        (config("staging", **{"current-context": ""}), config("prod")),
        ("", config("staging"), "# nothing\n"),
        (config("same", {"token": "first"}), config("same", {"token": "second"})),
        (config("staging", users=None), config("staging", {"token": "apart"}, clusters=None, contexts=None)),
    ],
)
def test_several_files_merge_as_in_kubectl(tmp_path, monkeypatch, files):
    access = load_files(tmp_path, monkeypatch, *files)
    theirs = json.loads(run([program("kubectl"), "config", "view", "--minify", "--raw", "-ojson"]).stdout)
    assert (access.configuration.host, token(access), access.namespace) == (
        theirs["clusters"][0]["cluster"]["server"],
        theirs["users"][0]["user"]["token"],
        theirs["contexts"][0]["context"]["namespace"],
    )

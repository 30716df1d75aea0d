"""The command line's habits, filters and failures."""

import base64
import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import yaml

from tests.e2e.waiting import history
from tests.sandbox.api import reference, run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.kubernetes import ALICE, BOB, CAROL
from tests.sandbox.objects import (
    CONTAINER,
    LAST_APPLIED,
    annotated,
    annotations,
    config_map,
    deployment,
    is_clean,
    with_env,
)
from tests.sandbox.processes import wait

HOSTILE = "\x1b]0;owned\x07\x9b31m\u202e"


@pytest.fixture
def app(box, new_app, alice, bob):
    app = new_app().deploy(deployment("web"), config_map("settings"), config_map("clean"))
    alice.patch(app.git["web"], with_env("DEBUG"), "strategic")
    bob.patch(app.git["settings"], {"data": {"colour": HOSTILE}, "metadata": {"labels": {"team": "a"}}})
    history(box, app.namespace, 2)
    return app


def test_filters(box, app):
    for command in ("list", "history"):

        def names(*flags, command=command):
            items = json.loads(box.driftstamp.command(command, "-ojson", *flags).stdout)["items"]
            return sorted(item["target"]["name"] for item in items)

        assert names("-A", "--app", app.name) == ["settings", "web"]
        assert names("-n", app.namespace, "--user", "ALICE@*", "--since", "1h") == ["web"]
        assert names("-n", app.namespace, "--kind", "cm,secrets") == ["settings"]
        assert names("-n", app.namespace, "--since", "2099-01-01") == []
        assert names("-n", app.namespace, "--until", "1h") == []
        assert names("-n", app.namespace, "--until", time.strftime("%Y-%m-%d")) == ["settings", "web"]
    listed = box.driftstamp.command(
        "-n", app.namespace, "list", "-l", "team=a", "-o", "yaml", "--exit-code", check=False
    )
    assert listed.returncode == 1
    assert [change["new"] for change in yaml.safe_load(listed.stdout)["items"][0]["changes"]] == ["a", HOSTILE]
    environment = box.driftstamp.environment(box.kubernetes.admin)
    plugin = run(["kubectl", "driftstamp", "list", "--context", "sandbox", "-n", app.namespace], env=environment)
    assert f"deployment/web {app.name} {ALICE} surfaced" in " ".join(plugin.stdout.split())


@pytest.mark.parametrize("method", ["certificate", "exec", "tokenFile"])
def test_ways_of_signing_in(box, app, alice, tmp_path, method):
    def inline(file):
        return base64.b64encode((box.home / file).read_bytes()).decode()

    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": alice.token}}
    (tmp_path / "token").write_text(alice.token + "\n")
    box.kubernetes.bind("view", {"kind": "User", "name": "kube-apiserver"})
    config = json.loads(alice.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {"server": box.kubernetes.url, "certificate-authority-data": inline("ca.crt")}
    config["users"][0]["user"] = {
        "certificate": {"client-certificate-data": inline("client.crt"), "client-key-data": inline("client.key")},
        "exec": {"exec": {"apiVersion": version, "command": "echo", "args": [json.dumps(credential)]}},
        "tokenFile": {"tokenFile": "token"},
    }[method]
    (tmp_path / "config").write_text(json.dumps(config))
    show = ("show", "--kubeconfig", tmp_path / "config", "-n", app.namespace, "deploy/web")
    assert "DEBUG" in run([COMMAND, *show]).stdout


def test_a_kubeconfig_without_a_ca_relies_on_the_systems(box, alice, tmp_path):
    config = json.loads(alice.kubeconfig.read_text())
    del config["clusters"][0]["cluster"]["certificate-authority"]
    (tmp_path / "config").write_text(json.dumps(config))
    explain = [COMMAND, "explain", "--kubeconfig", tmp_path / "config"]
    assert "certificate verify failed" in run(explain, check=False).stderr
    assert ALICE in run(explain, env=os.environ | {"SSL_CERT_FILE": str(box.kubernetes.ca_file)}).stdout


def test_a_kubeconfig_that_impersonates_is_honoured(box, alice, tmp_path):
    config = json.loads(alice.kubeconfig.read_text())
    config["users"][0]["user"] |= {"as": "reader", "as-groups": ["guests", "system:nodes"]}
    (tmp_path / "config").write_text(json.dumps(config))
    flags = ("--kubeconfig", tmp_path / "config")
    told = json.loads(box.driftstamp.command("explain", *flags, "-ojson").stdout)
    assert (told["user"], told["rule"]) == ("reader", "built-in identities.controllers.groups")


def test_a_closed_pipe_is_neither_drift_nor_success(box, app):
    reader, writer = os.pipe()
    os.close(reader)
    environment = box.driftstamp.environment(box.kubernetes.admin)
    with os.fdopen(writer) as closed:
        done = subprocess.run(
            [COMMAND, "list", "-n", app.namespace], stdout=closed, stderr=subprocess.PIPE, env=environment
        )
    assert (done.returncode, done.stderr) == (141, b"")


@contextmanager
def cleanup_at_its_question(box, app):
    """The process, and the terminal to answer at."""
    ours, theirs = pty.openpty()
    environment = box.driftstamp.environment(box.kubernetes.admin)
    argv = [COMMAND, "cleanup", "-n", app.namespace]
    with subprocess.Popen(argv, stdin=theirs, stderr=subprocess.PIPE, env=environment) as process:
        try:
            assert b"Remove the stamps" in process.stderr.read1()
            yield process, ours
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_one_interrupt_ends_a_question(box, app):
    with cleanup_at_its_question(box, app) as (process, _):
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == -signal.SIGINT


def test_cleanup_copes_with_what_changes_while_it_asks(box, new_app, alice):
    app = new_app().deploy(config_map("synced"), config_map("deleted"))
    for manifest in app.git.values():
        assert not is_clean(alice.patch(manifest, {"data": {"extra": "1"}}))
    app.set_mode("off")
    with cleanup_at_its_question(box, app) as (process, terminal):
        app.sync()
        alice.delete(app.git["deleted"])
        os.write(terminal, b"y\n")
        assert process.wait(30) == 0, process.stderr.read()
    assert is_clean(app["synced"])


def test_cleanup_finishes_what_an_interrupted_run_left(box, new_app, alice):
    app = new_app(mode="off").deploy(config_map("settings"))
    rewritten = annotated({LAST_APPLIED: annotations(app["settings"])[LAST_APPLIED] + " "})
    assert not is_clean(alice.patch(app.git["settings"], rewritten, fieldManager="driftstamp"))
    box.driftstamp.command("cleanup", "-n", app.namespace, "--yes")
    assert is_clean(app["settings"])


# Only the folder that a kubelet would mount is another.
_IN_POD = """import pathlib, sys
from webhook.cluster import access
folder = pathlib.Path(sys.argv.pop(1))
vars(access.config.incluster_config).update(
    SERVICE_TOKEN_FILENAME=str(folder / "token"), SERVICE_CERT_FILENAME=str(folder / "ca.crt"))
access._POD_NAMESPACE = folder / "namespace"
from webhook.cli.main import main
main()"""


def test_a_pod_uses_its_service_account_and_namespace(box, app, tmp_path):
    (tmp_path / "token").write_text(box.driftstamp.account.token)
    (tmp_path / "ca.crt").write_bytes(box.kubernetes.ca_file.read_bytes())
    (tmp_path / "namespace").write_text(app.namespace)
    host, port = box.kubernetes.url.removeprefix("https://").split(":")
    pod = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port, "KUBECONFIG": "", "HOME": str(tmp_path)}
    assert "DEBUG" in run([sys.executable, "-c", _IN_POD, tmp_path, "show", "deploy/web"], env=os.environ | pod).stdout


def in_terminal(box, *arguments, **variables):
    ours, theirs = pty.openpty()
    environment = box.driftstamp.environment(box.kubernetes.admin) | {"NO_COLOR": ""} | variables
    subprocess.run([COMMAND, *arguments], stdout=theirs, env=environment, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        return screen.read(65536).decode()


def test_values_cannot_steer_the_terminal(box, app):
    show = ("show", "-n", app.namespace, "cm/settings")
    assert '\x1b[31m  - "blue"' in in_terminal(box, *show)
    for arguments in (show, (*show, "-ojson"), (*show, "-oyaml"), ("history", "-n", app.namespace, "-owide")):
        screen = in_terminal(box, *arguments, NO_COLOR="1")
        assert BOB in screen
        assert all(char.isprintable() or char in "\r\n" for char in screen)


def test_what_could_not_be_checked_never_passes_as_clean(box, app, admin):
    box.kubernetes.bind("view", {"kind": "User", "name": CAROL}, app.namespace)
    for flags, code in (((), 0), (("--exit-code",), 2), (("--kind=deploy,secrets",), 2)):
        done = box.driftstamp.command("list", "-n", app.namespace, *flags, user=box.kubernetes.carol, check=False)
        assert (done.returncode, "secrets" in done.stderr, "deployment/web" in done.stdout) == (code, True, True)
    assert box.driftstamp.command("list", "-n", "default", user=box.kubernetes.carol, check=False).returncode == 2
    assert (
        box.driftstamp.command("scan", "-n", app.namespace, "--kind", "deploy", user=box.kubernetes.carol).stdout == ""
    )

    spec = {"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": True}
    broken = admin.create(reference("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com") | {"spec": spec})

    def is_named():
        done = box.driftstamp.command("list", "--exit-code", check=False)
        return done.returncode == 2 and "down.example.com/v1, whose API is down" in done.stderr

    try:
        wait("the API to be named", is_named, 30)
    finally:
        admin.delete(broken)
    wait("the API to be gone", lambda: not is_named())


def test_errors_are_one_line(box, app):
    for arguments, cause in [
        (["show", "web"], "KIND/NAME"),
        (["show", "gizmo/web"], "no kind called 'gizmo'"),
        (["show", "deploy/absent"], "not found"),
        (["list", "--since", "yesterday"], "--since"),
        (["list", "-l", "a b"], "--selector"),
        (["list", "-o", "xml"], "'xml'"),
        (["list", "--context", "absent"], "absent"),
        (["list", "--kubeconfig", "/nonexistent"], "no kubeconfig at /nonexistent"),
        (["export", "-n", app.namespace, "cm/clean"], "no edit"),
        (["accept", "-n", app.namespace, "deploy/web", "spec..x"], "not a path"),
        (["history", "--audit-log", "/nonexistent"], "No such file"),
        (["report", "--html", "/nonexistent/report.html"], "No such file"),
    ]:
        done = box.driftstamp.command(*arguments, check=False)
        assert (done.returncode, cause in done.stderr, done.stderr.count("\n")) == (2, True, 1), done.stderr
        assert "internal error" not in done.stderr


def test_explain(box, app, tmp_path):
    def explain(*arguments):
        return json.loads(box.driftstamp.command("explain", "-n", app.namespace, "-ojson", *arguments).stdout)

    assert explain("cm/clean")["outcome"] == "recorded, and handed to Argo CD where that is safe"
    assert explain("cm/clean", "--user", "aksService")["rule"] == "built-in identities.controllers.users"
    assert explain("cm/kube-root-ca.crt")["tracking"] == "not tracked: it has no tracking id"
    old = app["web"]
    new = json.loads(json.dumps(old).replace('"app:1"', '"app:2"'))
    request = {"uid": "1", "operation": "UPDATE", "userInfo": {"username": BOB}, "oldObject": old, "object": new}
    (tmp_path / "review.json").write_text(json.dumps({"request": request}))
    assert explain("--review", tmp_path / "review.json")["changes"] == [f"replace {CONTAINER}.image"]
    app.set_mode("block")
    assert explain("--review", tmp_path / "review.json")["outcome"] == "denied"

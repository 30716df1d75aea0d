"""Argo CD's components, and a Git repository for them."""

import base64
import json
import os
import secrets
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import bcrypt
import requests

from tests.sandbox.api import reference
from tests.sandbox.kubernetes import definition
from tests.sandbox.processes import free_port, is_listening, wait
from tests.sandbox.repository import Repository
from tests.sandbox.tools import ARGOCD, program

IN_CLUSTER = "https://kubernetes.default.svc"
_PART_OF = {"app.kubernetes.io/part-of": "argocd"}
CONFIG = reference("v1", "ConfigMap", "argocd-cm", "argocd", labels=_PART_OF)
_PARAMETERS = reference("v1", "ConfigMap", "argocd-cmd-params-cm", "argocd", labels=_PART_OF)
_SPOKE = reference("v1", "Secret", "spoke", "argocd", labels={"argocd.argoproj.io/secret-type": "cluster"})
_ANY_FIELDS = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# Argo CD's own definition requires these too. Version 3.1 sometimes patches in a fragment of a sync's state, and where
# that is let through it runs the fragment as a sync, without any of the Application's options.
_SYNC_STATE = _ANY_FIELDS | {"required": ["operation", "phase", "startedAt"]}
_APPLICATION = _ANY_FIELDS | {"properties": {"status": _ANY_FIELDS | {"properties": {"operationState": _SYNC_STATE}}}}


class ArgoCD:
    def __init__(self, kubernetes, processes):
        self._kubernetes, self._processes = kubernetes, processes
        self.admin = kubernetes.stagehand
        self.repository = Repository(kubernetes.home / "repository")
        self._ports = {name: free_port() for name in ("redis", "repo", "server")}
        self.url = f"http://127.0.0.1:{self._ports['server']}"
        self._password, self._token = secrets.token_hex(8), None
        self.components = {}

    def start(self):
        self.repository.commit()
        self.install()
        ports = self._ports
        self._processes.spawn(
            "redis", [program("redis-server"), "--bind", "127.0.0.1", "--port", ports["redis"], "--save", ""]
        )
        self._repo_flags = repo = (
            f"--repo-server=127.0.0.1:{ports['repo']}",
            "--repo-server-plaintext",
            "--application-namespaces=team-*",
        )
        loopback = ("--address=127.0.0.1", "--metrics-address=127.0.0.1")
        self._component("argocd-repo-server", *loopback, f"--port={ports['repo']}", "--disable-tls")
        wait("Argo CD's repository server", lambda: is_listening(ports["repo"]) and is_listening(ports["redis"]))
        self.start_controller()
        self._component("argocd-server", *loopback, *repo, f"--port={ports['server']}", "--insecure")

    def start_controller(self, default_backoff=False):
        """Start it, in place of a running one. By default self-heal's wait stays at one second, and doesn't grow."""
        name = "argocd-application-controller"
        if name in self.components:
            self._processes.kill(self.components[name])
        waits = {} if default_backoff else {"backoff.timeout.seconds": "1", "backoff.factor": "1"}
        self.admin.apply(_PARAMETERS | {"data": {f"controller.self.heal.{key}": value for key, value in waits.items()}})
        self._component(
            name, *self._repo_flags, *(f"--self-heal-{key.replace('.', '-')}={value}" for key, value in waits.items())
        )

    def start_application_sets(self):
        """Start the ApplicationSet controller, unless it runs."""
        name = "argocd-applicationset-controller"
        if name not in self.components:
            ports = [f"--{kind}-addr=127.0.0.1:{free_port()}" for kind in ("metrics", "probe", "webhook")]
            self._spawn(
                name, *ports, f"--argocd-repo-server=127.0.0.1:{self._ports['repo']}", "--repo-server-plaintext"
            )

    @contextmanager
    def notifications(self, data):
        """Run the notifications controller with this in its ConfigMap."""
        self.admin.apply(reference("v1", "ConfigMap", "argocd-notifications-cm", "argocd") | {"data": data})
        self.admin.apply(reference("v1", "Secret", "argocd-notifications-secret", "argocd"))
        name, repo = "argocd-notifications", f"--argocd-repo-server=127.0.0.1:{self._ports['repo']}"
        self._spawn(name, f"--metrics-port={free_port()}", repo, "--argocd-repo-server-plaintext", "--namespace=argocd")
        try:
            yield
        finally:
            self._processes.kill(self.components.pop(name))

    @contextmanager
    def second_installation(self, namespace):
        """Run another application controller, named and labelled as Argo CD's operator has it."""
        account, key = f"{namespace}-argocd-application-controller", f"{namespace}-controller"
        self._furnish(namespace, f"{namespace}-application-controller", account, "argocd@sha256:" + "0" * 64)
        client = self._kubernetes.service_account(namespace, account)
        flags = (f"--redis=127.0.0.1:{self._ports['redis']}", "--redisdb=1", f"--metrics-port={free_port()}")
        self._spawn("argocd-application-controller", *flags, *self._repo_flags[:2], key=key, client=client)
        try:
            yield
        finally:
            self._processes.kill(self.components.pop(key))
            self.admin.delete(reference("v1", "ConfigMap", "argocd-cm", namespace))
            self.admin.delete(reference("apps/v1", "StatefulSet", f"{namespace}-application-controller", namespace))

    def install(self):
        """What an installation puts in the cluster. The definitions keep any field."""
        self._kubernetes.define(
            definition("argoproj.io", "Application", _APPLICATION),
            definition("argoproj.io", "AppProject"),
            definition("argoproj.io", "ApplicationSet", subresources={"status": {}}),
        )
        self._furnish("argocd", "argocd-application-controller", "argocd-application-controller", f"argocd:v{ARGOCD}")

    def _furnish(self, namespace, controller, account, image):
        password = {
            "server.secretkey": secrets.token_hex(16),
            "admin.password": bcrypt.hashpw(self._password.encode(), bcrypt.gensalt(4, b"2a")).decode(),
            "admin.passwordMtime": datetime(2020, 1, 1, tzinfo=UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        anything = {
            "sourceRepos": ["*"],
            "sourceNamespaces": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }
        # Nothing runs from this StatefulSet; driftstamp reads Argo CD's version from it.
        labels = _PART_OF | {"app.kubernetes.io/component": "application-controller"}
        pod = {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "c", "image": image}], "serviceAccountName": account},
        }
        for manifest in (
            reference("v1", "Namespace", namespace),
            reference("v1", "ConfigMap", "argocd-cm", namespace, labels=_PART_OF),
            reference("v1", "ConfigMap", "argocd-rbac-cm", namespace, labels=_PART_OF),
            reference("v1", "Secret", "argocd-secret", namespace, labels=_PART_OF) | {"stringData": password},
            reference("argoproj.io/v1alpha1", "AppProject", "default", namespace) | {"spec": anything},
            reference("apps/v1", "StatefulSet", controller, namespace, labels=labels)
            | {"spec": {"replicas": 0, "serviceName": "none", "selector": {"matchLabels": labels}, "template": pod}},
        ):
            self.admin.apply(manifest)

    def register(self, cluster, client):
        """Manage another cluster, with this client's identity there."""
        tls = {"caData": base64.b64encode(cluster.ca_file.read_bytes()).decode()}
        config = json.dumps({"bearerToken": client.token, "tlsClientConfig": tls})
        self.admin.apply(_SPOKE | {"stringData": {"name": "spoke", "server": cluster.url, "config": config}})

    def unregister(self):
        self.admin.delete(_SPOKE)

    def configure(self, data):
        self.admin.apply(CONFIG | {"data": data})

    def call(self, method, path, body=None, **params):
        """The API that the web UI calls, as Argo CD's user `admin`."""
        session = requests.Session()
        session.trust_env = False
        self._token = self._token or wait("Argo CD's API", lambda: self._log_in(session))
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body)
        response = session.request(
            method, f"{self.url}/api/v1/{path}", data=data, params=params, headers=headers, timeout=60
        )
        if not response.ok:
            raise RuntimeError(f"{response.status_code}: {response.text}")
        return response.json()

    def _log_in(self, session):
        try:
            credentials = {"username": "admin", "password": self._password}
            return session.post(f"{self.url}/api/v1/session", json=credentials, timeout=10).json().get("token")
        except requests.RequestException:
            return None

    def _component(self, name, *flags):
        self._spawn(name, f"--redis=127.0.0.1:{self._ports['redis']}", f"--metrics-port={free_port()}", *flags)

    def _spawn(self, name, *flags, key=None, client=None):
        scratch = self._kubernetes.home / (key or "argocd")
        scratch.mkdir(exist_ok=True)
        # The program's name becomes its default field manager, so each gets the name that it has in a cluster.
        (scratch / name).unlink(missing_ok=True)
        (scratch / name).symlink_to(program("argocd"))
        env = {
            "KUBECONFIG": str((client or self._kubernetes.service_account("argocd", name)).kubeconfig),
            "PATH": os.pathsep.join(
                [*(str(Path(program(tool)).parent) for tool in ("helm", "kustomize")), os.environ["PATH"]]
            ),
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            # The default is one path for the whole machine.
            "ARGOCD_ASK_PASS_SOCK": str(scratch / "ask-pass.sock"),
            "ARGOCD_SYNC_WAVE_DELAY": "0",
        }
        paths = ("TMPDIR", "ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH")
        argv = [scratch / name, *flags]
        self.components[key or name] = self._processes.spawn(
            key or name, argv, env | dict.fromkeys(paths, str(scratch))
        )

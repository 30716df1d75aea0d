"""driftstamp, installed from its shipped manifests and run under its shipped ServiceAccount."""

import base64
import json
import os
import signal
import sys
from pathlib import Path

import requests
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.sandbox import manifests
from tests.sandbox.api import Refused, reference, run
from tests.sandbox.processes import wait
from tests.sandbox.tools import program

COMMAND = Path(sys.executable).with_name("driftstamp")
PORT = 8443
SECRET = reference("v1", "Secret", "driftstamp-tls", "driftstamp")
REGISTRATIONS = [
    reference("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", "driftstamp")
    for kind in ("Mutating", "Validating")
]

# Probes don't verify the certificate, as the kubelet's don't.
urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)


class Replica:
    def __init__(self, process, url, log):
        self.process, self.url, self._log = process, url, log
        self._session = requests.Session()
        self._session.trust_env = False

    def request(self, method, path, timeout=20, **options):
        return self._session.request(method, self.url + path, verify=False, timeout=timeout, **options)

    def is_ready(self, timeout=20):
        try:
            return self.request("GET", "/readyz", timeout).ok
        except requests.RequestException:
            return False

    def wait_until_ready(self):
        wait("driftstamp", lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, self._log.read_text()[-2000:]
        return self

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def log(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)


class Driftstamp:
    def __init__(self, kubernetes, processes):
        self._kubernetes, self._processes, self._admin = kubernetes, processes, kubernetes.admin
        self.replica = None

    def install(self, values=None):
        """With `values`, the chart is rendered with them; without, deploy/install.yaml is applied as it is."""
        text = manifests.render(values) if values else manifests.INSTALL.read_text()
        self._admin.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=text)
        self.connect()

    def uninstall(self):
        """With the documented command."""
        self.stop()
        self._admin.kubectl(
            "delete", "-f", manifests.INSTALL, "-l", "app.kubernetes.io/name=driftstamp", "--ignore-not-found"
        )

    def connect(self):
        """Read what a Pod would be given: the Service's address, the settings and a token."""
        self.address = self._admin.get(reference("v1", "Service", "driftstamp", "driftstamp"))["spec"]["clusterIP"]
        settings = self._admin.get(reference("v1", "ConfigMap", "driftstamp", "driftstamp"))["data"]["settings.yaml"]
        self.settings = yaml.safe_load(settings)
        self.account = self._kubernetes.client("driftstamp", self._kubernetes.token("driftstamp", "driftstamp"))

    def spawn(self, name="driftstamp", host=None, port=PORT, command=(COMMAND,), kubeconfig=None, **settings):
        """One replica. `settings` stand in for what the chart would mount."""
        home, host = self._kubernetes.home, host or self.address
        file = home / f"{name}.yaml"
        file.write_text(json.dumps({"shutdownDelay": "0.1s"} | self.settings | settings))
        flags = [
            f"--kubeconfig={kubeconfig or self.account.kubeconfig}",
            f"--config={file}",
            f"--host={host}",
            f"--port={port}",
        ]
        return Replica(
            self._processes.spawn(name, [*command, "serve", *flags]), f"https://{host}:{port}", home / f"{name}.log"
        )

    def start(self, **settings):
        """The replica behind the Service. A running one is replaced."""
        self.stop()
        self.replica = self.spawn(**settings).wait_until_ready()
        self.wait_until_called()
        return self.replica

    def stop(self):
        if self.replica and self.replica.process.poll() is None:
            self.replica.process.send_signal(signal.SIGCONT)
            self.replica.stop()

    def wait_until_called(self):
        """An unlock fails closed, so its dry run succeeds once the API server trusts and reaches a replica."""
        probe = reference("driftstamp.dev/v1alpha1", "Unlock", "probe", "default") | {
            "spec": {"reason": "r", "duration": "1s"}
        }

        def is_called():
            try:
                return "user" in self._admin.create(probe, dryRun="All")["spec"]
            except (Refused, KeyError):
                return False

        wait("the API server to call driftstamp", is_called)

    def bundle(self):
        return base64.b64decode(self._admin.get(SECRET)["data"]["ca.crt"])

    def history(self, namespace=None, **labels):
        """Each entry's spec and status as one, oldest first."""
        labels |= {"namespace": namespace} if namespace else {}
        selector = ",".join(f"driftstamp.dev/{name}={value}" for name, value in labels.items())
        items = self._admin.list("driftstamp.dev/v1alpha1", "ManualEdit", "driftstamp", labelSelector=selector)
        entries = [item["spec"] | item.get("status", {}) | {"name": item["metadata"]["name"]} for item in items]
        return sorted(entries, key=lambda entry: (entry["time"], entry.get("microsecond", 0)))

    def environment(self, user):
        programs = [str(Path(path).parent) for path in (COMMAND, program("kubectl"), program("jq"), program("helm"))]
        return os.environ | {
            "KUBECONFIG": str(user.kubeconfig),
            "KUBECACHEDIR": str(self._kubernetes.home / "cache"),
            "PATH": os.pathsep.join([*programs, os.environ["PATH"]]),
        }

    def command(self, *arguments, user=None, stdin=None, check=True):
        return run([COMMAND, *arguments], stdin, check, env=self.environment(user or self._admin))

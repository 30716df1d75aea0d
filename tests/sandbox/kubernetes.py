"""etcd, kube-apiserver and kube-controller-manager. There is no kubelet, so Pods stay Pending."""

import json
import re
import secrets
from datetime import UTC, datetime, timedelta

import requests
from cryptography.x509.oid import ExtendedKeyUsageOID

from certs.material import new_authority, new_leaf
from tests.sandbox.api import Api, Refused, reference
from tests.sandbox.processes import free_port, wait
from tests.sandbox.tools import program

ALICE, BOB, CAROL = "alice@example.com", "bob@example.com", "carol@example.com"
# What an Argo CD on EKS signs in as.
CLOUD_ROLE = "arn:aws:sts::111122223333:assumed-role/argocd/1799000000"
_GROUPS = {
    "admin": "system:masters",
    ALICE: "system:masters,developers",
    BOB: "system:masters,sre",
    CAROL: "developers",
    "system:kube-controller-manager": "system:masters",
    CLOUD_ROLE: "system:masters",
}
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}],
}


class Kubernetes:
    def __init__(self, home, processes):
        self.home, self._processes = home, processes
        self._ports = {name: free_port() for name in ("etcd", "peer", "api")}
        self.url = f"https://127.0.0.1:{self._ports['api']}"
        self.ca_file, self.audit_log = home / "ca.crt", home / "audit.log"
        self.kinds = {}
        # Services get loopback addresses, so the API server reaches a webhook by its Service. Each sandbox has its own.
        self._services = f"127.{secrets.choice(range(64, 250))}.{secrets.choice(range(0, 256, 4))}.0/22"
        tokens = {user: secrets.token_hex(16) for user in _GROUPS}
        (home / "tokens.csv").write_text("".join(f'{tokens[u]},{u},{u},"{groups}"\n' for u, groups in _GROUPS.items()))
        clients = (self.client(*pair) for pair in tokens.items())
        self.admin, self.alice, self.bob, self.carol, self._manager, self.cloud_role = clients
        # Sets the scene for a test, and is no person, so that the history has only what the test does.
        self.stagehand = self.admin.acting_as("system:sandbox")

    def start(self, controllers=True):
        self._write_credentials()
        etcd, peer = (f"http://127.0.0.1:{self._ports[name]}" for name in ("etcd", "peer"))
        self.etcd = self._processes.spawn("etcd", [
            program("etcd"), f"--data-dir={self.home / 'etcd'}", "--unsafe-no-fsync", f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
        ])  # fmt: skip
        self._start_api_server()
        self.controller_manager = self._processes.spawn("kube-controller-manager", [
            program("kube-controller-manager"), "--secure-port=0", "--leader-elect=false",
            f"--kubeconfig={self._manager.kubeconfig}", "--use-service-account-credentials",
            f"--service-account-private-key-file={self.home / 'sa.key'}", f"--root-ca-file={self.ca_file}",
            "--kube-api-qps=200", "--kube-api-burst=400",
            "--controllers=" + ("*" if controllers else "clusterrole-aggregation,serviceaccount"),
        ])  # fmt: skip
        view = reference("rbac.authorization.k8s.io/v1", "ClusterRole", "view")
        wait("the controller manager", lambda: self.admin.get(view).get("rules"))

    def restart_api_server(self):
        self._processes.kill(self.api_server)
        self._start_api_server()

    def client(self, name, token, namespace="default"):
        file = self.home / f"{re.split('[:/]', name.split('@')[0])[-1]}.kubeconfig"
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [
                {"name": "sandbox", "cluster": {"server": self.url, "certificate-authority": str(self.ca_file)}}
            ],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": context}],
        }
        file.write_text(json.dumps(config))
        file.chmod(0o600)
        return Api(self, token, file)

    def token(self, namespace, name):
        path = self.admin.path(reference("v1", "ServiceAccount", name, namespace)) + "/token"
        return self.admin.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def service_account(self, namespace, name, role="cluster-admin"):
        self.stagehand.apply(reference("v1", "ServiceAccount", name, namespace))
        self.bind(role, {"kind": "ServiceAccount", "name": name, "namespace": namespace})
        return self.client(f"{namespace}-{name}", self.token(namespace, name), namespace)

    def bind(self, role, subject, namespace=None):
        kind = "RoleBinding" if namespace else "ClusterRoleBinding"
        name = f"{subject.get('namespace', '')}-{subject['name']}-{role}".replace("/", "-")
        binding = reference("rbac.authorization.k8s.io/v1", kind, name, namespace)
        role_ref = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
        made = self.stagehand.apply(binding | {"roleRef": role_ref, "subjects": [subject]})
        wait(f"the binding {name}", lambda: self._has_role(subject, role, namespace))
        return made

    def _has_role(self, subject, role, namespace):
        """The authorizer hears of a binding through a cache."""
        rules = self.admin.get(reference("rbac.authorization.k8s.io/v1", "ClusterRole", role))["rules"]
        if not rules or "resources" not in rules[0]:
            return bool(rules)
        rule = rules[0]
        resource, _, subresource = rule["resources"][0].partition("/")
        asked = {"group": rule["apiGroups"][0], "resource": resource, "subresource": subresource}
        asked |= {"verb": rule["verbs"][-1], "namespace": namespace, "name": rule.get("resourceNames", [""])[0]}
        who = {
            "User": {"user": subject["name"]},
            "Group": {"groups": [subject["name"]]},
            "ServiceAccount": {"user": f"system:serviceaccount:{subject.get('namespace')}:{subject['name']}"},
        }[subject["kind"]]
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        return self.stagehand.create(review | {"spec": who | {"resourceAttributes": asked}})["status"]["allowed"]

    def define(self, *definitions):
        for definition in definitions:
            self.admin.apply(definition)
        for definition in definitions:
            spec = definition["spec"]
            kind = {"apiVersion": f"{spec['group']}/{spec['versions'][0]['name']}", "kind": spec["names"]["kind"]}
            wait(f"the kind {kind['kind']}", lambda kind=kind: self._serves(kind))

    def _serves(self, kind):
        try:
            return self.admin.list(kind["apiVersion"], kind["kind"]) is not None
        except (Refused, KeyError):
            return False

    def _write_credentials(self):
        now, year, home = datetime.now(UTC), timedelta(days=365), self.home
        authority = new_authority(now, year)
        self.ca_file.write_bytes(authority.certificate_pem)
        (home / "sa.key").write_bytes(authority.key_pem)
        (home / "sa.crt").write_bytes(authority.certificate_pem)
        for name, leaf in {
            "serving": new_leaf(authority, ["127.0.0.1"], now, year),
            "client": new_leaf(authority, ["kube-apiserver"], now, year, ExtendedKeyUsageOID.CLIENT_AUTH),
        }.items():
            (home / f"{name}.crt").write_bytes(leaf.certificate_pem)
            (home / f"{name}.key").write_bytes(leaf.key_pem)
        # The certificate that the API server shows to webhooks.
        user = {"client-certificate": str(home / "client.crt"), "client-key": str(home / "client.key")}
        webhooks = {"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]}
        (home / "webhooks.json").write_text(json.dumps(webhooks))
        version = {"apiVersion": "apiserver.config.k8s.io/v1"}
        plugin = version | {"kind": "WebhookAdmissionConfiguration", "kubeConfigFile": str(home / "webhooks.json")}
        plugins = [{"name": f"{kind}AdmissionWebhook", "configuration": plugin} for kind in ("Mutating", "Validating")]
        (home / "admission.json").write_text(
            json.dumps(version | {"kind": "AdmissionConfiguration", "plugins": plugins})
        )
        (home / "audit.json").write_text(json.dumps(_AUDIT_POLICY))

    def _start_api_server(self):
        home = self.home
        self.api_server = self._processes.spawn("kube-apiserver", [
            program("kube-apiserver"), f"--etcd-servers=http://127.0.0.1:{self._ports['etcd']}",
            f"--tls-cert-file={home / 'serving.crt'}", f"--tls-private-key-file={home / 'serving.key'}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self._ports['api']}",
            "--endpoint-reconciler-type=none", f"--service-cluster-ip-range={self._services}",
            f"--token-auth-file={home / 'tokens.csv'}", f"--client-ca-file={self.ca_file}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={home / 'sa.crt'}", f"--service-account-signing-key-file={home / 'sa.key'}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--admission-control-config-file={home / 'admission.json'}",
            f"--audit-policy-file={home / 'audit.json'}", f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=2000",
        ])  # fmt: skip
        wait("the API server", self._is_ready, 90)

    def _is_ready(self):
        if self.api_server.poll() is not None:
            raise RuntimeError(f"kube-apiserver stopped; see the logs in {self.home}")
        try:
            return self.admin.request("GET", "/readyz")
        except (Refused, requests.ConnectionError):
            return False


def definition(group, kind, schema=None, scope="Namespaced", **version):
    """A CustomResourceDefinition; without a schema, one that keeps any field."""
    plural = kind.lower() + "s"
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    name = "v1alpha1" if group == "argoproj.io" else "v1"
    versions = [{"name": name, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}, **version}]
    return reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}") | {
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    }

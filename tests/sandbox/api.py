"""A small blocking client, as any identity."""

import copy
import json
import subprocess

import requests

from tests.sandbox.tools import program

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class Refused(Exception):
    def __init__(self, response):
        self.status = response.status_code
        super().__init__(f"{response.status_code}: {response.text[:2000]}")


class Api:
    """An object's manifest also serves as the reference to it."""

    def __init__(self, cluster, token, kubeconfig, impersonate=None, agent="sandbox"):
        self._cluster, self.token, self.kubeconfig = cluster, token, kubeconfig
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(cluster.ca_file)
        self._session.headers.update({"Authorization": f"Bearer {token}", "User-Agent": agent})
        self._impersonate = impersonate
        if impersonate:
            self._session.headers.update({"Impersonate-User": impersonate[0], "Impersonate-Group": impersonate[1]})
        self.warnings = ""

    def acting_as(self, user, group="system:masters", agent="sandbox"):
        return Api(self._cluster, self.token, self.kubeconfig, (user, group), agent)

    def with_extra(self, user, key, value):
        """A user whose authenticator adds this to `userInfo.extra`."""
        client = self.acting_as(user)
        client._session.headers[f"Impersonate-Extra-{key}"] = value
        return client

    def using(self, agent):
        """The same user with another client. The API server names the field manager after it."""
        return Api(self._cluster, self.token, self.kubeconfig, self._impersonate, agent)

    def request(self, method, path, body=None, content_type="application/json", **params):
        response = self._session.request(
            method,
            self._cluster.url + path,
            data=None if body is None else json.dumps(body),
            headers={"Content-Type": content_type},
            params={name: value for name, value in params.items() if value is not None},
            timeout=60,
        )
        self.warnings = response.headers.get("Warning", "")
        if not response.ok:
            raise Refused(response)
        return response.json() if "json" in response.headers["Content-Type"] else response.text

    def path(self, manifest, named=True):
        version, metadata = manifest["apiVersion"], manifest.get("metadata", {})
        base = f"/apis/{version}" if "/" in version else f"/api/{version}"
        key = (version, manifest["kind"])
        if key not in self._cluster.kinds:
            for entry in self.request("GET", base)["resources"]:
                if "/" not in entry["name"]:
                    self._cluster.kinds[version, entry["kind"]] = entry
        kind = self._cluster.kinds[key]
        scope = f"/namespaces/{metadata['namespace']}" if kind["namespaced"] and "namespace" in metadata else ""
        return f"{base}{scope}/{kind['name']}" + (f"/{metadata['name']}" if named else "")

    def get(self, manifest):
        return self.request("GET", self.path(manifest))

    def find(self, manifest):
        try:
            return self.get(manifest)
        except Refused as error:
            if error.status != 404:
                raise

    def list(self, api_version, kind, namespace=None, **params):
        reference = {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace} if namespace else {}}
        return self.request("GET", self.path(reference, named=False), **params)["items"]

    def create(self, manifest, **params):
        return self.request("POST", self.path(manifest, named=False), manifest, **params)

    def replace(self, manifest, **params):
        return self.request("PUT", self.path(manifest), manifest, **params)

    def edit(self, manifest, change, **params):
        """Read the object, call `change` on it and write it back, as `kubectl edit` does. Returns both versions."""
        while True:
            before = self.get(manifest)
            change(edited := copy.deepcopy(before))
            try:
                return before, self.replace(edited, **params)
            except Refused as error:
                if error.status != 409:
                    raise

    def apply(self, manifest, fieldManager="sandbox", **params):
        return self.patch(manifest, manifest, "apply", fieldManager=fieldManager, force="true", **params)

    def patch(self, manifest, patch, style="merge", subresource="", **params):
        style = "json" if isinstance(patch, list) else style
        return self.request("PATCH", self.path(manifest) + subresource, patch, PATCH_TYPES[style], **params)

    def delete(self, manifest, **params):
        return self.request("DELETE", self.path(manifest), **params)

    def kubectl(self, *arguments, stdin=None, check=True):
        cache = f"--cache-dir={self._cluster.home / 'cache'}"
        return run([program("kubectl"), f"--kubeconfig={self.kubeconfig}", cache, *arguments], stdin, check)


def run(argv, stdin=None, check=True, **options):
    text = stdin if stdin is None or isinstance(stdin, str) else json.dumps(stdin)
    done = subprocess.run([str(word) for word in argv], input=text or "", capture_output=True, text=True, **options)
    if check and done.returncode:
        raise RuntimeError(f"{' '.join(map(str, argv))} exited {done.returncode}:\n{done.stderr}{done.stdout[-2000:]}")
    return done


def reference(api_version, kind, name, namespace=None, **metadata):
    scope = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **scope, **metadata}}

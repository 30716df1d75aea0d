"""One Argo CD Application, with its folder in Git and a namespace of its own."""

import json
import re
import secrets
import shutil
import time
from contextlib import suppress

from tests.sandbox.api import Refused, reference
from tests.sandbox.argocd import IN_CLUSTER
from tests.sandbox.processes import wait
from webhook.model.times import timestamp

_REFRESH = "argocd.argoproj.io/refresh"
_PATIENCE = 3
SERVER_SIDE_DIFF = {"argocd.argoproj.io/compare-options": "ServerSideDiff=true"}
# Each way of syncing: its sync options and the Application's annotations.
SYNC_MODES = {
    "client": ([], {}),
    "server": (["ServerSideApply=true"], {}),
    "client-ssd": ([], SERVER_SIDE_DIFF),
    "server-ssd": (["ServerSideApply=true"], SERVER_SIDE_DIFF),
    "replace": (["Replace=true"], {}),
}


class Application:
    def __init__(
        self,
        argocd,
        name,
        sync_mode="client",
        *,
        home="argocd",
        server=IN_CLUSTER,
        target=None,
        repository=None,
        mode=None,
        **spec,
    ):
        self._argocd, self._admin, self._repository = argocd, argocd.admin, repository or argocd.repository
        # The cluster that it deploys to.
        self.target = target or argocd.admin
        self.name = self.namespace = name
        self._options, annotations = SYNC_MODES[sync_mode]
        self.manifest = reference("argoproj.io/v1alpha1", "Application", name, home, annotations=annotations.copy()) | {
            "spec": {
                "project": "default",
                "source": {"repoURL": self._repository.url, "path": name},
                "destination": {"server": server, "namespace": name},
                "syncPolicy": {"syncOptions": self._options},
                **spec,
            }
        }
        self.folder = self._repository.folder / name
        self.git = {}
        self.target.apply(reference("v1", "Namespace", name))
        if mode:
            self.set_mode(mode)

    def __getitem__(self, name):
        """The live object."""
        return self.target.get(self.git[name])

    def commit(self, *manifests):
        """Put manifests in Git, beside those that are there. Objects are known by their names."""
        for manifest in manifests:
            if "/namespaces/" in self.target.path({**manifest, "metadata": {"namespace": "x"}}, named=False):
                manifest["metadata"].setdefault("namespace", self.namespace)
            self.git[manifest["metadata"]["name"]] = manifest
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for name, manifest in self.git.items():
            (self.folder / f"{name}.json").write_text(json.dumps(manifest))
        return self.point_at_head()

    def point_at_head(self):
        # A fixed revision spares this Application the other tests' commits.
        self.revision = self.manifest["spec"]["source"]["targetRevision"] = self._repository.commit()
        self._admin.apply(self.manifest)
        return self

    def deploy(self, *manifests):
        self.commit(*manifests).sync()
        self.wait_for("Synced")
        return self

    def sync(self, retry=None, **options):
        for _ in range(3):
            state = self._attempt_sync(options, retry)
            # Replace fails on its own if a controller writes at that moment, and in Argo CD 3.1 when it creates a Role.
            if not (
                "Replace=true" in self._options and re.search("has been modified|already exists", state["message"])
            ):
                break
            time.sleep(0.3)
        results = state.get("syncResult", {}).get("resources", ())
        failures = [result["message"] for result in results if result.get("hookPhase") in ("Failed", "Error")]
        assert state["phase"] == "Succeeded", [state["message"], *failures]

    def _attempt_sync(self, options, retry):
        mark = secrets.token_hex(4)
        operation = {
            "info": [{"name": "mark", "value": mark}],
            "sync": {"revision": self.revision, "prune": True, "syncOptions": self._options, **options},
            "retry": retry or {},
        }

        def result():
            live = self.live()
            state = live.get("status", {}).get("operationState", {})
            if state.get("operation", {}).get("info") == operation["info"]:
                return state["phase"] in ("Succeeded", "Failed", "Error") and state
            if "operation" not in live:
                # Self-heal may start a sync at this moment, and would swallow a request that is merged into its own.
                unchanged = {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}}
                fresh = {"operationState": None}  # as Argo CD's API has it; else the two states are merged
                try:
                    self._admin.patch(self.manifest, unchanged | {"operation": operation, "status": fresh})
                except Refused as error:
                    if error.status != 409:
                        raise
            return False

        return self.wait(f"the sync of {self.name}", result, 120)

    def self_heal(self, on=True):
        policy = self.manifest["spec"]["syncPolicy"]
        policy.pop("automated", None)
        policy |= {"automated": {"selfHeal": True}} if on else {}
        self._admin.apply(self.manifest)

    def set_mode(self, mode):
        self.target.patch(
            reference("v1", "Namespace", self.namespace), {"metadata": {"labels": {"driftstamp.dev/mode": mode}}}
        )

    def live(self):
        return self._admin.get(self.manifest)

    def status(self):
        return self.live().get("status", {})

    def warning(self):
        """The text of driftstamp's condition."""
        conditions = self.status().get("conditions", ())
        return "".join(each["message"] for each in conditions if each["type"] == "ManualEditWarning")

    def out_of_sync(self):
        return {item["name"] for item in self.status().get("resources", ()) if item.get("status") != "Synced"}

    def compare_again(self):
        # Argo CD compares from its cache, which takes in changes in batches every 100 ms.
        time.sleep(0.3)
        self._ask_for_refresh()
        self.wait("a refresh", lambda: _REFRESH not in self.live()["metadata"].get("annotations", {}))

    def refresh(self):
        """Have Argo CD compare again, and return the names that are not Synced."""
        self.compare_again()
        errors = [condition for condition in self.status().get("conditions", ()) if "Error" in condition["type"]]
        assert not errors, errors
        return self.out_of_sync()

    def wait_for(self, wanted, seconds=40):
        def holds():
            sync = self.status().get("sync", {})
            return sync.get("status") == wanted and sync.get("revision") == self.revision

        try:
            self.wait(f"{self.name} to be {wanted}", holds, seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self.out_of_sync()} {self.status().get('conditions')}") from None

    def wait(self, what, holds, seconds=60):
        """For Argo CD's controller. It can miss a write to the Application that crosses one of its own."""
        for _ in range(seconds // _PATIENCE):
            with suppress(TimeoutError):
                return wait(what, holds, _PATIENCE)
            self._ask_for_refresh()
        raise TimeoutError(f"waited {seconds} s for {what}")

    def _ask_for_refresh(self):
        # The controller patches only what differs from its copy, which may be stale, so the old verdict goes.
        # The time makes each request a write that it hears of.
        status = {"sync": {"status": "Unknown"}, "resources": None, "observedAt": timestamp(time.time())}
        self._admin.patch(self.manifest, {"metadata": {"annotations": {_REFRESH: "normal"}}, "status": status})

    def diff(self, name):
        """The two sides of Argo CD's diff: the object as it is, and as a sync would leave it."""
        (item,) = self._argocd.call("GET", f"applications/{self.name}/managed-resources", name=name)["items"]
        return json.loads(item["normalizedLiveState"]), json.loads(item["predictedLiveState"])

    def in_ui(self, method, name, body=None, action="", **params):
        manifest = self.git[name]
        group, _, version = manifest["apiVersion"].rpartition("/")
        params |= {"resourceName": name, "group": group, "version": version, "kind": manifest["kind"]}
        params["namespace"] = manifest["metadata"].get("namespace", "")
        return self._argocd.call(method, f"applications/{self.name}/resource{action}", body, **params)

    def patch_in_ui(self, name, patch):
        return self.in_ui("POST", name, json.dumps(patch), patchType="application/merge-patch+json")

    def remove(self):
        try:
            self._admin.delete(self.manifest)
        except Refused as error:
            if error.status != 404:
                raise

"""An Application as teams run it: it follows a branch that others commit to as well, and may sync by itself."""

import copy
import json
import secrets
import time
from contextlib import suppress

from tests.sandbox.api import Refused, reference
from tests.sandbox.application import Application
from tests.sandbox.processes import wait
from tests.sandbox.repository import Repository
from webhook.model.times import timestamp

# Argo CD's own first pause is five seconds.
RETRY = {"limit": 5, "backoff": {"duration": "1s", "factor": 1}}
_ALWAYS_DENY = {"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"], "manualSync": True}


class TeamApp(Application):
    """`automated` is the sync policy's field. With `parent`, another Application deploys this one and heals it.

    With `generated`, an ApplicationSet does.
    """

    def __init__(
        self, argocd, name, sync_mode="client", *, automated=None, options=(), parent=False, generated=False, **spec
    ):
        repository = Repository(argocd.repository.folder.with_name(f"repository-{name}"))
        super().__init__(argocd, name, sync_mode, home=name if parent else "argocd", repository=repository, **spec)
        self._options = [*self._options, *options]
        self.heals, self.is_window_closed = bool(automated and automated.get("selfHeal")), False
        policy = {"syncOptions": self._options, "retry": RETRY} | (
            {} if automated is None else {"automated": automated}
        )
        self.manifest["spec"] |= {"project": name, "syncPolicy": policy}
        self.manifest["spec"]["source"]["targetRevision"] = "main"
        self._project = reference("argoproj.io/v1alpha1", "AppProject", name, "argocd")
        usual = self._admin.get(reference("argoproj.io/v1alpha1", "AppProject", "default", "argocd"))
        self._admin.create(self._project | {"spec": usual["spec"]})
        self.parent = TeamApp(argocd, f"{name}-parent", automated={"selfHeal": True}) if parent else None
        self._is_made, self._set = False, None
        if generated:
            argocd.start_application_sets()
            self._set = reference("argoproj.io/v1alpha1", "ApplicationSet", name, "argocd")

    def point_at_head(self):
        self.revision = self._repository.commit()
        if not self._is_made:
            self._is_made = True
            if self.parent:
                self.parent.deploy(copy.deepcopy(self.manifest))
            elif self._set:
                metadata = {key: self.manifest["metadata"][key] for key in ("name", "annotations")}
                template = {"metadata": metadata, "spec": self.manifest["spec"]}
                generators = [{"list": {"elements": [{"only": "one"}]}}]
                self._admin.apply(self._set | {"spec": {"generators": generators, "template": template}})
                wait("the generated Application", lambda: self._admin.find(self.manifest))
            else:
                self._admin.apply(self.manifest)
        return self

    def deploy(self, *manifests):
        self.commit(*manifests)
        if "automated" not in self.manifest["spec"]["syncPolicy"]:
            self.sync()
        # On a busy machine Argo CD's cache can lag for longer than one comparison.
        wait(f"{self.name} to be Synced", lambda: not self.settle())
        return self

    def sync(self, **options):
        super().sync(retry=RETRY, **options)

    def commit_elsewhere(self):
        """Commit to another team's folder, and let Argo CD see it."""
        (self._repository.folder / "elsewhere").write_text(secrets.token_hex(4))
        self.point_at_head().settle()
        return self

    def close_window(self, closed=True):
        self._admin.patch(self._project, {"spec": {"syncWindows": [_ALWAYS_DENY] if closed else None}})
        self.is_window_closed = closed

    def settle(self, seconds=90):
        """Wait until Argo CD has compared the head and has no sync left to run. Return what is not Synced."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            earlier = self.status().get("operationState")
            self.compare_again()
            live = self.live()
            status = live["status"]
            if "operation" in live or status.get("operationState", {}).get("phase") == "Running":
                self.wait("the sync to end", lambda: "operation" not in self.live())
            elif status.get("operationState") != earlier:
                continue  # Argo CD's cache may not have had that sync's writes yet
            elif (
                status["sync"].get("revision") == self.revision
                and status["sync"]["status"] != "Unknown"
                and status.get("resources")
            ):
                will_heal = (
                    self.heals
                    and not self.is_window_closed
                    and status.get("operationState", {}).get("phase") == "Succeeded"
                )
                if status["sync"]["status"] == "Synced" or not will_heal:
                    return {item["name"] for item in status["resources"] if item.get("status") == "OutOfSync"}
        raise TimeoutError(f"{self.name} did not settle: {json.dumps(self.status())}")

    def sync_again(self):
        """Wait for self-heal to have synced the head from start to end, in an Application that stays OutOfSync."""
        self.compare_again()
        earlier = timestamp(time.time())

        def is_done():
            state = self.status().get("operationState", {})
            is_new = (
                state.get("startedAt", "") >= earlier and state.get("syncResult", {}).get("revision") == self.revision
            )
            return is_new and state["phase"] == "Succeeded"

        self.wait("another sync", is_done)

    def full_syncs(self):
        """How many syncs of the whole Application have succeeded. Each runs the hooks."""
        return self.status()["history"][-1]["id"] + 1

    def last_sync(self):
        return self.status()["operationState"]

    def _may_delete(self):
        with suppress(Refused):
            return self._admin.delete(self.manifest, dryRun="All")
        return not self._admin.find(self.manifest)

    def remove(self):
        if self.parent:
            self.parent.remove()
            self.set_mode("off")
            wait("the mode", self._may_delete)
        if self._set:
            self._admin.delete(self._set)
        super().remove()
        self._admin.delete(self._project)

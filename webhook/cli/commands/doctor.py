"""`doctor`: each check returns its findings, and each finding says how to fix it."""

import base64
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cryptography import x509

from certs.material import is_issued_by
from webhook.argo import forecast
from webhook.cli import terminal
from webhook.cli.session import Session
from webhook.cluster.authorization import may
from webhook.cluster.certificates import REGISTRATION_KINDS, SECRET, registration_path
from webhook.cluster.client import MERGE_PATCH, ApiError, Cluster, api_path
from webhook.cluster.siblings import Siblings
from webhook.context.facts import Facts
from webhook.context.identity import SERVICE_ACCOUNT
from webhook.context.policy import Policy
from webhook.fate.forced import forced_holds
from webhook.model import names
from webhook.model.record import stored_record
from webhook.model.resource import Resource
from webhook.model.review import UserInfo
from webhook.model.settings import MODES

# What is wrong, and what to do.
Findings = AsyncIterator[tuple[str, str]]

_REINSTALL = "install the chart again, or apply deploy/install.yaml"
_SEE_LOGS = "see `kubectl -n {} logs deploy/driftstamp`"
# What this check finds is safe as it is, so it fails nothing.
_ADVICE = "Applications whose settings force a hold"
_COMPONENTS = {"argocd-application-controller": "argocd", "argocd-server": "ui"}
_RIGHTS = (
    ("watch", "", "namespaces", ""),
    ("watch", "", "configmaps", "argocd-cm"),
    ("watch", "argoproj.io", "applications", ""),
    ("watch", "argoproj.io", "appprojects", ""),
    ("watch", "apiextensions.k8s.io", "customresourcedefinitions", ""),
    ("watch", names.GROUP, "unlocks", ""),
    ("watch", names.GROUP, "recentedits", ""),
    ("watch", names.GROUP, "historygaps", ""),
    ("watch", names.GROUP, "driftedobjects", ""),
    ("create", "authorization.k8s.io", "subjectaccessreviews", ""),
    ("create", "", "events", ""),
    ("list", "apps", "deployments", ""),
)


class _Doctor:
    def __init__(self, session: Session, cluster: Cluster, policy: Policy, facts: Facts) -> None:
        self._session, self._cluster, self._policy, self._facts = session, cluster, policy, facts
        self._settings, self._hooks = policy.settings, list[Any]()
        self._logs = _SEE_LOGS.format(policy.settings.namespace)

    async def registration(self) -> Findings:
        for plural in REGISTRATION_KINDS:
            found = await self._cluster.find(registration_path(plural))
            self._hooks += found.get("webhooks", []) if found else []
            if found is None:
                yield f"{plural}/driftstamp is missing", _REINSTALL
        for hook in self._hooks:
            if hook["name"].startswith("record.") and (hook["failurePolicy"] != "Ignore" or hook["timeoutSeconds"] > 2):
                yield "the recorder does not fail open within two seconds", _REINSTALL
        if await self._cluster.find(api_path("v1", "services", self._settings.namespace, "driftstamp")) is None:
            yield "the Service is missing", _REINSTALL
        for namespace, label in self._facts.mode_labels.items():
            if label not in MODES:
                yield (
                    f"namespace {namespace} has the unknown mode {label!r}",
                    f"label it with one of {', '.join(MODES)}",
                )

    async def certificates(self) -> Findings:
        secret = await self._cluster.find(api_path("v1", "secrets", self._settings.namespace, SECRET))
        leaves = _certificates((secret or {}).get("data", {}).get("tls.crt"))
        now, is_self_made = datetime.now(UTC), not self._settings.tls.directory
        heal = (
            f"a running replica repairs this within seconds; {self._logs}"
            if is_self_made
            else "renew the mounted certificate"
        )
        if is_self_made and not (leaves and leaves[0].not_valid_after_utc > now):
            yield "the serving certificate is missing or has expired", heal
        for bundle in {hook["clientConfig"].get("caBundle") for hook in self._hooks}:
            authorities = [ca for ca in _certificates(bundle) if ca.not_valid_after_utc > now]
            if not authorities:
                yield "a webhook's caBundle holds no valid CA", heal
            elif is_self_made and leaves and not any(is_issued_by(leaves[0], ca) for ca in authorities):
                yield "a webhook's caBundle did not issue the serving certificate", heal

    async def rights(self) -> Findings:
        for verb, group, resource, name in _RIGHTS:
            if not await self._may(verb, group, resource, name):
                yield f"the server may not {verb} {resource}", _REINSTALL
        if not await self._may("create", names.GROUP, "manualedits", "", self._settings.namespace):
            yield "the server may not write the history", _REINSTALL
        if await self._may("get", "", "secrets", ""):
            yield "the server may read every Secret", "remove the binding or the rbac.confirm entry that allows it"

    async def argo_cd(self) -> Findings:
        argo, settings = self._facts.argo, self._settings.argocd
        self._need("argocd-cm", "applications")
        if argo.config is None and not settings.hub_kubeconfig:
            fix = "set argocd.namespace, or hubKubeconfigSecret if Argo CD runs in another cluster"
            yield f"there is no argocd-cm in namespace {settings.namespace}, so every edit is held", fix
        if argo.tracking_method not in ("annotation", "label", "annotation+label"):
            yield f"the tracking method {argo.tracking_method!r} is unknown", "correct it in argocd-cm"
        for key in argo.config.unreadable if argo.config else ():
            yield f"{key} in argocd-cm can't be read, so every edit is held", "correct its YAML"
        if argo.version and argo.is_too_old:
            yield (
                f"Argo CD {argo.version[0]}.{argo.version[1]} is older than 3.1, so every edit is held",
                "upgrade Argo CD",
            )

    async def forced_holds(self) -> Findings:
        self._need("argocd-cm", "applications")
        argo, siblings = self._facts.argo, Siblings(self._cluster, dict(self._facts.argo.apps))
        for key, app in sorted(argo.apps.items()):
            if forecast.may_replace_others(app, argo, None, time.time()):
                await siblings.inspect(app)
            for what, remedy in dict.fromkeys(forced_holds(siblings.apps[key], argo, self._policy, time.time())):
                yield f"{argo.instance_name(app)}: {what}", remedy

    async def identities(self) -> Findings:
        namespace = self._settings.argocd.namespace
        selector = {"labelSelector": f"app.kubernetes.io/name in ({','.join(_COMPONENTS)})"}
        for plural in ("statefulsets", "deployments"):
            for workload in (await self._cluster.get(api_path("apps/v1", plural, namespace), selector))["items"]:
                role = _COMPONENTS[workload["metadata"]["labels"]["app.kubernetes.io/name"]]
                account = workload["spec"]["template"]["spec"].get("serviceAccountName", "default")
                user = f"{SERVICE_ACCOUNT}{namespace}:{account}"
                groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
                if self._policy.identities.classify(user, groups, "").role != role:
                    yield (
                        f"{workload['metadata']['name']} runs as {user}, which is not known as such",
                        f"add it to identities.{role}.users",
                    )

    async def stamping(self) -> Findings:
        probe = {
            "apiVersion": names.API_VERSION,
            "kind": "Unlock",
            "metadata": {"name": "doctor"},
            "spec": {"reason": "doctor", "duration": "1s"},
        }
        try:
            path = api_path(names.API_VERSION, "unlocks", self._settings.namespace)
            await self._cluster.request("POST", path, probe, params={"dryRun": "All"})
        except ApiError as error:
            yield (
                f"the API server gets no answer from driftstamp: {error}",
                f"check that a replica is ready; {self._logs}",
            )
            return
        sample = await self._tracked_object()
        if sample is None:
            yield "there is no tracked object to try an edit on", "sync an Application, and run doctor again"
            return
        patch = {"metadata": {"annotations": {"doctor.driftstamp.dev/probe": "1"}}}
        # With a person's tool as its manager, the edit is manual even from a service account.
        params = {"dryRun": "All", "fieldManager": "kubectl-driftstamp"}
        try:
            edited = await self._cluster.request("PATCH", sample, patch, params=params, content_type=MERGE_PATCH)
        except ApiError as error:
            if "refuses manual edits" not in str(error):
                raise
            return
        record = stored_record(Resource.parse(edited))
        if not record or not any("doctor.driftstamp.dev" in change.path for change in record.changes):
            yield f"a dry-run edit of {sample} was not stamped", "run `driftstamp explain` on that object"

    def _need(self, *caches: str) -> None:
        if lacking := [name for name in caches if name in self._session.unknown]:
            raise ApiError(403, f"you may not read {', '.join(lacking)}")

    async def _tracked_object(self) -> str | None:
        for name in ("configmaps", "deployments.apps", "services", "serviceaccounts", "statefulsets.apps"):
            kind = (await self._session.catalogue()).resolve(name)
            async for raw in self._cluster.items(kind.path(), metadata_only=True):
                resource = Resource.parse(raw, kind.api_version, kind.kind)
                is_watched = self._policy.mode(resource.meta.namespace, self._facts) != "off"
                if is_watched and not isinstance(self._facts.argo.track(resource), str):
                    return kind.path(resource.meta.namespace, resource.meta.name)
        return None

    async def _may(self, verb: str, group: str, resource: str, name: str, namespace: str = "") -> bool:
        server = UserInfo(self._policy.own_user, ["system:serviceaccounts"])
        return await may(
            self._cluster, server, verb=verb, group=group, resource=resource, name=name, namespace=namespace
        )


def _certificates(encoded: str | None) -> list[x509.Certificate]:
    with suppress(ValueError):
        return x509.load_pem_x509_certificates(base64.b64decode(encoded or ""))
    return []


async def doctor(session: Session) -> int:
    policy = await session.policy()
    checks = _Doctor(session, await session.cluster(), policy, await session.facts(policy))
    is_well = True
    for title, check in {
        "registration": checks.registration,
        "certificates": checks.certificates,
        "rights": checks.rights,
        "Argo CD's version and tracking method": checks.argo_cd,
        "Argo CD's identities": checks.identities,
        "stamping, by a dry run": checks.stamping,
        _ADVICE: checks.forced_holds,
    }.items():
        verdict, colour = ("note", "yellow") if title == _ADVICE else ("FAIL", "red")
        try:
            findings = [finding async for finding in check()]
        except ApiError as error:
            findings = [(f"it can't be checked: {error}", "run doctor as a cluster admin")]
        if findings or title != _ADVICE:
            terminal.line(f"{verdict if findings else 'ok  '}  {title}", colour if findings else "green")
        for problem, fix in findings:
            terminal.line(f"      {problem}")
            terminal.line(f"      Fix: {fix}")
        is_well &= not findings or title == _ADVICE
    return int(not is_well)

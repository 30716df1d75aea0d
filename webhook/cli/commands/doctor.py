"""`doctor`: each check returns its findings, and each finding says how to fix it."""

import base64
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cryptography import x509

from certs.material import is_issued_by
from webhook.argo import claims
from webhook.cli import terminal
from webhook.cli.argo_checks import ArgoChecks, Finding, Findings
from webhook.cli.session import Session
from webhook.cluster.authorization import may
from webhook.cluster.certificates import REGISTRATION_KINDS, SECRET, registration_path
from webhook.cluster.client import MERGE_PATCH, ApiError, Cluster, api_path
from webhook.context.facts import Facts
from webhook.context.policy import Policy
from webhook.model import names
from webhook.model.record import stored_record
from webhook.model.resource import Resource
from webhook.model.review import UserInfo
from webhook.model.settings import MODES

_REINSTALL = "install the chart again, or apply deploy/install.yaml"
_SEE_LOGS = "see `kubectl -n {} logs deploy/driftstamp`"
# It is left out where it finds nothing.
_ADVICE = "Applications whose settings force a hold"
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
                yield Finding(f"{plural}/driftstamp is missing", _REINSTALL)
        for hook in self._hooks:
            if hook["name"].startswith("record.") and (hook["failurePolicy"] != "Ignore" or hook["timeoutSeconds"] > 2):
                yield Finding("the recorder does not fail open within two seconds", _REINSTALL)
        if await self._cluster.find(api_path("v1", "services", self._settings.namespace, "driftstamp")) is None:
            yield Finding("the Service is missing", _REINSTALL)
        for namespace, label in self._facts.mode_labels.items():
            if label not in MODES:
                yield Finding(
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
            yield Finding("the serving certificate is missing or has expired", heal)
        for bundle in {hook["clientConfig"].get("caBundle") for hook in self._hooks}:
            authorities = [ca for ca in _certificates(bundle) if ca.not_valid_after_utc > now]
            if not authorities:
                yield Finding("a webhook's caBundle holds no valid CA", heal)
            elif is_self_made and leaves and not any(is_issued_by(leaves[0], ca) for ca in authorities):
                yield Finding("a webhook's caBundle did not issue the serving certificate", heal)

    async def rights(self) -> Findings:
        for verb, group, resource, name in _RIGHTS:
            if not await self._may(verb, group, resource, name):
                yield Finding(f"the server may not {verb} {resource}", _REINSTALL)
        if not await self._may("create", names.GROUP, "manualedits", "", self._settings.namespace):
            yield Finding("the server may not write the history", _REINSTALL)
        if await self._may("get", "", "secrets", ""):
            yield Finding(
                "the server may read every Secret", "remove the binding or the rbac.confirm entry that allows it"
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
            yield Finding(
                f"the API server gets no answer from driftstamp: {error}",
                f"check that a replica is ready; {self._logs}",
            )
            return
        sample = await self._tracked_object()
        if sample is None:
            yield Finding("there is no tracked object to try an edit on", "sync an Application, and run doctor again")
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
            yield Finding(f"a dry-run edit of {sample} was not stamped", "run `driftstamp explain` on that object")

    async def _tracked_object(self) -> str | None:
        for name in ("configmaps", "deployments.apps", "services", "serviceaccounts", "statefulsets.apps"):
            kind = (await self._session.catalogue()).resolve(name)
            async for raw in self._cluster.items(kind.path(), metadata_only=True):
                resource = Resource.parse(raw, kind.api_version, kind.kind)
                is_watched = self._policy.mode(resource.meta.namespace, self._facts) != "off"
                if is_watched and not isinstance(claims.claim(self._facts.argo, resource), str):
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
    known = session, await session.cluster(), policy, await session.facts(policy)
    checks, of_argo = _Doctor(*known), ArgoChecks(*known)
    is_well = True
    for title, check in {
        "registration": checks.registration,
        "certificates": checks.certificates,
        "rights": checks.rights,
        "Argo CD's version and tracking method": of_argo.installations,
        "Argo CD's identities": of_argo.identities,
        "stamping, by a dry run": checks.stamping,
        _ADVICE: of_argo.forced_holds,
    }.items():
        findings = []
        try:
            async for finding in check():
                findings.append(finding)
        except ApiError as error:
            findings.append(Finding(f"it can't be checked: {error}", "run doctor as a cluster admin", title == _ADVICE))
        has_failed = not all(finding.is_note for finding in findings)
        verdict, colour = ("FAIL", "red") if has_failed else ("note", "yellow") if findings else ("ok  ", "green")
        if findings or title != _ADVICE:
            terminal.line(f"{verdict}  {title}", colour)
        for finding in findings:
            terminal.line(f"      {finding.problem}")
            terminal.line(f"      Fix: {finding.fix}")
        is_well &= not has_failed
    return int(not is_well)

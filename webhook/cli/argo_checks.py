"""`doctor`'s checks of Argo CD: its installations, the identities that it writes as, and its Applications' settings."""

import time
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

import msgspec

from webhook.argo import forecast
from webhook.argo.components import Component
from webhook.argo.config import NEWEST_TESTED, OLDEST_SUPPORTED
from webhook.argo.tracking import Installation
from webhook.cli.session import Session
from webhook.cluster.client import ApiError, Cluster
from webhook.cluster.siblings import Siblings
from webhook.context import unnamed
from webhook.context.facts import Facts
from webhook.context.identity import SERVICE_ACCOUNT
from webhook.context.policy import Policy
from webhook.fate.forced import forced_holds
from webhook.history.manual_edits import ORIGINAL, PREFIX, ManualEdit, Shelf
from webhook.model.times import timestamp

# For each part of Argo CD, the role that its account must have, and the setting that gives it.
_CLASSES = {"application-controller": ("argocd", "argocd"), "server": ("ui", "ui"), "agent": ("agent", "agents")}
_RECENT_SECONDS = 7 * 86400


class Finding(NamedTuple):
    problem: str
    fix: str
    # It is safe as it is, or could not be told, and so fails nothing.
    is_note: bool = False


Findings = AsyncIterator[Finding]


class ArgoChecks:
    def __init__(self, session: Session, cluster: Cluster, policy: Policy, facts: Facts) -> None:
        self._session, self._cluster, self._policy, self._argo = session, cluster, policy, facts.argo
        self._is_remote = bool(policy.settings.argocd.hub_kubeconfig)
        # With a hub that only the server may read, there is none.
        self._found = [each for each in (facts.argo, *facts.argo.others.values()) if each.config]

    async def installations(self) -> Findings:
        self._need("argocd-cm", "applications")
        argo = self._argo
        if not self._found and self._is_remote:
            yield Finding(
                "Argo CD is on a hub, which was not read", "pass --config with a hubKubeconfig of your own", True
            )
        elif not self._found:
            fix = "set argocd.namespace, or hubKubeconfigSecret if Argo CD runs in another cluster"
            yield Finding(f"there is no argocd-cm in namespace {argo.namespace}, so every edit is held", fix)
        elif argo.config is None and not self._is_remote:
            problem = f"Argo CD runs in {', '.join(argo.others)}, and not in {argo.namespace}"
            yield Finding(problem, "set argocd.namespace, so that its Applications go by their plain names", True)
        for installation in self._found:
            for finding in _about(installation):
                yield finding

    async def identities(self) -> Findings:
        self._need("argocd-statefulsets", "argocd-deployments")
        if not self._found:
            yield Finding(
                "no Argo CD was found whose accounts could be checked", "sync once, and run doctor again", True
            )
        for installation in self._found:
            if not any(each.part == "application-controller" for each in installation.components):
                problem = (
                    f"no application controller was found in {installation.namespace}, so its account is not checked"
                )
                yield Finding(
                    problem, "label it app.kubernetes.io/part-of=argocd and component=application-controller", True
                )
            # On a hub, these accounts write to the hub alone.
            for component in () if installation.is_hub else installation.components:
                if finding := self._about_account(component):
                    yield finding
        async for finding in self._unnamed():
            yield finding

    async def forced_holds(self) -> Findings:
        self._need("argocd-cm", "applications")
        siblings = Siblings(self._cluster, dict(self._argo.apps))
        for key, app in sorted(self._argo.apps.items()):
            argo = self._argo.running(app)
            if forecast.may_replace_others(app, argo, None, time.time()):
                await siblings.inspect(app)
            for what, remedy in dict.fromkeys(forced_holds(siblings.apps[key], argo, self._policy, time.time())):
                yield Finding(f"{self._argo.instance_name(app)}: {what}", remedy, True)

    def _about_account(self, component: Component) -> Finding | None:
        assert component.part
        user = f"{SERVICE_ACCOUNT}{component.namespace}:{component.account}"
        groups = ["system:serviceaccounts", f"system:serviceaccounts:{component.namespace}"]
        role, setting = _CLASSES[component.part]
        if self._policy.identities.classify(user, groups, "").role == role:
            return None
        return Finding(
            f"{component.name} runs as {user}, which is not known as such", f"add it to identities.{setting}.users"
        )

    async def _unnamed(self) -> Findings:
        """Name the users that have lately written as Argo CD does, and that no setting names yet."""
        shelf, since = Shelf(ORIGINAL, self._policy.settings.namespace), timestamp(time.time() - _RECENT_SECONDS)
        latest: dict[str, tuple[str, str]] = {}
        async for raw in self._cluster.items(shelf.path(), {"labelSelector": f"{PREFIX}identity=unnamed"}):
            entry = msgspec.json.decode(raw, type=ManualEdit).spec
            if entry.time >= since and not self._policy.identities.classify(entry.user, [], "").is_configured:
                setting = unnamed.setting_for(entry.user)
                latest[setting] = max(latest.get(setting, ("", "")), (entry.time, entry.user))
        for setting, (when, user) in sorted(latest.items()):
            yield Finding(
                f"{user} wrote as Argo CD's sync does, last at {when}, and no setting names it",
                f"if it is Argo CD, set {setting}; if it is a person, list it in identities.people.users",
            )

    def _need(self, *caches: str) -> None:
        if lacking := [name for name in caches if name in self._session.unknown]:
            raise ApiError(403, f"you may not read {', '.join(lacking)}")


def _about(argo: Installation) -> Iterator[Finding]:
    assert argo.config
    where = f"in {argo.namespace}"
    if argo.tracking_method not in ("annotation", "label", "annotation+label"):
        yield Finding(f"the tracking method {argo.tracking_method!r} {where} is unknown", "correct it in argocd-cm")
    for key in argo.config.unreadable:
        yield Finding(f"{key} in argocd-cm {where} can't be read, so every edit is held", "correct its YAML")
    if argo.version is None:
        yield Finding(f"the version of Argo CD {where} is unknown", "set argocd.version", True)
    elif argo.is_too_old:
        problem = (
            f"Argo CD {_spell(argo.version)} {where} is older than {_spell(OLDEST_SUPPORTED)}, so every edit is held"
        )
        yield Finding(problem, "upgrade Argo CD")
    elif argo.version > NEWEST_TESTED:
        problem = (
            f"Argo CD {_spell(argo.version)} {where} is newer than {_spell(NEWEST_TESTED)}, the last that was tested"
        )
        yield Finding(problem, "start in audit mode, and try one namespace first", True)


def _spell(version: tuple[int, int]) -> str:
    return "{}.{}".format(*version)

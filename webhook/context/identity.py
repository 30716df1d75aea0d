"""Who is writing. The chart's `driftstamp.manual` condition follows the same steps."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from webhook.model.settings import Identities, IdentityClass

Role = Literal["argocd", "ui", "agent", "person", "shared", "pipeline", "controller"]

SERVICE_ACCOUNT = "system:serviceaccount:"
_ROLES: dict[str, Role] = {
    "argocd": "argocd",
    "ui": "ui",
    "agents": "agent",
    "people": "person",
    "shared": "shared",
    "pipelines": "pipeline",
    "controllers": "controller",
}
_MANUAL = frozenset({"ui", "person", "shared", "pipeline"})


class Actor(NamedTuple):
    role: Role
    rule: str
    # It writes as Argo CD's sync does, and no setting says whether it is that.
    is_unnamed: bool = False

    @property
    def identity(self) -> str:
        """Its class, as the history has it."""
        return "unnamed" if self.is_unnamed else self.role

    @property
    def is_configured(self) -> bool:
        return self.rule.startswith("identities.")

    @property
    def is_manual(self) -> bool:
        return self.role in _MANUAL

    @property
    def is_shared(self) -> bool:
        return self.role in ("ui", "shared")


_PERSON = Actor("person", "no rule names this user, and it is no system identity")
_OPERATOR = Actor("controller", "a service account that writes with no person's tool")
_SYSTEM = Actor("controller", "a system: identity")
_ARGO_UI = Actor("ui", "Argo CD's identity, writing with its UI's field manager")
_ARGO_DIFF = Actor("argocd", "the dry run of a diff that the Argo CD UI shows")


def glob(pattern: str) -> str:
    """Turn a pattern into a regular expression. `*` is the only wildcard, here and in the chart."""
    return re.escape(pattern).replace(r"\*", ".*")


def _first_match(lists: Sequence[Iterable[str]]) -> Callable[[str], int | None]:
    """Return a function that gives the index of the first list with a pattern for a text."""
    match = re.compile("|".join(f"({'|'.join(map(glob, globs)) or '(?!)'})" for globs in lists)).fullmatch
    return lambda text: found.lastindex - 1 if (found := match(text)) and found.lastindex else None


class Classifier:
    def __init__(self, configured: Identities, built_in: Identities) -> None:
        classes: list[tuple[Role, str, IdentityClass]] = [
            (role, f"{source}identities.{name}", getattr(layer, name))
            for source, layer in (("", configured), ("built-in ", built_in))
            for name, role in _ROLES.items()
        ]
        self._classes = classes
        self._by_user = _first_match([patterns.users for *_, patterns in classes])
        self._by_group = _first_match([patterns.groups for *_, patterns in classes])
        self._by_manager = _first_match([patterns.managers for *_, patterns in classes])

    def classify(self, user: str, groups: Sequence[str], manager: str, *, dry_run: bool = False) -> Actor:
        listed, by = self._by_user(user), "users"
        for group in groups:
            index = self._by_group(group)
            if index is not None and (listed is None or index < listed):
                listed, by = index, "groups"
        if listed is not None:
            actor = self._actor(listed, by)
            if actor.role == "argocd" and self.role_of_manager(manager) == "ui":
                return _ARGO_UI
            if actor.role == "ui" and dry_run and self.role_of_manager(manager) == "argocd":
                return _ARGO_DIFF
            return actor
        if user.startswith(SERVICE_ACCOUNT):
            # Clients choose their manager, so it counts only where the identity alone would be excused.
            index = self._by_manager(manager)
            return _OPERATOR if index is None else self._actor(index, "managers")
        return _SYSTEM if user.startswith("system:") else _PERSON

    def role_of_manager(self, manager: str) -> Role | None:
        index = self._by_manager(manager)
        return None if index is None else self._classes[index][0]

    def is_persons_tool(self, manager: str) -> bool:
        return self.role_of_manager(manager) in _MANUAL

    def _actor(self, index: int, by: str) -> Actor:
        role, source, _ = self._classes[index]
        return Actor(role, f"{source}.{by}")

"""How Argo CD syncs one object."""

from enum import Enum, auto
from typing import NamedTuple

from webhook.argo.application import Application
from webhook.model import names
from webhook.model.resource import Resource

_OPTIONS = "argocd.argoproj.io/sync-options"


class Method(Enum):
    # Removes what last-applied has and Git lacks.
    CLIENT_SIDE = auto()
    # Removes what Argo CD's entry in managedFields owns alone and Git lacks.
    SERVER_SIDE = auto()
    # Removes all that Git lacks.
    REPLACE = auto()


class Sync(NamedTuple):
    method: Method


def own_options(resource: Resource) -> set[str]:
    return {option.strip() for option in resource.annotations.get(_OPTIONS, "").split(",")}


def sync_of(resource: Resource, app: Application | None) -> Sync:
    """Read the sync options of the Application and of the object. Only the object's can turn one off."""
    own = own_options(resource)
    options = own.union(app.sync_options if app else _guessed_options(resource))
    if "Replace=true" in options:
        method = Method.REPLACE
    elif "ServerSideApply=true" in options and "ServerSideApply=false" not in own:
        method = Method.SERVER_SIDE
    else:
        method = Method.CLIENT_SIDE
    return Sync(method)


def _guessed_options(resource: Resource) -> tuple[str, ...]:
    """Return the options that would have left the traces on an object whose Application is unknown."""
    if any(entry.is_argo_apply and entry.claims(names.TRACKING_PATH) for entry in resource.managers):
        return ("ServerSideApply=true",)
    if names.LAST_APPLIED in resource.annotations:
        return ()
    return ("ServerSideApply=true",) if any(entry.is_argo_apply for entry in resource.managers) else ("Replace=true",)

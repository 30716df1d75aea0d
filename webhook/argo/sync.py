"""How Argo CD syncs one object."""

from enum import Enum, auto
from typing import NamedTuple

from webhook.argo.application import Application
from webhook.model import names
from webhook.model.resource import Resource

FORCE, REPLACE = "Force=true", "Replace=true"
RESPECT_IGNORED, OUT_OF_SYNC_ONLY = "RespectIgnoreDifferences=true", "ApplyOutOfSyncOnly=true"
_SERVER_SIDE = "ServerSideApply=true"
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
    # It may delete the object and make it again.
    force: bool
    # It leaves ignored fields as they are, even those that Git declares.
    respects_ignored: bool
    # It passes over the object while that is in sync.
    skips_synced: bool
    # It takes over all that these managers own before a server-side apply.
    migrated_managers: tuple[str, ...]


def own_options(resource: Resource) -> set[str]:
    return {option.strip() for option in resource.annotations.get(_OPTIONS, "").split(",")}


def sync_of(in_git: Resource, live: Resource, app: Application | None) -> Sync:
    """Read the sync options of the Application and of the object. Only the object's can turn one off.

    `in_git` is the version that best shows Git's options. Argo CD also obeys Force and Replace on the `live` one.
    """
    of_app = app.sync_options if app else _guessed_options(in_git)
    own = own_options(in_git) | (own_options(live) & {FORCE, REPLACE})
    options = own.union(of_app)
    if REPLACE in options:
        method = Method.REPLACE
    elif _SERVER_SIDE in options and "ServerSideApply=false" not in own:
        method = Method.SERVER_SIDE
    else:
        method = Method.CLIENT_SIDE
    migrated = (
        (names.MIGRATED_MANAGER, app.migrated_manager) if app and app.migrated_manager else (names.MIGRATED_MANAGER,)
    )
    return Sync(method, FORCE in options, RESPECT_IGNORED in of_app, OUT_OF_SYNC_ONLY in of_app, migrated)


def _guessed_options(resource: Resource) -> tuple[str, ...]:
    """Return the options that would have left the traces on an object whose Application is unknown."""
    if any(entry.is_argo_apply and entry.claims(names.TRACKING_PATH) for entry in resource.managers):
        return (_SERVER_SIDE,)
    if names.LAST_APPLIED in resource.annotations:
        return ()
    return (_SERVER_SIDE,) if any(entry.is_argo_apply for entry in resource.managers) else (REPLACE,)

"""Writes that may be Argo CD's, from an identity that no setting names as Argo CD, such as a cloud role.

Anyone can claim Argo CD's field manager. So a write passes for a sync only where nothing tells the two apart, and
then it still enters the history.
"""

import re

from webhook.argo.applied import last_applied
from webhook.argo.sync import Method
from webhook.context.defaults import is_default
from webhook.context.identity import Actor
from webhook.context.tracked import TrackedObject
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, same
from webhook.model import names
from webhook.model.review import Review

_UNNAMED = Actor("argocd", "it writes as Argo CD's sync does, and no setting names it", is_unnamed=True)
_LAST_TO_MIGRATE_AS_KUBECTL = (3, 3)
_MANAGERS = frozenset({"", names.MIGRATED_MANAGER, *names.ARGO_MANAGERS})
_RBAC = "rbac.authorization.k8s.io"
_SESSION = re.compile(r"(:assumed-role/.+/)[^/]+$")


def as_argo_cd(review: Review, obj: TrackedObject, actor: Actor, *, is_locked_out: bool) -> Actor | None:
    """Return who is writing if that may be Argo CD, although it would otherwise be taken for a person."""
    if not may_be_argo_cd(review, obj, actor):
        return None
    # An object that moves is written by its new Application's sync.
    is_moving = any(obj.argo.is_tracking_field(found.path) and found.new is not ABSENT for found in obj.differences)
    app = None if review.dry_run or is_moving else obj.app
    if app and not (review.is_during_sync or app.last_sync.is_running):
        return None
    # Block mode can't take a field manager for proof.
    if is_locked_out:
        return actor._replace(is_unnamed=True)
    return _UNNAMED if app or not _departs_from_manifest(review, obj) else None


def is_in_doubt(review: Review, actor: Actor) -> bool:
    """Tell whether the request alone leaves open that Argo CD has sent it."""
    return (
        review.manager in _MANAGERS
        and actor.role in ("person", "shared", "pipeline")
        and not (actor.is_configured or review.request.sub_resource)
    )


def may_be_argo_cd(review: Review, obj: TrackedObject, actor: Actor) -> bool:
    """Tell whether the write is of a kind that a sync makes."""
    if not is_in_doubt(review, actor):
        return False
    if review.manager == names.MIGRATED_MANAGER or actor.role == "pipeline":
        return _is_migration(review, obj)
    old = review.old
    if review.operation == "DELETE":
        return bool(obj.app and obj.app.would_prune(old.group, old.kind, old.meta.namespace, old.meta.name))
    if review.declared_manager:
        return review.declared_manager == names.ARGO_MANAGER
    # A replacement that only removes fields leaves no sign of its manager. It drops the record too.
    is_replacement = obj.sync.method is Method.REPLACE and names.RECORD not in review.new.annotations
    is_argos = review.operation == "UPDATE" and any(entry.is_argo for entry in old.managers)
    return bool(review.manager) or (is_replacement and is_argos)


def setting_for(user: str) -> str:
    """Return the setting that names a user as Argo CD. An AWS role gets a new session name at each sign-in."""
    pattern = _SESSION.sub(r"\1*", user)
    return f'settings.identities.argocd.users: ["{pattern}"]'


def _is_migration(review: Review, obj: TrackedObject) -> bool:
    """Recognise Argo CD 3.1.0 to 3.3.1, which applies under kubectl's name before its first server-side apply."""
    version, manifest = obj.argo.version, review.new.annotations.get(names.LAST_APPLIED, "")
    return (
        (version <= _LAST_TO_MIGRATE_AS_KUBECTL if version else obj.app is not None)
        and review.operation == "UPDATE"
        and review.manager == names.MIGRATED_MANAGER
        and not review.dry_run
        and obj.sync.method is Method.SERVER_SIDE
        and names.TRACKING_ID in manifest
        and '"resourceVersion"' not in manifest
        and any(entry.manager == names.MIGRATED_MANAGER for entry in review.old.managers)
    )


def _departs_from_manifest(review: Review, obj: TrackedObject) -> bool:
    """Tell whether the write does what no sync does, judging by the object alone."""
    old, new = obj.old, obj.new
    if names.TRACKING_ID in old.annotations and names.TRACKING_ID not in new.annotations:
        return True
    has_new_manifest = old.annotations.get(names.LAST_APPLIED) != new.annotations.get(names.LAST_APPLIED)
    is_replacement = obj.newly_applied.method is Method.REPLACE or (
        not review.declared_manager and review.manager != names.ARGO_MANAGER
    )
    # A sync writes the rules of a role before it applies the manifest.
    if has_new_manifest or new.group == _RBAC or is_replacement:
        return False
    updates = [entry for entry in new.managers if entry.manager == review.manager and entry.operation == "Update"]
    return any(
        _leaves_manifest(obj, found)
        for found in obj.differences
        if not found.reordered
        and found.new is not ABSENT
        and any(entry.claims(obj.shape.unit(found.path)) for entry in updates)
    )


def _leaves_manifest(obj: TrackedObject, found: Difference) -> bool:
    """Tell whether a field is set that the applied manifest lacks, or that was as the manifest says."""
    if not obj.newly_applied.declares(found.path):
        return not is_default(obj, found.path, found.new)
    manifest = last_applied(obj.new)
    is_server_side = obj.newly_applied.method is Method.SERVER_SIDE
    was_applied = manifest is not None and found.old is not ABSENT and same(manifest.get(found.path), found.old)
    return is_server_side or was_applied

"""The one judgement of a write. Recording, blocking and `explain` all act on it."""

from dataclasses import dataclass, field

from webhook.decisions import holds
from webhook.decisions.drift import Drift, after_edit, after_machine, live_drift
from webhook.decisions.facts import Facts
from webhook.decisions.identity import Actor
from webhook.decisions.policy import Policy
from webhook.decisions.subject import Subject, subject_of
from webhook.decisions.unlocks import Unlock, open_window
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, is_empty
from webhook.fields.paths import Path
from webhook.model import names
from webhook.model.record import Change
from webhook.model.review import Review
from webhook.model.settings import Mode
from webhook.model.times import timestamp

_FINALIZERS = ("f:metadata", "f:finalizers")
_MIGRATING = Actor("argocd", "a service account applying Argo CD's own manifest, as it does to migrate managers")


@dataclass(slots=True)
class Assessment:
    actor: Actor
    mode: Mode
    subject: Subject | None = None
    # Why there is no subject.
    untracked: str = ""
    drift: Drift = field(default_factory=Drift)
    # What this write did, which for a second edit of a field is not its drift.
    edit: list[Change] = field(default_factory=list)
    routine: list[Change] = field(default_factory=list)
    deletes: bool = False
    window: Unlock | None = None
    is_exempt: bool = False

    @property
    def is_blockable(self) -> bool:
        return self.deletes or bool(self.drift.fresh)

    @property
    def is_denied(self) -> bool:
        return self.mode == "block" and self.is_blockable and not (self.window or self.is_exempt)


def assess(review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool = False) -> Assessment:
    """With `strict`, the API server has said that the namespace is in block mode, which beats a lagging cache."""
    actor = policy.identities.classify(review.user, review.groups, review.manager, dry_run=review.dry_run)
    old = review.old
    subject = subject_of(old, review.new, review.request.resource.resource, policy, facts)
    if isinstance(subject, str):
        return Assessment(actor, policy.mode(old.meta.namespace, facts), untracked=subject)
    if old.is_namespace:
        subject.tracked = subject.tracked._replace(namespace=old.meta.name)
    namespace = subject.tracked.namespace
    result = Assessment(actor, "block" if strict else policy.mode(namespace, facts), subject)
    if result.mode == "off" or review.operation not in ("UPDATE", "DELETE"):
        return result
    if actor.role == "pipeline" and _is_migration(review, subject):
        result.actor = actor = _MIGRATING
    if actor.is_manual:
        result.window = open_window(facts.unlocks.values(), namespace, old, now) if facts.unlocks else None
        result.is_exempt = any(group in review.groups for group in policy.settings.block.exempt_groups)
    if review.operation == "DELETE":
        result.deletes = actor.is_manual and not old.meta.deletion_timestamp
        result.is_exempt |= old.is_namespace
    elif actor.is_manual:
        _assess_edit(result, review, subject, timestamp(now))
    else:
        is_sync = _is_sync(review, subject, actor)
        result.drift = after_machine(subject, live_drift(old, subject.stored), is_sync=is_sync)
        if result.mode == "audit":
            result.drift.settled = [change for change in result.drift.settled if not change.held]
    return result


def _assess_edit(result: Assessment, review: Review, subject: Subject, time: str) -> None:
    def make(found: Difference) -> Change:
        change = subject.change(found, review.user, review.manager, time)
        change.shared = result.actor.is_shared
        return change

    everything = subject.changes_since(subject.old.content)
    edit = []
    for found in everything:
        if _is_routine(subject, found):
            result.routine.append(make(found))
        elif review.is_scale or not _is_servers_doing(subject, found):
            edit.append(found)
    edit = subject.without_ignored(edit)
    excused = []
    if len(edit) < len(everything):
        kept = set(map(id, edit))
        excused = [found for found in everything if id(found) not in kept]
    before = live_drift(subject.old, subject.stored)
    result.drift = drift = after_edit(subject, before, edit, excused, make)
    if drift.fresh and (reason := _circumstance(result, subject)):
        # A hotfix may rest on what was handed over earlier, so that is withdrawn as well.
        for change in drift.changes if result.window else drift.fresh:
            change.held = change.held or reason
    result.edit = [make(found) for found in edit] if before.changes else drift.fresh.copy()


def _circumstance(result: Assessment, subject: Subject) -> str:
    if result.window:
        return holds.BREAK_GLASS + result.window.spec.reason
    if result.mode == "audit":
        return holds.AUDIT
    if result.mode == "block":
        return holds.EXEMPT if result.is_exempt else holds.BLOCKED
    return holds.PIPELINE if result.actor.role == "pipeline" else holds.about_argo(subject)


def _is_routine(subject: Subject, found: Difference) -> bool:
    if found.path[:2] == _FINALIZERS and found.new is ABSENT and subject.old.meta.deletion_timestamp:
        return True
    return subject.rules.routine.covers(found.path) or _is_respelled(subject, found)


def _is_respelled(subject: Subject, found: Difference) -> bool:
    """Sync in the UI writes the whole Application back from Go's types, which take a zero value for none."""
    return (
        subject.old.kind == "Application"
        and subject.old.group == "argoproj.io"
        and not (found.old or found.new)
        and found.path[-1] not in ("f:automated", "f:enabled")
    )


def _is_servers_doing(subject: Subject, found: Difference) -> bool:
    """An editor owns all that they set. A value that nobody owns came from a default or another webhook."""
    if found.reordered or not subject.new.managers:
        return False
    if found.new is ABSENT:
        return is_empty(found.old) and _is_leftover(subject, found.path)
    # After ownership is settled, an applied stringData turns into data, and serviceAccountName into its old name.
    if subject.new.is_secret or found.path[-1] == "f:serviceAccount":
        return False
    return not subject.shape.is_owned(subject.shape.unit(found.path))


def _is_leftover(subject: Subject, path: Path) -> bool:
    """An undone addition can leave an empty map, which is neither Git's nor anyone else's."""
    others = (entry for entry in subject.old.managers if not entry.is_argo)
    applied = subject.applied
    return (
        applied.knows_owners
        and not applied.declares(path, subject.shape.unit(path))
        and not any(entry.claims(path) for entry in others)
    )


def _is_sync(review: Review, subject: Subject, actor: Actor) -> bool:
    """Argo CD also writes without syncing, as it does to an Application's status."""
    lost = review.old.annotations.keys() - review.new.annotations.keys()
    if actor.role == "argocd":
        return review.declared_manager == names.ARGO_MANAGER or names.MARKER in lost or names.RECORD in lost
    # An impersonated Replace that only removes fields names no manager, and so looks like any controller.
    return subject.applied.replaces and names.RECORD in lost


def _is_migration(review: Review, subject: Subject) -> bool:
    """Argo CD 3.1.0 to 3.3.1 applies under kubectl's name before its first server-side apply."""
    manifest = review.new.annotations.get(names.LAST_APPLIED, "")
    return (
        review.manager == names.MIGRATED_MANAGER
        and subject.applied.server_side
        and names.TRACKING_ID in manifest
        and '"resourceVersion"' not in manifest
        and any(entry.manager == names.MIGRATED_MANAGER for entry in review.old.managers)
    )

"""Who is writing to which tracked object, and under which mode."""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from webhook.argo import claims
from webhook.argo.applied import Applied, last_applied
from webhook.context import unnamed
from webhook.context.beside import beside
from webhook.context.facts import Facts
from webhook.context.identity import Actor
from webhook.context.policy import Policy
from webhook.context.tracked import TrackedObject, as_last_applied, track
from webhook.context.unlocks import Unlock, open_window
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document
from webhook.fields.paths import Path
from webhook.fields.sets import FieldSet
from webhook.model import names
from webhook.model.record import Keep
from webhook.model.review import Review
from webhook.model.settings import Mode
from webhook.model.text import clip
from webhook.model.times import timestamp

LONGEST_REASON = 200


class Write(Struct, frozen=True, dict=True):
    review: Review
    obj: TrackedObject
    actor: Actor
    mode: Mode
    now: float
    unlock: Unlock | None
    is_exempt: bool
    # The fields that the webhook has put back into a sync.
    restored: frozenset[Path] = frozenset()
    # What a `keep` request in this write asks for.
    asks_to_keep: Keep | None = None
    # It can be no drift, and goes only to the history.
    is_beside: bool = False
    # Block mode has a say in it.
    is_blockable: bool = True

    @cached_property
    def time(self) -> str:
        return timestamp(self.now)

    @cached_property
    def keep(self) -> Keep | None:
        """The keep that this write's edits get."""
        return self.asks_to_keep or (
            self.unlock and Keep(self.review.user, self.time, self.unlock.spec.reason, overrides=True)
        )

    @property
    def reason(self) -> str:
        """Why a person writes: the reason of their unlock or keep, or a change-cause that this write sets."""
        if self.keep:
            return self.keep.reason
        before, cause = (version.annotations.get(names.CHANGE_CAUSE, "") for version in (self.obj.old, self.obj.new))
        # `--record` puts the command line there, with its values, and a reason goes where no value may.
        if cause == before or "--record" in cause or not self.actor.is_manual:
            return ""
        change = self.obj.change(Difference(names.CHANGE_CAUSE_PATH, ABSENT, cause))
        return "" if change.omitted else clip(cause, LONGEST_REASON)

    @property
    def is_locked_out(self) -> bool:
        """Whether block mode denies this writer any new drift."""
        return self.mode == "block" and self.actor.is_manual and not (self.unlock or self.is_exempt)

    @property
    def tools(self) -> tuple[str, ...]:
        """The field manager of a manual write, whose fields may be given to Argo CD."""
        return (self.review.manager,) if self.actor.is_manual else ()

    @property
    def applied(self) -> Applied:
        """What Argo CD has applied once the write is done."""
        return self.obj.newly_applied if self.actor.role == "argocd" else self.obj.applied

    @cached_property
    def manifest(self) -> Document | FieldSet | None:
        """What a person's client-side or server-side apply asks for, or None if the write is no apply."""
        manager, old, new = self.review.declared_manager, self.obj.old, self.obj.new
        if not self.actor.is_manual or self.review.is_scale:
            return None
        if manager == names.MIGRATED_MANAGER:
            is_new = new.annotations.get(names.LAST_APPLIED) != old.annotations.get(names.LAST_APPLIED)
            return last_applied(new) if is_new else None
        entries = [entry for entry in new.managers if entry.manager == manager and not entry.subresource]
        is_apply = len(entries) == 1 and entries[0].operation == "Apply" and not entries[0].is_argo
        # kubectl also patches managedFields under its own name, to merge a client-side entry into this one.
        is_merge = is_apply and len(new.managers) < len(old.managers) and not self.obj.differences
        return entries[0].fields if is_apply and not is_merge else None

    @property
    def shields_held(self) -> bool:
        """Whether held fields are kept from the ways in which `kubectl apply` would give them to Argo CD."""
        return self.actor.is_manual and (self.mode in ("surface", "block") or self.keep is not None)

    @cached_property
    def plain_last_applied(self) -> str | None:
        """The last-applied annotation that the object must have apart from any hand-over."""
        old, new = (version.annotations.get(names.LAST_APPLIED) for version in (self.obj.old, self.obj.new))
        # Only Argo CD may bring a new one. From a person it would undo the hand-over, or widen it.
        if not (self.applied.has_hand_over or (self.shields_held and new != old)):
            return new
        manifest = self.applied.manifest
        return as_last_applied(self.obj.blanked(manifest.root)) if manifest else None


def identify(review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool = False) -> Write | str:
    """Return who writes to what, or why the object is not tracked.

    With `strict`, the API server has said that the namespace is in block mode, which beats a lagging cache.
    """
    obj = object_of(review, policy, facts)
    return obj if isinstance(obj, str) else _write_to(obj, review, policy, facts, now, strict=strict)


def identify_beside(review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool = False) -> Write | None:
    """Return a write that can be no drift as one for the history, or None if it is of no note."""
    near = beside(facts.argo, review.old, review.operation)
    if near is None:
        return None
    obj = TrackedObject(review.old, review.new, review.request.resource.resource, near, None, policy, facts)
    write = _write_to(obj, review, policy, facts, now, strict=strict)
    return replace(write, is_beside=True, is_blockable=review.operation == "CREATE" and policy.settings.block.creates)


def object_of(review: Review, policy: Policy, facts: Facts) -> TrackedObject | str:
    """Return the tracked object that a review is about, or why it is not tracked."""
    plural = review.request.resource.resource
    if review.operation != "CREATE":
        return track(review.old, review.new, plural, policy, facts)
    # Made from the file in Git, it has no tracking id until the next sync.
    found = claims.claim(facts.argo, review.new)
    found = claims.by_listing(facts.argo, review.new) if isinstance(found, str) else found
    return (
        found if isinstance(found, str) else TrackedObject(review.new, review.new, plural, found, None, policy, facts)
    )


def _write_to(obj: TrackedObject, review: Review, policy: Policy, facts: Facts, now: float, *, strict: bool) -> Write:
    actor = policy.actor(review)
    mode = "block" if strict else policy.mode(obj.namespace, facts)
    unlock = open_window(facts.unlocks.values(), obj.namespace, obj.old, now) if actor.is_manual else None
    is_exempt = any(group in review.groups for group in policy.settings.block.exempt_groups)
    deletes_namespace = review.operation == "DELETE" and obj.old.is_namespace
    write = Write(review, obj, actor, mode, now, unlock, is_exempt or deletes_namespace)
    if argo_cd := unnamed.as_argo_cd(review, obj, actor, is_locked_out=write.is_locked_out):
        return replace(write, actor=argo_cd, unlock=None)
    return write

"""The rules that hold a change, in the order in which they are tried. docs/rules.md has an example of each.

A sync removes a field that was handed over. So each rule names a case in which that would not simply bring back
the object as it was. A rule returns a hold, or None if it has no objection.
"""

from collections.abc import Callable

from webhook.argo.sync import Method
from webhook.drift.edits import repeats_key
from webhook.drift.live import Origin
from webhook.fate import marker, neighbours
from webhook.fate.situation import Situation
from webhook.fields import patterns
from webhook.fields.document import same
from webhook.fields.paths import fields, is_field
from webhook.model import names
from webhook.model.holds import Hold, Reason
from webhook.model.record import Change

Rule = Callable[[Change, Situation], Hold | None]

_PRUNE = fields("spec", "syncPolicy", "automated", "prune")


def not_on_record(change: Change, situation: Situation) -> Hold | None:
    """Hold a value that exists nowhere but on the object, and all beside changes that the record can't list."""
    if change.omitted:
        return Hold(Reason.SENSITIVE if change.omitted == "sensitive" else Reason.TOO_LARGE)
    return Hold(Reason.NO_ROOM) if situation.drift.dropped else None


def one_way(change: Change, situation: Situation) -> Hold | None:
    """Hold a field that can't be unset, or whose removal loses data."""
    obj = situation.obj
    # A rule on a field inside a list item doesn't apply once the item is gone, so only plain maps are searched.
    is_map = type(change.new) is dict and is_field(change.steps[-1])
    holds_one = is_map and obj.custom and patterns.reaches(obj.custom.one_way, change.steps, change.new)
    return Hold(Reason.ONE_WAY) if holds_one or obj.is_one_way(change.steps) else None


def unchecked_path(change: Change, situation: Situation) -> Hold | None:
    """Hold a field whose path can't be matched with what Argo CD applies."""
    obj = situation.obj
    if change.steps[0] != names.METADATA and situation.origin(change):
        if not (obj.is_built_in or obj.custom):
            return Hold(Reason.UNKNOWN_KIND)
        if obj.applied.api_version != obj.new.api_version:
            return Hold(Reason.OTHER_VERSION)
    return Hold(Reason.REPEATED_KEY) if repeats_key(obj, change) else None


def beyond_a_sync(change: Change, situation: Situation) -> Hold | None:
    """Hold what Git doesn't declare and no removal puts right: an order, a removed field, a count of replicas."""
    if change.declared:
        return None
    if change.op == "reorder":
        return Hold(Reason.REORDERED)
    # Controllers scale through a subresource that the webhook doesn't see, so a hand-over could not be withdrawn.
    if change.steps == situation.obj.replicas:
        return Hold(Reason.REPLICAS)
    return Hold(Reason.NOT_RESTORABLE) if change.op == "remove" else None


def lost_past(change: Change, situation: Situation) -> Hold | None:
    """Hold a changed value unless the old one was Git's or a default, which are all that a sync brings back."""
    obj, applied, unit = situation.obj, situation.obj.applied, situation.obj.shape.unit(change.steps)
    had_no_past = change.op == "add" and unit == change.steps
    if situation.origin(change) is not Origin.FIRST_EDIT or not change.sets_value or had_no_past:
        return None
    is_server_side = obj.sync.method is Method.SERVER_SIDE
    if change.declared and (is_server_side or (applied.manifest and same(applied.manifest.get(unit), change.old))):
        return None
    if owners := obj.other_owners(obj.old, change.steps):
        return Hold(Reason.OWNED_BEFORE, owners[0])
    # The defaults that the API server fills in belong to nobody after an apply, and to the writer after an update.
    was_default = applied.knows_owners if is_server_side else any(entry.claims(unit) for entry in applied.updates)
    return None if change.declared or change.op == "add" or was_default else Hold(Reason.UNKNOWN_ORIGIN)


def meant_to_stay(change: Change, situation: Situation) -> Hold | None:
    """Hold an edit that was made where, or by whom, no revert is expected."""
    write = situation.write
    if change.kept:
        is_unlocked = write.unlock and not write.asks_to_keep
        return Hold(Reason.BREAK_GLASS if is_unlocked else Reason.KEPT, change.kept.reason)
    # A hotfix may rest on what was handed over earlier, so that is withdrawn as well.
    if write.unlock and any(origin is not Origin.SURFACED for origin in situation.drift.origins.values()):
        return Hold(Reason.BREAK_GLASS, write.unlock.spec.reason)
    if not (write.actor.is_manual and situation.is_edited_now(change)):
        return None
    if write.mode == "audit":
        return Hold(Reason.AUDIT)
    if write.mode == "block":
        return Hold(Reason.EXEMPT if write.is_exempt else Reason.BLOCK)
    return Hold(Reason.PIPELINE) if write.actor.role == "pipeline" else None


def prunes(change: Change, situation: Situation) -> Hold | None:
    """Hold an edit to the spec of an Application that prunes by itself, or of an ApplicationSet."""
    new = situation.obj.new
    if new.group != "argoproj.io" or change.steps[:1] != fields("spec") or not change.needs_removal:
        return None
    can_prune = new.kind == "ApplicationSet" or (new.is_application and new.content.get(_PRUNE) is True)
    return Hold(Reason.PRUNES) if can_prune and situation.is_edited_now(change) else None


def unknown_argo_cd(change: Change, situation: Situation) -> Hold | None:
    """Hold an edit when the sync that would revert it can't be predicted."""
    obj = situation.obj
    if not situation.origin(change):
        return None
    if obj.app is None or not obj.knows_ignore_rules:
        return Hold(Reason.UNKNOWN_APP)
    return Hold(Reason.OLD_ARGO) if obj.argo.is_too_old else None


def outlived_a_sync(change: Change, situation: Situation) -> Hold | None:
    """Hold what a sync left in place, or could not remove. Handing it over again could make self-heal loop."""
    if situation.obj.was_refused and (change.steps in situation.write.restored or situation.origin(change)):
        return Hold(Reason.REFUSED)
    return None if situation.wants_marker else Hold(Reason.OUTLIVED)


def entangled(change: Change, situation: Situation) -> Hold | None:
    """Hold a field whose removal would take or break other fields. Any later write can bring that about."""
    if not change.needs_removal:
        return None
    return (
        neighbours.takes_more(change, situation)
        or neighbours.depended_on(change, situation)
        or neighbours.co_owned(change, situation)
        or neighbours.refused_by_kind(change, situation)
    )


def unsafe_marker(change: Change, situation: Situation) -> Hold | None:
    """Hold every change on an object that must not be marked."""
    return marker.obstacle(situation)


RULES: tuple[Rule, ...] = (
    not_on_record,
    one_way,
    unchecked_path,
    beyond_a_sync,
    lost_past,
    # `surface` can't look into a field's past, so the holds that it may lift come after that rule.
    meant_to_stay,
    prunes,
    unknown_argo_cd,
    outlived_a_sync,
    entangled,
    unsafe_marker,
)

"""What editors read: kubectl's warnings and denials. None of them holds a field's value."""

import shlex
from collections.abc import Sequence

from webhook.admission.assess import Assessment
from webhook.argo import forecast
from webhook.argo.sync import Method
from webhook.context import unnamed
from webhook.context.defaults import is_default
from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.fate import keeping
from webhook.fields.sets import FieldSet
from webhook.model.holds import Reason
from webhook.model.record import Change
from webhook.model.settings import MODES
from webhook.model.text import clip, printable

STAYS = "A sync will leave it."
UNSTAMPED = "driftstamp: this edit can't be kept, since its kind is listed in `unstamped`."
# The API server cuts longer warnings once there are many.
_WARNING_LIMIT = 256
_MOST_REASONS = 4


def listing(changes: Sequence[Change], shown: int = 1, width: int = 90) -> str:
    more = f" and {len(changes) - shown} more" if len(changes) > shown else ""
    return ", ".join([clip(change.path, width) for change in changes[:shown]]) + more


def warning(text: str) -> str:
    return clip(printable("driftstamp: " + text), _WARNING_LIMIT)


def about_edit(result: Assessment) -> list[str]:
    """Return the warnings that tell an editor the fate of their changes."""
    write, obj, drift = result.write, result.write.obj, result.drift
    lines = _about(write, drift.fresh, "recorded {} and held it")
    if isinstance(write.manifest, FieldSet) and any(not change.held for change in drift.fresh):
        lines.append("Argo CD now owns what you applied. To apply another value server-side, add --force-conflicts.")
    if drift.dropped and drift.origins:
        lines.append(f"the record has no room to list {drift.dropped.count} changes. Argo CD was not given them.")
    if result.edit and not drift:
        lines.append("this undoes the recorded drift, and no manual change is left.")
    # An earlier warning said that a sync would revert these.
    promised = {change.path for change in obj.record.changes if not change.held} if obj.record else set()
    promised -= drift.origins.keys()
    withdrawn = [change for change in drift.changes if change.held and change.path in promised]
    doomed = [change for change in drift.fresh if not change.kept and (change.declared or not change.held)]
    savable = [change for change in doomed if not keeping.obstacle(change, obj)]
    hint = _how_to_keep(write, overrides_git=any(map(obj.contradicts_git, savable))) if savable else []
    return [warning(line) for line in lines + _about(write, withdrawn, "now holds {}")] + hint


def about_creation(write: Write) -> str:
    return warning(
        f"recorded that you made an object of {_application(write.obj)} by hand. All its fields are held as drift "
        "until a sync shows which of them Git has. Argo CD treats it as it would without driftstamp."
    )


def _application(obj: TrackedObject) -> str:
    return f"the Argo CD Application {obj.app_name}" if obj.app_name else "an Argo CD Application"


def about_scale(write: Write) -> list[str]:
    if write.keep:
        doubt = "" if write.obj.is_built_in else " if rbac.scale lists its kind"
        return [warning(f"recorded this scale. It is kept{doubt}, unless Force=true makes the object again.")]
    told = warning(f"recorded this scale. If Git declares the replicas, {_revert(write)}.")
    return [told, *_how_to_keep(write, overrides_git=True)]


def _how_to_keep(write: Write, *, overrides_git: bool) -> list[str]:
    """Return the command that keeps an edit. It is not clipped, so that it can be pasted."""
    if write.mode == "audit" or write.asks_to_keep:
        return []
    namespace = write.obj.old.meta.namespace
    words = ["driftstamp", "keep", *(["-n", namespace] if namespace else []), _target(write.obj), "--reason", "hotfix"]
    role = " (with the unlock role)" if overrides_git or write.mode == "block" else ""
    return [printable(f"driftstamp: to keep it{role}: {shlex.join(words)}")]


def _target(obj: TrackedObject) -> str:
    return f"{obj.old.kind.lower()}.{obj.old.group}".removesuffix(".") + f"/{obj.old.meta.name}"


def mistyped_mode(namespace: str, label: str, used: str) -> str:
    modes = ", ".join(MODES)
    return warning(
        f"namespace {namespace} has the unknown mode {clip(label, 63)!r}, so it gets {used}. The modes are {modes}."
    )


def prospect(write: Write, change: Change) -> str:
    """Return the sentence that says what Argo CD will do with a change, and when."""
    obj = write.obj
    if change.is_kept_at(write.time):
        is_seen = obj.contradicts_git(change)
        return f"It is kept, and {clip(obj.app_name, 40)} is OutOfSync until Git has it." if is_seen else STAYS
    if change.reason == Reason.REMADE:
        return "A sync reverts it if Git says otherwise."
    if write.keep and (why := keeping.refusal(change, write)) and not obj.argo.is_tracking_field(change.steps):
        then = "any sync will overwrite it" + ("" if obj.applied.overwrites(change.steps) else " if Git declares it")
        return f"It can't be kept ({why}): {_revert(write) if change.declared else then}."
    if not change.held and obj.app and obj.app.last_sync.cannot_compare:
        return f"Argo CD can't compare {clip(obj.app_name, 40)} now, and {_revert(write)}."
    if not change.held:
        return f"Argo CD shows {clip(obj.app_name, 40)} as OutOfSync, and {_revert(write)}."
    if write.mode == "audit":
        return "Argo CD behaves as before."
    # Under Replace, Argo CD owns the defaults too, and its diff doesn't show a change to one.
    is_doubtful = obj.sync.method is Method.REPLACE and (
        change.op == "add" or is_default(obj, change.steps, change.old)
    )
    if change.declared and not is_doubtful:
        return f"Git declares it, so {_revert(write)}."
    return "Any sync will overwrite it." if obj.applied.overwrites(change.steps) else STAYS


def _revert(write: Write) -> forecast.Revert:
    return forecast.revert(write.obj.app, write.obj.argo, write.now)


def _about(write: Write, changes: list[Change], if_held: str) -> list[str]:
    """Return a line for each group of changes that have one fate and one prospect."""
    groups: dict[tuple[str, bool, bool, bool], list[Change]] = {}
    for change in changes:
        is_exposed = bool(change.held) and write.obj.applied.overwrites(change.steps)
        groups.setdefault(
            (change.held, bool(change.held) and change.declared, is_exposed, bool(change.kept)), []
        ).append(change)
    lines = []
    for group in list(groups.values())[:_MOST_REASONS]:
        what, held = listing(group, width=70), clip(group[0].held, 70)
        is_given_up = write.keep and not group[0].kept
        what = f"{if_held.format(what)} ({held})" if held and not is_given_up else f"recorded {what}"
        lines.append(f"{what}. {prospect(write, group[0])}")
    return lines


def denial(result: Assessment) -> str:
    """Return why a write is denied, and the ways forward."""
    write, obj, target = result.write, result.write.obj, _target(result.write.obj)
    if result.creates:
        what = "creating it"
    else:
        what = "deleting it" if result.deletes else f"changing {listing(result.edit, 10, 200)}"
    whose = "is in no Argo CD Application" if write.is_beside else f"belongs to {_application(obj)}"
    source = obj.app.sources if obj.app and obj.app.sources else "Git"
    if_argo_cd = (
        f"If {write.review.user} is Argo CD, add it to driftstamp's {unnamed.setting_for(write.review.user)}. "
        if write.actor.is_unnamed
        else ""
    )
    # An unlock names its object, and a new one may get a generated name.
    scope = obj.namespace if write.is_beside else f"{obj.namespace} {target}"
    return printable(
        f"{target} {whose}, and namespace {obj.namespace} refuses manual edits: {what} was denied. "
        f'{if_argo_cd}Make the change in {source}. In an emergency: driftstamp unlock {scope} --for 1h --reason "..."'
    )

"""What editors read: kubectl's warnings and denials. None of them holds a field's value."""

from collections.abc import Sequence

from webhook.admission.assess import Assessment
from webhook.context.tracked import TrackedObject
from webhook.context.write import Write
from webhook.model.record import Change
from webhook.model.settings import MODES
from webhook.model.text import clip, printable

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
    lines = []
    if handed := [change for change in drift.fresh if not change.held]:
        lines.append(
            f"recorded {listing(handed)}. Argo CD shows {clip(obj.app_name, 50)} as OutOfSync, and {revert(write)}."
        )
    lines += _about_held(write, [change for change in drift.fresh if change.held], "recorded {} and held it")
    if drift.dropped and drift.origins:
        lines.append(f"the record has no room to list {drift.dropped.count} changes. Argo CD was not given them.")
    if result.edit and not drift:
        lines.append("this undoes the recorded drift, and no manual change is left.")
    # An earlier warning said that a sync would revert these.
    promised = {change.path for change in obj.record.changes if not change.held} if obj.record else set()
    promised -= drift.origins.keys()
    withdrawn = [change for change in drift.changes if change.held and change.path in promised]
    return [warning(line) for line in lines + _about_held(write, withdrawn, "now holds {}")]


def about_scale(write: Write) -> str:
    return warning(f"recorded this scale. If Git declares the replicas, {revert(write)}.")


def mistyped_mode(namespace: str, label: str, used: str) -> str:
    modes = ", ".join(MODES)
    return warning(
        f"namespace {namespace} has the unknown mode {clip(label, 63)!r}, so it gets {used}. The modes are {modes}."
    )


def revert(write: Write) -> str:
    """Return the clause that says when Argo CD reverts a field that it sees."""
    app = write.obj.app
    if app is None:
        return "a sync will revert it, at once if self-heal is on"
    return "self-heal will revert it at once" if app.self_heal else "the next sync will revert it (self-heal is off)"


def _about_held(write: Write, held: list[Change], opening: str) -> list[str]:
    groups: dict[tuple[str, str], list[Change]] = {}
    for change in held:
        groups.setdefault((change.held, _prospect(write, change)), []).append(change)
    return [
        f"{opening.format(listing(changes, width=70))} ({clip(reason, 70)}). {prospect}"
        for (reason, prospect), changes in list(groups.items())[:_MOST_REASONS]
    ]


def _prospect(write: Write, held: Change) -> str:
    if write.mode == "audit":
        return "Argo CD behaves as before."
    if held.declared:
        return f"Git declares it, so {revert(write)}."
    return "Any sync will overwrite it." if write.obj.applied.overwrites(held.steps) else "A sync will leave it."


def denial(obj: TrackedObject, changes: Sequence[Change]) -> str:
    """Return why a write is denied, and the ways forward. Without changes, it is a deletion."""
    old = obj.old
    target = f"{old.kind.lower()}.{old.group}".removesuffix(".") + f"/{old.meta.name}"
    what = f"changing {listing(changes, 10, 200)}" if changes else "deleting it"
    source = obj.app.sources if obj.app and obj.app.sources else "Git"
    return printable(
        f"{target} belongs to the Argo CD Application {obj.app_name}, and namespace {obj.namespace} "
        f"refuses manual edits: {what} was denied. Make the change in {source}. In an emergency: "
        f'driftstamp unlock {obj.namespace} {target} --for 1h --reason "..."'
    )

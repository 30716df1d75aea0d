"""What editors read: the marker, kubectl's warnings and denials. None of them holds a field's value."""

from collections.abc import Sequence

from webhook.decisions import hazards, holds
from webhook.decisions.drift import Drift
from webhook.decisions.subject import Subject
from webhook.model.record import Change
from webhook.model.text import clip, printable

# The API server cuts longer warnings once there are many.
_WARNING_LIMIT = 256
_VERBS = {"add": "added", "replace": "changed", "remove": "removed", "reorder": "reordered"}


def listing(changes: Sequence[Change], shown: int = 1, width: int = 90) -> str:
    more = f" and {len(changes) - shown} more" if len(changes) > shown else ""
    return ", ".join([clip(change.path, width) for change in changes[:shown]]) + more


def summary(drift: Drift) -> str:
    unlisted = drift.dropped.count if drift.dropped else 0
    if not drift.changes:
        return f"{unlisted} fields were changed by hand"
    last = drift.changes[-1]
    others = len(drift.changes) - 1 + unlisted
    more = f" (and {others} more manual change{'s' * (others > 1)})" if others else ""
    who = clip(last.user or last.manager, 80)
    return printable(f"{who} {_VERBS[last.op]} {clip(last.path, 120)} at {last.time or 'an unknown time'}{more}")


def warning(text: str) -> str:
    return clip(printable("driftstamp: " + text), _WARNING_LIMIT)


def about_edit(subject: Subject, drift: Drift) -> list[str]:
    handed = [change for change in drift.fresh if not change.held]
    outcome = f"Argo CD shows {clip(subject.tracked.app_name, 50)} as OutOfSync, and {_revert(subject)}."
    lines = [f"recorded {listing(handed)}. {outcome}"] if handed else []
    if len(handed) < len(drift.fresh):
        lines += _about_held(subject, [change for change in drift.fresh if change.held], "recorded {} and held it")
    if drift.dropped:
        lines.append(f"the record has no room to list {drift.dropped.count} changes. Argo CD was not given them.")
    return [warning(line) for line in lines]


def about_withdrawn(subject: Subject, drift: Drift) -> list[str]:
    """Corrects an earlier warning, which said that a sync would revert what this write makes it hold."""
    if subject.stored is None:
        return []
    promised = {change.path for change in subject.stored.changes if not change.held}
    promised -= {change.path for change in drift.fresh}
    withdrawn = [change for change in drift.changes if change.held and change.path in promised]
    return [warning(line) for line in _about_held(subject, withdrawn, "now holds {}")]


def _revert(subject: Subject) -> str:
    app = subject.tracked.app
    if app is None:
        return "a sync will revert it, at once if self-heal is on"
    return "self-heal will revert it at once" if app.self_heal else "the next sync will revert it (self-heal is off)"


def _about_held(subject: Subject, held: list[Change], opening: str) -> list[str]:
    groups: dict[tuple[str, bool], list[Change]] = {}
    for change in held:
        groups.setdefault((change.held, change.declared or hazards.is_swept(subject, change)), []).append(change)
    lines = []
    for (reason, reverts), changes in list(groups.items())[:4]:
        outcome = "A sync will leave it."
        if reason == holds.AUDIT:
            outcome = "Argo CD behaves as before."
        elif reverts and changes[0].declared:
            outcome = f"Git declares it, so {_revert(subject)}."
        elif reverts:
            outcome = "Any sync will overwrite it."
        lines.append(f"{opening.format(listing(changes, width=70))} ({clip(reason, 70)}). {outcome}")
    return lines


def denial(subject: Subject, changes: Sequence[Change] | None) -> str:
    """Without `changes`, it is about a deletion."""
    old, tracked = subject.old, subject.tracked
    target = f"{old.kind.lower()}{'.' * bool(old.group)}{old.group}/{old.meta.name}"
    what = "deleting it" if changes is None else f"changing {listing(changes, 10, 200)}"
    source = f" in {tracked.app.sources}" if tracked.app and tracked.app.sources else " in Git"
    return printable(
        f"{target} belongs to the Argo CD Application {tracked.app_name}, and namespace {tracked.namespace} "
        f"refuses manual edits: {what} was denied. Make the change{source}. In an emergency: "
        f'driftstamp unlock {tracked.namespace} {target} --for 1h --reason "..."'
    )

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
    app, name = subject.tracked.app, clip(subject.tracked.app_name, 50)
    if app is None:
        revert = "a sync will revert it, at once if self-heal is on"
    else:
        revert = (
            "self-heal will revert it at once" if app.self_heal else "the next sync will revert it (self-heal is off)"
        )
    handed = [change for change in drift.fresh if not change.held]
    lines = [f"recorded {listing(handed)}. Argo CD shows {name} as OutOfSync, and {revert}."] if handed else []
    if len(handed) < len(drift.fresh):
        groups: dict[tuple[str, bool], list[Change]] = {}
        for change in drift.fresh:
            if change.held:
                groups.setdefault((change.held, change.declared or hazards.is_swept(subject, change)), []).append(
                    change
                )
        for (reason, reverts), changes in list(groups.items())[:4]:
            outcome = "A sync will leave it."
            if reason == holds.AUDIT:
                outcome = "Argo CD behaves as before."
            elif reverts:
                outcome = f"Git declares it, so {revert}." if changes[0].declared else "Any sync will overwrite it."
            lines.append(f"recorded {listing(changes, width=70)} and held it ({clip(reason, 70)}). {outcome}")
    if drift.dropped:
        lines.append(f"the record has no room to list {drift.dropped.count} changes. Argo CD was not given them.")
    return [warning(line) for line in lines]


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

"""Why a field must not be handed to Argo CD, judged when it is edited. docs/rules.md lists the reasons."""

from webhook.decisions.defaults import is_default
from webhook.decisions.subject import Subject
from webhook.fields import patterns
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, same
from webhook.fields.paths import Path
from webhook.model import names
from webhook.model.record import Change

SENSITIVE = "its value is sensitive and is kept nowhere else"
ONE_WAY = "removing it could fail or lose data"
REPLICAS = "without it the workload would scale to its default"
NOT_RESTORABLE = "Git does not declare it, so a sync can't restore it"
UNKNOWN_ORIGIN = "its old value may not be a default"
REORDERED = "Git does not declare the order of this list"
REPEATED_KEYS = "the list repeats a key"
UNKNOWN_KIND = "its kind has no definition to check"
OTHER_VERSION = "it was edited through another API version than Git uses"

# These lie in the circumstances, not in the field, so `driftstamp surface` may lift them.
AUDIT = "audit mode"
PIPELINE = "a pipeline wrote it"
EXEMPT = "an exempt group wrote it in block mode"
BLOCKED = "block mode"
BREAK_GLASS = "break-glass: "
UNKNOWN_APP = "the Application's rules are unknown"
OLD_ARGO = "this Argo CD is older than 3.1"
OUTLIVED = "it outlived a sync"
_CIRCUMSTANCES = (OUTLIVED, AUDIT, PIPELINE, EXEMPT, BLOCKED, BREAK_GLASS, UNKNOWN_APP, OLD_ARGO)


def is_circumstantial(reason: str) -> bool:
    return reason.startswith(_CIRCUMSTANCES)


def about_argo(subject: Subject) -> str:
    if subject.tracked.app is None or not subject.knows_ignore_rules:
        return UNKNOWN_APP
    return OLD_ARGO if subject.argo.is_too_old else ""


def is_one_way(subject: Subject, path: Path) -> bool:
    return subject.rules.one_way.covers(path) or (
        subject.custom is not None and patterns.covers(subject.custom.one_way, path)
    )


def examine(subject: Subject, change: Change, found: Difference) -> None:
    """Fill in whether Git declares a newly drifted field, and whether the field itself forbids a hand-over."""
    unit = subject.shape.unit(found.path)
    change.declared = subject.applied.declares(found.path, unit)
    if change.op == "remove" and not change.declared:
        # A default goes with the map that holds it, and a sync brings back both.
        change.declared = bool(change.gone) and is_default(subject, Difference(found.path, ABSENT, found.old))
    change.held = about_field(subject, change, found) or _about_past(subject, change, found, unit)
    change.declared &= change.held != REPEATED_KEYS


def about_field(subject: Subject, change: Change, found: Difference) -> str:
    path = found.path
    if change.omitted:
        return SENSITIVE
    if is_one_way(subject, path) or _holds_one_way_field(subject, found):
        return ONE_WAY
    if path[0] != names.METADATA:
        if not subject.is_built_in and subject.custom is None:
            return UNKNOWN_KIND
        if subject.applied.api_version != subject.new.api_version:
            return OTHER_VERSION
    if found.reordered:
        return "" if change.declared else REORDERED
    if type(found.new) is list and found.new and subject.list_keys(path) is not None:
        return REPEATED_KEYS
    # Controllers scale through a subresource that the webhook doesn't see, so a hand-over could not be withdrawn.
    return REPLICAS if path == subject.replicas and not change.declared else ""


def _holds_one_way_field(subject: Subject, found: Difference) -> bool:
    """A rule on a field inside a list item doesn't apply once the item is gone, so only plain maps count."""
    return (
        subject.custom is not None
        and type(found.new) is dict
        and found.path[-1][0] == "f"
        and (patterns.reaches(subject.custom.one_way, found.path, found.new))
    )


def _about_past(subject: Subject, change: Change, found: Difference, unit: Path) -> str:
    """A sync removes a field that was handed over. That is safe only if removal gives back the old state."""
    if change.op == "remove":
        return "" if change.declared else NOT_RESTORABLE
    if change.op == "reorder" or (change.op == "add" and unit == found.path):
        return ""
    applied = subject.applied
    if change.declared and (applied.server_side or (applied.manifest and same(applied.manifest.get(unit), found.old))):
        return ""
    for entry in subject.old.managers:
        if not entry.is_argo and entry.claims(unit):
            return f"{entry.manager} owned it"
    if change.declared or change.op == "add":
        return ""
    # The defaults that the API server fills in belong to nobody after an apply, and to the writer after an update.
    if applied.server_side:
        return "" if applied.knows_owners else UNKNOWN_ORIGIN
    return "" if any(entry.claims(unit) for entry in applied.updates) else UNKNOWN_ORIGIN

"""From decided drift to the JSON patch that stamps it on the object."""

from typing import NamedTuple

from msgspec.structs import replace

from webhook.context.tracked import as_last_applied
from webhook.context.write import Write
from webhook.drift.live import Drift
from webhook.fate.room import free_bytes
from webhook.handover.last_applied import with_hand_over
from webhook.handover.owners import reassigned
from webhook.handover.patch import Patch, Wanted, set_stamp
from webhook.model import names
from webhook.model.record import VERSION, Change, Record, binding, digest_of, encode
from webhook.model.resource import annotation_bytes
from webhook.model.text import clip, printable

_LONGEST_MARKER = 300  # bytes


class Stamp(NamedTuple):
    patch: Patch
    # The values that our annotations have after the patch.
    record: str | None
    marker: str | None


def stamp(write: Write, drift: Drift) -> Stamp:
    """Return the patch that writes this drift's record, marker and hand-over."""
    annotations = _annotations(write, drift)
    plain = {names.LAST_APPLIED: write.plain_last_applied}
    # With any change listed, the fate step has seen to it that all fits. Without, the label may have to stand alone.
    if not drift.changes and (room := free_bytes(write)) < annotation_bytes(annotations) - annotation_bytes(plain):
        annotations = dict.fromkeys(names.OWN_ANNOTATIONS) | (plain if room >= 0 else {})
        drift = replace(drift, marked=False)
    patch = set_stamp(write.obj.new, annotations, labelled=bool(drift), managers=reassigned(write, drift))
    return Stamp(patch, annotations[names.RECORD], annotations[names.MARKER])


def _annotations(write: Write, drift: Drift) -> Wanted:
    obj, applied = write.obj, write.applied
    wanted: Wanted = dict.fromkeys(names.OWN_ANNOTATIONS) | {names.LAST_APPLIED: write.plain_last_applied}
    changes, made = drift.changes, []
    if drift.marked:
        wanted[names.MARKER] = marker = _summary(write, drift)
        if applied.entry is None:
            made.append("applyEntry")
        if applied.diff_reads_last_applied:
            if applied.manifest is None:
                made.append("lastApplied")
            wanted[names.LAST_APPLIED], changes = with_hand_over(write, changes, marker)
    elif write.mode != "audit" and any(change.applied for change in changes) and applied.manifest:
        # kubectl sends nothing if its manifest is in last-applied to the letter, and then could remove nothing.
        wanted[names.LAST_APPLIED] = as_last_applied(obj.blanked(applied.manifest.root)) + " "
    if drift:
        # A replacement comes without a uid, so the old version's is used.
        destination = "" if obj.old.meta.namespace else obj.namespace
        changes = [_without_removed_value(change, obj.old.meta.uid) for change in changes]
        record = Record(
            VERSION, binding(obj.old), changes, obj.app_name, destination, drift.dropped, drift.marked, tuple(made)
        )
        wanted[names.RECORD] = encode(record).decode()
    return wanted


def _without_removed_value(change: Change, uid: str) -> Change:
    """Keep a value that a person took off the object, and that Git doesn't have, from staying there in the record."""
    if change.declared or change.omitted or not change.held or not (change.op == "remove" or _lost_items(change)):
        return change
    return change.without_values("removed").but(digest=digest_of(uid, change.old))


def _lost_items(change: Change) -> bool:
    """Tell whether a list without keys, which is one value, was made shorter."""
    return change.op == "replace" and type(change.old) is type(change.new) is list and len(change.new) < len(change.old)


def _summary(write: Write, drift: Drift) -> str:
    """Return the marker's text, which people read in Argo CD's diff."""
    unlisted = drift.dropped.count if drift.dropped else 0
    if not drift.changes:
        return f"{unlisted} fields were changed by hand"
    meant = [change for change in drift.changes if not write.obj.argo.is_tracking_field(change.steps)]
    last = (meant or drift.changes)[-1]
    who, when = clip(last.who or last.manager, 80), last.time or "an unknown time"
    text = f"{who} {last.verb} {clip(last.path, 120)} at {when}"
    if last.kept:
        text += f"; kept by {clip(last.kept.user, 40)}"
    if others := len(drift.changes) - 1 + unlisted:
        text += f" (and {others} more manual {'change' if others == 1 else 'changes'})"
    return printable(text).encode()[:_LONGEST_MARKER].decode(errors="ignore")

"""The reasons for which a change is held. webhook/fate/rules.py gives them, and docs/rules.md explains them."""

from enum import StrEnum
from typing import NamedTuple, Self

from webhook.model.text import clip

_LONGEST_DETAIL = 200


class Reason(StrEnum):
    """A code that is stored on records, the sentence for people, and whether `driftstamp surface` may lift it."""

    sentence: str
    is_liftable: bool

    def __new__(cls, code: str, sentence: str, is_liftable: bool = False) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.sentence, member.is_liftable = code, sentence, is_liftable
        return member

    # These lie in the field.
    SENSITIVE = "sensitive", "its value is sensitive and is kept nowhere else"
    TOO_LARGE = "too-large", "its value is too large to keep on the record"
    NO_ROOM = "no-room", "the annotations have no room for a hand-over"
    ONE_WAY = "one-way", "removing it could fail or lose data"
    UNKNOWN_KIND = "unknown-kind", "its kind has no definition to check"
    OTHER_VERSION = "other-version", "it was edited through another API version than Git uses"
    REPEATED_KEY = "repeated-key", "the list repeats a key"
    REPLICAS = "replicas", "without it the workload would scale to its default"
    REORDERED = "reordered", "Git does not declare the order of this list"
    NOT_RESTORABLE = "not-restorable", "Git does not declare it, so a sync can't restore it"
    OWNED_BEFORE = "owned-before", "{} owned it"
    UNKNOWN_ORIGIN = "unknown-origin", "its old value may not be a default"
    REMADE = "remade", "the object was made by hand, so it is not known what Git declares"

    # These lie in the rest of the object.
    CO_OWNED = "co-owned", "{} owns it too"
    TAKES_MORE = "takes-more", "a sync would remove all of {}"
    DEPENDED_ON = "depended-on", "{} stays, and may depend on it"
    IMMUTABLE = "immutable", "the object is immutable"
    MOUNTED = "mounted", "a mount that a sync keeps needs this volume"
    TWIN_KEY = "twin-key", "client-side apply can't tell this item from its neighbour"
    ENDANGERS_HELD = "endangers-held", "a sync would also revert a field that is held"

    # These lie in the circumstances.
    BREAK_GLASS = "break-glass", "break-glass: {}", True
    KEPT = "kept", "kept: {}", True
    AUDIT = "audit", "audit mode", True
    EXEMPT = "exempt", "an exempt group wrote it in block mode", True
    BLOCK = "block", "block mode", True
    PIPELINE = "pipeline", "a pipeline wrote it", True
    UNKNOWN_APP = "unknown-app", "the Application's rules are unknown", True
    OLD_ARGO = "old-argo", "this Argo CD is older than 3.1", True
    OUTLIVED = "outlived", "it outlived a sync", True
    PRUNES = "prunes", "reverting it could prune objects", True
    REFUSED = "refused", "the last sync of the object was refused", True

    # These lie in the sync that the marker would bring about.
    MARKER_IGNORED = "marker-ignored", "ignoreDifferences hides the marker from Argo CD", True
    FORCE = "force", "with Force=true a sync may delete the object", True
    IGNORED_SECRET = "ignored-secret", "a sync would reset the ignored {}", True
    REPLACE = "replace", "with Replace=true a sync would drop {}", True
    WIDER_SYNC = "wider-sync", "the sync that it would start {}", True


class Hold(NamedTuple):
    reason: Reason
    # Fills the gap in the reason's sentence: a manager, a path or an unlock's reason.
    detail: str = ""

    def __str__(self) -> str:
        return self.reason.sentence.format(clip(self.detail, _LONGEST_DETAIL))


def code_of(sentence: str) -> str:
    """Return the code for a hold that release 0.1.0 stored, which wrote only the sentence."""
    # An unlock's reason is free text, so the sentences that it can imitate are tried after it.
    for reason in (Reason.BREAK_GLASS, *Reason):
        start, gap, end = reason.sentence.partition("{}")
        if (sentence.startswith(start) and sentence.endswith(end)) if gap else sentence == start:
            return reason
    return "unknown"

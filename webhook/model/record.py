"""The record: an object's live drift, as stored in its annotation. docs/formats.md describes it."""

import hashlib
from functools import cached_property
from typing import Any, Literal

import msgspec
import orjson
from msgspec import Struct

from webhook.fields import paths
from webhook.fields.diff import Difference
from webhook.fields.document import ABSENT, Document, same
from webhook.fields.paths import Path
from webhook.model import names
from webhook.model.holds import Hold, Reason, code_of
from webhook.model.limits import is_too_deep
from webhook.model.resource import Resource
from webhook.model.text import with_alias
from webhook.model.times import seconds_at

VERSION = 1

Op = Literal["add", "replace", "remove", "reorder"]
# `removed` is for records alone. `denied` and `hidden` are for the history.
Omission = Literal["sensitive", "size", "removed", "denied", "hidden"]
_VERBS = {"add": "added", "replace": "changed", "remove": "removed", "reorder": "reordered"}
_LIFTABLE = frozenset(reason for reason in Reason if reason.is_liftable)


class Keep(Struct, omit_defaults=True, frozen=True):
    """Who wants a change to survive syncs, since when and why."""

    user: str
    time: str
    reason: str
    until: str = ""
    # The user had the unlock role, which it takes to override a value that Git declares.
    overrides: bool = False


class Change(Struct, omit_defaults=True, frozen=True, dict=True):
    """One field that a person changed, and its fate."""

    path: str
    op: Op
    old: Any = ABSENT
    new: Any = ABSENT
    user: str = ""
    # The name behind an opaque user id.
    alias: str = ""
    manager: str = ""
    time: str = ""
    # The resourceVersion that the edit was made against, which leads to its history entry.
    version: str = ""
    # Why the field is not handed to Argo CD, as a sentence and as the code of a `Reason`.
    held: str = ""
    reason: str = ""
    kept: Keep | None = None
    # The reason that a person gave for accepting it.
    why: str = ""
    # Why the values are left out.
    omitted: Literal[""] | Omission = ""
    # Stands for the old value where that may be left out, so that its return is still recognised.
    digest: str = ""
    # Several people use the user's identity.
    shared: bool = False
    # Others whose edits are part of this value.
    earlier: tuple[str, ...] = ()
    # Git declares the field, so a sync reverts it whether or not it is held.
    declared: bool = False
    # It came from a person's apply, whose next manifest may leave it out.
    applied: bool = False
    # It is an item of a list that was there and empty before it.
    filled: bool = False
    # How many steps of the path lead to the map or list that a removal took away whole.
    removed_depth: int = msgspec.field(default=0, name="gone")
    # How many steps of the path lead to what the hand-over wrote into last-applied.
    inserted_depth: int = msgspec.field(default=0, name="graft")
    # The hand-over replaced Git's value in last-applied, which was `old`.
    overwrote: bool = False
    # In the history: it put back what an earlier edit had changed, or was routine or ignored. Neither is drift.
    put_back: bool = msgspec.field(default=False, name="putBack")
    routine: bool = False

    def __post_init__(self) -> None:
        if self.held and not self.reason:
            msgspec.structs.force_setattr(self, "reason", code_of(self.held))

    @cached_property
    def steps(self) -> Path:
        return paths.parse(self.path)

    @classmethod
    def of(cls, difference: Difference, **details: Any) -> "Change":
        steps, old, new, reordered = difference
        op: Op = "reorder" if reordered else "add" if old is ABSENT else "remove" if new is ABSENT else "replace"
        if reordered:
            old, new = ([paths.spell((step,)) for step in order] for order in (old, new))
        change = cls(paths.spell(steps), op, old, new, **details)
        vars(change)["steps"] = steps  # spares parsing the path again
        return change

    def but(self, **details: Any) -> "Change":
        """Return a change to the same field that differs in these details."""
        change = msgspec.structs.replace(self, **details)
        vars(change).update(vars(self))
        return change

    def held_for(self, hold: Hold | None) -> "Change":
        return self.but(held=str(hold), reason=hold.reason.value) if hold else self.but(held="", reason="")

    def within_depth(self) -> "Change":
        """Return it without values that are too deep to print, as release 0.1.0 stored them."""
        return self.without_values("size") if is_too_deep(self.old) or is_too_deep(self.new) else self

    def without_values(self, why: Omission) -> "Change":
        return self.but(old=ABSENT, new=ABSENT, omitted=self.omitted or why)

    @property
    def origin(self) -> tuple[str, bool, str, str]:
        """What tells it from the other changes to an object, earlier and later ones to its field too."""
        return self.path, self.op == "reorder", self.version, self.time

    @property
    def bare_path(self) -> str:
        """The path for those who may not see values. A set's member is its value, so it ends at the set."""
        return paths.without_member(self.steps) if "[=" in self.path else self.path

    @property
    def who(self) -> str:
        return with_alias(self.user, self.alias)

    @property
    def is_drift(self) -> bool:
        return not (self.put_back or self.routine)

    @property
    def verb(self) -> str:
        return "put back" if self.put_back else _VERBS[self.op]

    @property
    def is_liftable(self) -> bool:
        return self.reason in _LIFTABLE

    @property
    def adds_item(self) -> bool:
        return self.op == "add" and not paths.is_field(self.steps[-1])

    @property
    def sets_value(self) -> bool:
        return self.op in ("add", "replace")

    @property
    def needs_removal(self) -> bool:
        """Whether a sync can revert it only by removing the field."""
        return not self.declared and self.op != "remove"

    def is_kept_at(self, time: str) -> bool:
        return self.kept is not None and (not self.kept.until or time < self.kept.until)

    def shows_in(self, content: Document) -> bool:
        """Tell whether the field is still as the editor left it, as far as the kept values show."""
        if self.op == "reorder" and not self.omitted:
            order = item_steps(self.new)
            present = content.order(self.steps, order)
            remaining = set(present)
            return present == [step for step in order if step in remaining] and len(present) > 1
        value = content.get(self.steps)
        if self.op == "remove" or value is ABSENT:
            return self.op == "remove" and value is ABSENT
        # The API server and controllers fill in an added item, and it is still the editor's item.
        return bool(self.omitted) or self.adds_item or same(value, self.new)


class Dropped(Struct, omit_defaults=True, frozen=True):
    """Changes that the record had no room to list."""

    count: int
    declared: int = 0
    managers: tuple[str, ...] = ()


class Record(Struct, omit_defaults=True, frozen=True):
    v: int
    uid: str
    changes: list[Change]
    app: str = ""
    # The Application's destination namespace, for a cluster-scoped object.
    destination: str = ""
    dropped: Dropped | None = None
    # The marker was set with this record. If it is gone, a sync has happened.
    marked: bool = False
    # What the hand-over had to make, and so must remove again: `applyEntry`, `lastApplied`.
    made: tuple[str, ...] = ()


_decode = msgspec.json.Decoder(Record).decode
encode = msgspec.json.Encoder().encode


def digest_of(*values: Any) -> str:
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]


def item_steps(spelled: list[str]) -> list[str]:
    return [paths.parse(item)[0] for item in spelled]


def binding(resource: Resource) -> str:
    """Return what ties a record to its object. Admission stamps a new object before that has a uid."""
    return resource.meta.uid or binding_at_creation(resource)


def binding_at_creation(resource: Resource) -> str:
    return f"new {resource.kind}/{resource.meta.namespace}/{resource.meta.name}"


def stored_record(resource: Resource) -> Record | None:
    """Return the object's own record: not one copied from another object, and not one that can't be read."""
    if names.DRIFTED_LABEL not in resource.labels or names.RECORD not in resource.annotations:
        return None
    try:
        record = _decode(resource.annotations[names.RECORD])
        is_sound = all(map(_is_sound, record.changes))
    except (ValueError, TypeError, RecursionError):
        return None
    if not is_sound or record.v != VERSION:
        return None
    if record.uid == binding_at_creation(resource):
        return msgspec.structs.replace(record, uid=resource.meta.uid)
    return record if record.uid == resource.meta.uid else None


def _is_sound(change: Change) -> bool:
    for time in filter(None, (change.time, *((change.kept.time, change.kept.until) if change.kept else ()))):
        seconds_at(time)  # raises ValueError
    if not 0 <= change.inserted_depth <= len(change.steps) or not paths.is_field(change.steps[0]):
        return False
    if change.omitted:
        return not change.overwrote
    if change.op == "reorder":
        return bool(item_steps(change.old) and item_steps(change.new))
    return (change.old is ABSENT) == (change.op == "add") and (change.new is ABSENT) == (change.op == "remove")

"""The half of a hand-over that server-side apply and server-side diff see: ownership in managedFields."""

from collections.abc import Callable, Collection

import orjson
from msgspec import Raw

from webhook.decisions.drift import Drift
from webhook.decisions.subject import Subject
from webhook.fields import sets
from webhook.fields.document import ABSENT
from webhook.fields.paths import Path
from webhook.fields.sets import FieldSet
from webhook.model import names
from webhook.model.record import Change
from webhook.model.resource import Manager

_OWN_PREFIX = names.GROUP.encode() + b"/"
_MARKER_SET = sets.single(names.MARKER_PATH)


class Managers:
    """managedFields, being edited."""

    def __init__(self, subject: Subject, time: str, *, restore: bool) -> None:
        self._subject, self._time = subject, time
        self._entries = list(subject.new.managers or (subject.old.managers if restore else ()))
        self._edited: dict[int, FieldSet] = {}
        self._apply = next((index for index, entry in enumerate(self._entries) if entry.is_argo_apply), None)

    def hand_over(self, change: Change, editors: Collection[str] | None) -> None:
        """Take the field from its editors, or from all who own it, and give it to Argo CD."""
        unit = self._subject.shape.unit(change.steps)
        if change.op == "reorder" or (change.op == "remove" and unit == change.steps):
            return
        taken = self.take(unit, lambda entry: editors is None or entry.tool in editors)
        apply = self._apply_entry()
        if taken or sets.find(self._fields(apply), unit) is None:
            self._give(apply, taken or sets.single(unit))

    def take_back(self, change: Change, owner: str) -> None:
        """See that Argo CD doesn't own a field that Git doesn't declare, and that somebody does."""
        if change.declared or change.op in ("remove", "reorder"):
            return
        unit = self._subject.shape.unit(change.steps)
        taken = sets.union(self._take_from(self._apply, unit), self.take(unit, _is_migrated))
        if not any(sets.find(self._fields(index), unit) is not None for index in range(len(self._entries))):
            self.give_to(owner, taken or (sets.single(unit) if self._entries else {}))

    def shelter_unlisted(self) -> None:
        """Where the record can't list what is held, all that Argo CD would migrate is kept from it."""
        for index, entry in enumerate(self._entries.copy()):
            if _is_migrated(entry):
                fields, self._edited[index] = self._fields(index), {}
                self.give_to(entry.manager, fields)

    def forget(self, change: Change) -> None:
        """The API server drops a field that is gone, but not the parents that were handed over with it."""
        if self._apply is not None and not change.declared:
            depth, node = sets.descend(self._fields(self._apply), change.steps)
            if 0 < depth < len(change.steps) and not node:
                self._take_from(self._apply, change.steps[:depth])

    def settle(self, change: Change, editors: Collection[str]) -> None:
        """Return a field to the owner that it would have if it had never been edited."""
        applied, unit = self._subject.applied, self._subject.shape.unit(change.steps)
        if change.op == "reorder" or self._subject.new.content.get(unit) is ABSENT:
            return
        # An item comes with its defaults, and owning those would make server-side apply remove them.
        if applied.server_side and change.op == "remove" and unit[-1][0] != "f":
            return
        taken = self.take(unit, lambda entry: not entry.is_argo and entry.tool in (change.manager, *editors))
        if applied.server_side:
            if change.declared and self._apply is not None:
                self._give(self._apply, taken)
            return
        taken = sets.union(taken, self._take_from(self._apply, unit))
        for index, entry in enumerate(self._entries):
            if entry.is_argo and entry.operation == "Update":
                self._give(index, taken)
                return

    def own_stamp(self, *, marked: bool) -> None:
        """The marker is Argo CD's alone. The record and the label are nobody's, so no apply removes them."""
        for index, entry in enumerate(self._entries):
            if _OWN_PREFIX in bytes(entry.fields_v1):
                for path in names.STAMP_PATHS:
                    if not (marked and index == self._apply and path is names.MARKER_PATH):
                        self._take_from(index, path)
        if marked and sets.find(self._fields(apply := self._apply_entry()), names.MARKER_PATH) is None:
            self._give(apply, _MARKER_SET)

    def take(self, path: Path, holder: Callable[[Manager], bool]) -> FieldSet:
        taken: FieldSet = {}
        for index, entry in enumerate(self._entries):
            if index != self._apply and holder(entry) and (index in self._edited or entry.may_claim(path)):
                taken = sets.union(taken, self._take_from(index, path))
        return taken

    def give_to(self, manager: str, fields: FieldSet) -> None:
        if fields:
            name = "unknown" if not manager or manager in names.ARGO_MANAGERS else manager
            name += names.HELD_SUFFIX * (name == names.MIGRATED_MANAGER)
            identity = (name, "Update", "")
            index = next((index for index, entry in enumerate(self._entries) if entry.identity == identity), None)
            self._give(self._add(name, "Update") if index is None else index, fields)

    def result(self) -> list[Manager] | None:
        """The new entries, or None if the object's own can stay."""
        if not self._edited:
            return None
        entries = []
        for index, entry in enumerate(self._entries):
            fields = self._edited.get(index)
            if fields is None:
                entries.append(entry)
            elif fields:
                entries.append(
                    Manager(
                        entry.manager, entry.operation, entry.api_version, entry.time, "FieldsV1",
                        Raw(orjson.dumps(fields)), entry.subresource,
                    )
                )  # fmt: skip
        return entries

    def _fields(self, index: int) -> FieldSet:
        fields = self._edited.get(index)
        return self._entries[index].fields if fields is None else fields

    def _take_from(self, index: int | None, path: Path) -> FieldSet:
        if index is None:
            return {}
        rest, taken = sets.split(self._fields(index), path)
        if taken:
            self._edited[index] = rest
        return taken

    def _give(self, index: int, fields: FieldSet) -> None:
        if fields:
            self._edited[index] = sets.union(self._fields(index), fields)

    def _apply_entry(self) -> int:
        if self._apply is None:
            self._apply = self._add(names.ARGO_MANAGER, "Apply")
        return self._apply

    def _add(self, manager: str, operation: str) -> int:
        self._entries.append(Manager(manager, operation, self._subject.new.api_version, self._time, "FieldsV1"))
        self._edited[len(self._entries) - 1] = {}
        return len(self._entries) - 1


def _is_migrated(entry: Manager) -> bool:
    return entry.manager == names.MIGRATED_MANAGER


def reassign(managers: Managers, subject: Subject, drift: Drift, editors: Collection[str]) -> None:
    """Bring ownership in line with the drift: what is handed over is Argo CD's, and what is held is not."""
    for change in drift.settled:
        managers.settle(change, editors)
    if subject.stored:
        live = {change.path for change in drift.changes}
        for change in subject.stored.changes:
            if not change.held and change.path not in live:
                managers.forget(change)
    fresh = set(map(id, drift.fresh))
    for change in drift.changes:
        if change.held:
            managers.take_back(change, change.manager)
        else:
            managers.hand_over(change, None if id(change) in fresh else editors)
    if drift.dropped:
        managers.shelter_unlisted()

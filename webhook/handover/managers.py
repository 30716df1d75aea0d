"""A working copy of an object's managedFields."""

from collections.abc import Callable

import orjson
from msgspec import Raw
from msgspec.structs import replace

from webhook.fields.paths import Path
from webhook.fields.sets import NO_FIELDS, FieldSet
from webhook.model.resource import Identity, Manager


class Managers:
    """Moves fields between entries. The entries that it was given stay as they are."""

    def __init__(self, entries: list[Manager], api_version: str, time: str) -> None:
        self.entries = entries.copy()
        self._api_version, self._time = api_version, time
        self._edited: dict[int, FieldSet] = {}

    def fields_of(self, identity: Identity) -> FieldSet:
        index = self._index(identity)
        return NO_FIELDS if index is None else self._fields(index)

    def is_owned(self, path: Path) -> bool:
        return any(self._fields(index).reaches(path) for index in range(len(self.entries)))

    def take(self, path: Path, is_holder: Callable[[Manager], bool]) -> FieldSet:
        """Remove a field, with all under it, from the chosen entries. Return what they had."""
        taken = NO_FIELDS
        for index, entry in enumerate(self.entries):
            if is_holder(entry) and (index in self._edited or entry.claims(path)):
                rest, part = self._fields(index).split(path)
                if part:
                    self._edited[index], taken = rest, taken | part
        return taken

    def disown(self, paths: list[Path]) -> None:
        """Remove these fields from every entry."""
        for index in range(len(self.entries)):
            rest, part = self._fields(index).split(*paths)
            if part:
                self._edited[index] = rest

    def take_all(self, identity: Identity) -> FieldSet:
        taken = self.fields_of(identity)
        if (index := self._index(identity)) is not None:
            self._edited[index] = NO_FIELDS
        return taken

    def give(self, identity: Identity, fields: FieldSet) -> None:
        """Add fields to an entry, which is made if there is none."""
        if not fields:
            return
        index = self._index(identity)
        if index is None:
            index, (manager, operation, subresource) = len(self.entries), identity
            self.entries.append(Manager(manager, operation, self._api_version, self._time, subresource=subresource))
        self._edited[index] = self._fields(index) | fields

    def result(self) -> list[Manager] | None:
        """Return the new entries, or None if nothing was moved."""
        if not self._edited:
            return None
        entries = []
        for index, entry in enumerate(self.entries):
            if index not in self._edited:
                entries.append(entry)
            elif fields := self._edited[index]:
                entries.append(replace(entry, fields_type="FieldsV1", fields_v1=Raw(orjson.dumps(fields.tree))))
        return entries

    def _index(self, identity: Identity) -> int | None:
        return next((index for index, entry in enumerate(self.entries) if entry.identity == identity), None)

    def _fields(self, index: int) -> FieldSet:
        return self._edited[index] if index in self._edited else self.entries[index].fields

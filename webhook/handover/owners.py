"""The half of a hand-over that server-side apply and server-side diff see: ownership in managedFields."""

from webhook.argo.sync import Method
from webhook.context.write import Write
from webhook.drift.live import Drift
from webhook.fields.document import ABSENT
from webhook.fields.paths import fields, is_field, is_keyed
from webhook.fields.sets import SELF, FieldSet
from webhook.handover.managers import Managers
from webhook.model import names
from webhook.model.holds import Reason
from webhook.model.record import Change
from webhook.model.resource import ARGO_APPLY, Manager

_OWN_PREFIX = names.GROUP.encode() + b"/"


def reassigned(write: Write, drift: Drift) -> list[Manager] | None:
    """Return managedFields in which what is handed over is Argo CD's and what is held is not, or None for no change."""
    obj, owners = write.obj, _Owners(write, drift)
    for change, owner in drift.let_go:
        owners.let_go(change, owner)
    for change in drift.released:
        owners.release(change)
    # Argo CD takes over the fields of the manager that it migrates in a write of its own.
    is_shielded = write.shields_held or (write.actor.role == "argocd" and write.mode != "audit")
    if is_shielded or drift.marked or drift.settled or (obj.record and obj.record.marked):
        for change in _movable(drift.settled):
            owners.settle(change)
        live = {change.path for change in drift.changes}
        for change in obj.record.changes if obj.record else ():
            if not (change.held or change.declared or change.path in live):
                owners.forget(change)
        for change in _movable(drift.changes):
            if change.held:
                owners.take_back(change, change.manager)
            else:
                owners.hand_over(change)
        if drift.dropped:
            owners.shield_unlisted()
    owners.own_stamp()
    if write.actor.is_manual and write.review.operation == "UPDATE":
        owners.stay_watched()
    return owners.managers.result()


def _movable(changes: list[Change]) -> list[Change]:
    """Leave out the fields of an object that was made by hand. Apart from its item, a field's removal could fail."""
    return [change for change in changes if change.reason != Reason.REMADE]


class _Owners:
    def __init__(self, write: Write, drift: Drift) -> None:
        self._obj = obj = write.obj
        self._drift = drift
        # A person who clears managedFields would erase the hand-over with them.
        entries = obj.new.managers or (obj.old.managers if write.actor.is_manual else [])
        self.managers = Managers(entries, obj.new.api_version, write.time)

    def hand_over(self, change: Change) -> None:
        """Take the field from people's tools, or if it is fresh from all who own it, and give it to Argo CD."""
        unit, drift = self._obj.shape.unit(change.steps), self._drift
        if change.op == "reorder" or (change.op == "remove" and unit == change.steps):
            return
        is_fresh = change.path in drift.origins
        taken = self.managers.take(unit, lambda entry: not _is_apply(entry) and (is_fresh or entry.tool in drift.tools))
        if taken or not self.managers.fields_of(ARGO_APPLY).reaches(unit):
            self.managers.give(ARGO_APPLY, taken or FieldSet.of(unit))

    def take_back(self, change: Change, owner: str) -> None:
        """See that Argo CD doesn't own a field that Git doesn't declare, and that somebody does."""
        if change.declared or not change.sets_value:
            return
        unit = self._obj.shape.unit(change.steps)
        taken = self.managers.take(unit, lambda entry: _is_apply(entry) or self._is_migrated(entry.manager))
        if self.managers.entries and not self.managers.is_owned(unit):
            self._give_to(owner, taken or FieldSet.of(unit))

    def let_go(self, change: Change, owner: str) -> None:
        """Give a field that leaves the record to `owner`."""
        if change.sets_value and owner != change.manager:
            unit = self._obj.shape.unit(change.steps)
            taken = self.managers.take(unit, lambda entry: entry.tool in self._drift.tools)
            # A field that Git declares stays Argo CD's as well.
            self._give_to(owner, taken or FieldSet.of(unit) if change.declared and self.managers.entries else taken)
        self.take_back(change, owner)

    def release(self, change: Change) -> None:
        """End the share of people's tools in a field that Argo CD owns, and in the list items that hold it."""
        items = [(*change.steps[:end], SELF) for end, step in enumerate(change.steps, 1) if is_keyed(step)]
        for path in (self._obj.shape.unit(change.steps), *items):
            self.managers.take(path, lambda entry: not entry.is_argo and entry.tool in self._drift.tools)

    def shield_unlisted(self) -> None:
        """Keep from Argo CD all that it would migrate, since the record can't list what is held."""
        for entry in self.managers.entries.copy():
            if self._is_migrated(entry.manager):
                self._give_to(entry.manager, self.managers.take_all(entry.identity))

    def forget(self, change: Change) -> None:
        """Drop the parents that were handed over with a field that is gone. The API server drops only the field."""
        depth, below = self.managers.fields_of(ARGO_APPLY).descend(change.steps)
        if 0 < depth < len(change.steps) and not below:
            self.managers.take(change.steps[:depth], _is_apply)

    def settle(self, change: Change) -> None:
        """Return a field to the owner that it would have if it had never been edited."""
        obj, managers, unit = self._obj, self.managers, self._obj.shape.unit(change.steps)
        is_server_side = obj.sync.method is Method.SERVER_SIDE
        # An item comes with its defaults, and owning those would make server-side apply remove them.
        is_restored_item = is_server_side and change.op == "remove" and not is_field(unit[-1])
        if change.op == "reorder" or is_restored_item or obj.new.content.get(unit) is ABSENT:
            return
        tools = (change.manager, *self._drift.tools)
        taken = managers.take(unit, lambda entry: not entry.is_argo and entry.tool in tools)
        if not is_server_side:
            taken |= managers.take(unit, _is_apply)
            heirs = [entry for entry in managers.entries if entry.is_argo and entry.operation == "Update"]
        else:
            heirs = [entry for entry in managers.entries if entry.is_argo_apply and change.declared]
        if heirs:
            managers.give(heirs[0].identity, taken)

    def own_stamp(self) -> None:
        """Give the marker to Argo CD alone. The record and the label are nobody's, so no apply removes them."""
        marked = self._drift.marked
        if holders := [entry for entry in self.managers.entries if _OWN_PREFIX in bytes(entry.fields_v1)]:
            for path in names.STAMP_PATHS:
                is_argos = marked and path == names.MARKER_PATH
                losers = [entry for entry in holders if not (is_argos and entry.is_argo_apply)]
                self.managers.take(path, losers.__contains__)
        if marked and not self.managers.fields_of(ARGO_APPLY).reaches(names.MARKER_PATH):
            self.managers.give(ARGO_APPLY, FieldSet.of(names.MARKER_PATH))

    def stay_watched(self) -> None:
        """Keep managedFields from being rewritten so that the chart's conditions miss an object tracked by label."""
        new, entries = self._obj.new, self._obj.new.managers
        is_watched = self._obj.argo.is_by_own_id(new) or new.is_definition or not entries
        if not (is_watched or any(entry.is_argo or entry.manager in names.UNKNOWN_MANAGERS for entry in entries)):
            for label in filter(self._obj.argo.is_tracking_field, (names.LABELS + fields(key) for key in new.labels)):
                self.managers.give((names.UNKNOWN_MANAGERS[0], "Update", ""), FieldSet.of(label))

    def _give_to(self, manager: str, owned: FieldSet) -> None:
        if not manager or manager in names.ARGO_MANAGERS:
            manager = "unknown"
        elif self._is_migrated(manager):
            manager += names.HELD_SUFFIX
        self.managers.give((manager, "Update", ""), owned)

    def _is_migrated(self, manager: str) -> bool:
        return manager in self._obj.sync.migrated_managers


def _is_apply(entry: Manager) -> bool:
    return entry.is_argo_apply

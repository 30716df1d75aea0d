"""The one judgement of a write. Recording, blocking and `explain` all act on it."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from webhook.argo.application import destination_of
from webhook.context.write import Write
from webhook.drift.edits import after_edit
from webhook.drift.endings import endings
from webhook.drift.live import Drift
from webhook.drift.machines import after_machine
from webhook.drift.remade import after_creation
from webhook.fate.decide import decide
from webhook.fate.room import fitted, free_bytes
from webhook.model import names
from webhook.model.ends import Ending
from webhook.model.entry import Action, Entry, Target, version_number
from webhook.model.holds import Hold, Reason
from webhook.model.record import Change
from webhook.model.summary import Summary, summarise


class Assessment(Struct, frozen=True):
    write: Write
    # The object's drift after the write, with each change's fate.
    drift: Drift = field(default_factory=Drift)
    # What this write did, which for a second edit of a field is not its drift.
    edit: list[Change] = []
    routine: list[Change] = []
    # What it changed that can be no drift, and still belongs in the history.
    noted: list[Change] = []
    deletes: bool = False
    creates: bool = False

    @property
    def is_blockable(self) -> bool:
        return self.write.is_blockable and (self.deletes or self.creates or bool(self.edit and self.drift.origins))

    @property
    def is_denied(self) -> bool:
        return self.is_blockable and self.write.is_locked_out

    def entry(self, action: Action, changes: list[Change], reason: str = "") -> Entry:
        write, review = self.write, self.write.review
        namespace, cluster = destination_of(review.old) if review.old.is_application else ("", "")
        return Entry(
            action,
            write.time,
            review.user,
            Target.of(review.old, review.request.resource.resource),
            identity=write.actor.identity,
            alias=review.request.user_info.alias,
            manager=review.manager,
            app=write.obj.app_name,
            destination=namespace,
            destination_cluster=cluster,
            mode=write.mode,
            changes=changes,
            blockable=self.is_blockable,
            shared=write.actor.is_shared,
            reason=reason or write.reason,
        )

    def endings(self) -> list[Ending]:
        if self.is_denied or not self.write.obj.record:
            return []
        return endings(self.write, self.drift, self.write.reason)

    def summary(self) -> Summary | None:
        """Return the drift that the write leaves, for the index."""
        write, obj, drift = self.write, self.write.obj, self.drift
        # The server can't check a write to a Secret, and this one is sure to be refused.
        is_doomed = obj.old.is_immutable and any(change.steps[0] != names.METADATA for change in self.edit)
        if write.review.dry_run or self.is_denied or is_doomed or not obj.settings.is_stamped:
            return None
        # The version that it makes is not known yet, and is at least the next.
        target = Target.of(obj.old, write.review.request.resource.resource)
        target = replace(target, resource_version=str(version_number(target.resource_version) + 1))
        return summarise(
            target, obj.app_name, obj.namespace, drift.changes, drift.dropped.count if drift.dropped else 0
        )

    def _stays(self) -> Literal["", "all", "some", "none"]:
        obj, made = self.write.obj, [change for change in self.edit if change.is_drift]
        if any(change.reason == Reason.REMADE for change in made):
            return ""
        staying = sum(
            bool(change.kept) or bool(change.held and not change.declared and not obj.applied.overwrites(change.steps))
            for change in made
        )
        return "" if not made else "all" if staying == len(made) else "some" if staying else "none"

    def history(self) -> Entry | None:
        """Return the write's history entry. One that block mode is about to deny enters as the denial instead."""
        if self.write.review.dry_run or self.is_denied:
            return None
        if self.write.actor.is_unnamed and not self.write.actor.is_manual:
            return self._unnamed_sync()
        if self.deletes:
            return self.entry("Delete", [])
        if self.creates:
            return self.entry("Create", self.edit)
        if self.edit:
            entry = self.entry("Scale" if self.write.review.is_scale else "Edit", self.edit + self.noted + self.routine)
            return replace(entry, stays=self._stays())
        if keep := self.write.asks_to_keep:
            kept = [change for change in self.drift.changes if change.kept == keep]
            return self.entry("Keep", kept) if kept else None
        if self.noted:
            return self.entry("Change", self.noted + self.routine)
        return self.entry("Routine", self.routine) if self.routine else None

    def _unnamed_sync(self) -> Entry | None:
        obj, operation = self.write.obj, self.write.review.operation
        if operation != "UPDATE":
            return self.entry("Sync", [], operation.lower())
        changes = [obj.change(found, routine=True) for found in obj.differences]
        return self.entry("Sync", changes) if changes else None


def assess(write: Write) -> Assessment:
    """Work out what a write changes, and the fate of each change."""
    operation = write.review.operation
    if write.mode == "off" or operation == "CONNECT":
        return Assessment(write)
    if operation == "CREATE":
        return _creation(write)
    if operation == "DELETE":
        return Assessment(write, deletes=write.actor.is_manual and not write.obj.old.meta.deletion_timestamp)
    if not write.actor.is_manual:
        return Assessment(write, decide(write, after_machine(write)))
    edit = after_edit(write)
    drift = decide(write, edit.drift)
    return Assessment(write, drift, with_fates(edit.changes, drift), edit.routine, edit.noted)


def _creation(write: Write) -> Assessment:
    if write.is_beside or not write.actor.is_manual:
        return Assessment(write, creates=write.actor.is_manual)
    drift = after_creation(write)
    return Assessment(write, fitted(drift, free_bytes(write)), drift.changes, creates=True)


def with_fates(changes: list[Change], decided: Drift) -> list[Change]:
    """Return the changes, each with the fate that its field has in the drift."""
    listed = {change.steps: change for change in decided.changes}

    def with_fate(change: Change) -> Change:
        # A second edit may name a part of the recorded field.
        around = (listed.get(change.steps[:depth]) for depth in range(len(change.steps), 0, -1))
        if drifted := next(filter(None, around), None):
            fate = {name: getattr(drifted, name) for name in ("held", "reason", "kept", "declared")}
            return change if drifted is change else change.but(**fate)
        return change.held_for(Hold(Reason.NO_ROOM)) if decided.dropped else change

    return list(map(with_fate, changes))

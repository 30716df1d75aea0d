"""What the rules look at besides the change itself."""

from functools import cached_property

from webhook.context.write import Write
from webhook.drift.live import Drift, Origin
from webhook.fields.paths import Path, Region
from webhook.model.holds import Hold
from webhook.model.record import Change


class Situation:
    """A write, and the object's drift with the fates that are known so far."""

    def __init__(self, write: Write, drift: Drift, room: int) -> None:
        self.write, self.obj, self.drift = write, write.obj, drift
        # The bytes that the annotations have free for the stamp.
        self.room = room
        # For each map or item that a sync removes whole, whether it holds others' fields. Filled on demand.
        self.is_crowded: dict[Path, bool] = {}
        # What stands against the marker, once it has been looked for.
        self.obstacles: list[Hold | None] = []

    def origin(self, change: Change) -> Origin | None:
        """Return how this write brought up the change, or None if it only stands on the record."""
        return self.drift.origins.get(change.path)

    def is_edited_now(self, change: Change) -> bool:
        return self.origin(change) in (Origin.FIRST_EDIT, Origin.LATER_EDIT)

    @cached_property
    def wants_marker(self) -> bool:
        """Whether the marker is in place or called for. Only a person's doing sets it, so self-heal can't loop."""
        origins = self.drift.origins.values()
        may_mark_edit = self.write.mode != "audit" and not self.write.is_locked_out
        return self.drift.marked or Origin.SURFACED in origins or (bool(origins) and may_mark_edit)

    @cached_property
    def held(self) -> list[Change]:
        return [change for change in self.drift.changes if change.held]

    @cached_property
    def held_units(self) -> set[Path]:
        return {self.obj.shape.unit(change.steps) for change in self.held}

    @cached_property
    def has_exposed_hold(self) -> bool:
        """Whether any sync of the object would overwrite a held field."""
        return any(self.obj.applied.overwrites(change.steps) for change in self.held)

    @cached_property
    def removed(self) -> Region:
        """The fields that a sync will remove only because they are handed over."""
        return Region(change.steps for change in self.drift.changes if not change.held and change.needs_removal)

    @cached_property
    def staying(self) -> list[Path]:
        """The fields that this write set and that a sync will keep."""
        held = [change.steps for change in self.held if self.origin(change) and change.needs_removal]
        return held + self.drift.others

"""How an edit ended: the status of a ManualEdit. docs/formats.md describes it."""

from typing import Literal, NamedTuple

from msgspec import Struct

from webhook.model.record import Change

How = Literal["reverted", "adopted", "undone", "accepted", "overwritten", "deleted"]


class End(Struct, rename="camel", omit_defaults=True, frozen=True):
    how: How
    time: str = ""
    user: str = ""
    # The Git revision of the sync that did it.
    revision: str = ""
    reason: str = ""
    # No review showed it. It was read from the object later, so `user` is a field manager, if it is known at all.
    inferred: bool = False
    # A review showed it, but the server may not read the kind to see that the write went through.
    unconfirmed: bool = False
    # The places in the entry's `changes` of those that ended so.
    changes: tuple[int, ...] = ()


class Ending(NamedTuple):
    """A change that leaves an object's record."""

    change: Change
    end: End


class Status(Struct, rename="camel", omit_defaults=True, frozen=True):
    """What happened after an entry was stored."""

    # `live` while any of its changes is, and then how the last one ended. Empty for an entry that is no drift.
    end: Literal["", "live"] | How = ""
    ends: tuple[End, ...] = ()
    # How often a denial was repeated, and when last.
    count: int = 1
    last_time: str = ""

    def ends_by_change(self) -> dict[int, End]:
        return {index: end for end in self.ends for index in end.changes}

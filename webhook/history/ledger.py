"""What the history holds, without its contents, and which entry is the next to go."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

import msgspec
from sortedcontainers import SortedKeyList, SortedList

from webhook.history.manual_edits import COPY, END_LABEL, INDEX, PREFIX, Header, Index, Shelf
from webhook.model.entry import DRIFTING, version_number
from webhook.model.times import seconds_at

_LARGE = 16 * 1024
_MINOR_ACTIONS = ("Denial", "Routine")
_decode_header = msgspec.json.Decoder(Header).decode
_decode_index = msgspec.json.Decoder(Index).decode


class Pool(Enum):
    """A class of entries. Its value is its weight: in a full history, the one that most exceeds that gives way."""

    MINOR = 1
    COPIES = 3
    # Anyone who reaches the webhook can forge these, under any number of names. Unnamed syncs are here too.
    UNCONFIRMED = 4
    CONFIRMED = 8


class Slot(NamedTuple):
    """One stored entry. Slots sort by the object and then the version that they are about."""

    uid: str
    version: int
    kind: str
    shelf_namespace: str
    name: str
    # Zero for an entry of release 0.1.0 that has not been measured yet.
    size: int
    time: float
    action: str
    outcome: str
    namespace: str
    author: str
    is_live: bool
    # When the keep that it started ends, or zero.
    until: float = 0
    destination: str = ""
    # The entry's own resourceVersion.
    revision: int = 0

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.kind, self.shelf_namespace)

    @property
    def is_edit(self) -> bool:
        """Whether it stands for an edit, so that none is to be recovered in its place."""
        return self.action in (*DRIFTING, "Erase")

    @property
    def pool(self) -> Pool:
        if self.action in _MINOR_ACTIONS:
            return Pool.MINOR
        if self.kind == COPY:
            return Pool.COPIES
        return Pool.CONFIRMED if self.outcome == "Confirmed" and self.action != "Sync" else Pool.UNCONFIRMED


def read_slot(kind: str, raw: bytes | msgspec.Raw) -> Slot:
    meta = _decode_header(raw).metadata
    labels = {
        name: sys.intern(meta.labels.get(PREFIX + name, ""))
        for name in ("action", "outcome", "namespace", "destination")
    }
    index = Index(0, meta.creationTimestamp, meta.labels.get(PREFIX + "user", ""), "", "")
    with suppress(KeyError, msgspec.DecodeError):
        index = _decode_index(meta.annotations[INDEX])
    return Slot(
        sys.intern(index.uid), version_number(index.version), kind, sys.intern(meta.namespace), meta.name, index.size,
        seconds_at(index.time), author=sys.intern(index.author), is_live=meta.labels.get(END_LABEL) == "live",
        until=seconds_at(index.until) if index.until and kind != COPY else 0,
        revision=version_number(meta.resourceVersion), **labels,
    )  # fmt: skip


def _worth(slot: Slot) -> tuple[bool, bool, float, int]:
    """Order one source's entries. Large ones go first, so that a few of them can't flush out all the rest."""
    return slot.size < _LARGE, slot.is_live, slot.time, slot.version


class _Shares:
    """One pool's entries by namespace and author, and how much each of those holds."""

    def __init__(self) -> None:
        self.total = 0
        self._entries = defaultdict[tuple[str, str], "SortedKeyList[Slot, tuple[bool, bool, float, int]]"](
            lambda: SortedKeyList(key=_worth)
        )
        # Keys name a namespace, an author, or both. None stands for any.
        self._loads: dict[tuple[str | None, str | None], int] = {}

    def count(self, slot: Slot, load: int) -> None:
        """Add a slot, or with a negative load take it away."""
        source = slot.namespace, slot.author
        self.total += load
        for key in (source, (slot.namespace, None), (None, slot.author)):
            self._loads[key] = self._loads.get(key, 0) + load
            if not self._loads[key]:
                del self._loads[key]
        if load > 0:
            self._entries[source].add(slot)
        elif source in self._loads:
            self._entries[source].remove(slot)
        else:
            del self._entries[source]

    def load(self, namespace: str | None, author: str | None) -> int:
        return self._loads.get((namespace, author), 0)

    def noisiest(self) -> Slot:
        return self.next_of(*max((key for key in self._loads if None in key), key=self._loads.__getitem__))

    def next_of(self, namespace: str | None, author: str | None) -> Slot:
        """Return the next to go of a namespace's author who holds the most, or of an author's namespace that does."""
        within = (source for source in self._entries if source[0] == namespace or source[1] == author)
        return self._entries[max(within, key=self._loads.__getitem__)][0]


class Ledger:
    def __init__(self, most_bytes: int, most_entries: int) -> None:
        self._most_entries = most_entries
        # An entry weighs at least its share of the count, which is as scarce as the bytes are.
        self._least_load = max(most_bytes // most_entries, 1)
        self.size = 0
        self._slots: dict[tuple[str, str, str], Slot] = {}
        self._by_object: SortedList[Slot] = SortedList()
        self._by_until: SortedKeyList[Slot, float] = SortedKeyList(key=lambda slot: slot.until)
        # The entries that wait for the archive have pools of their own, and are the last to go.
        self._settled_pools, self._waiting_pools = ({pool: _Shares() for pool in Pool} for _ in range(2))
        self._counts = Counter[Pool]()
        # The originals up to this revision are in the archive. Without an archive none waits.
        self.archived = sys.maxsize
        self.waiting: SortedKeyList[Slot, int] = SortedKeyList(key=lambda slot: slot.revision)

    def __iter__(self) -> Iterator[Slot]:
        return iter(list(self._by_object))

    def __len__(self) -> int:
        return len(self._slots)

    def get(self, shelf: Shelf, name: str) -> Slot | None:
        return self._slots.get((*shelf, name))

    def put(self, shelf: Shelf, name: str, slot: Slot | None) -> None:
        """Note an entry's new state, or with None that it is gone."""
        if earlier := self._slots.pop((*shelf, name), None):
            self._by_object.remove(earlier)
            self._by_until.discard(earlier)
            self._count(earlier, -1)
        if slot:
            self._slots[slot.kind, slot.shelf_namespace, slot.name] = slot
            self._by_object.add(slot)
            self._by_until.update([slot] if slot.until else [])
            self._count(slot, 1)

    def is_waiting(self, slot: Slot) -> bool:
        return slot.kind != COPY and slot.revision > self.archived

    def archive_up_to(self, revision: int) -> None:
        """Note which entries the archive has. That can be fewer than before, with a new archive."""
        if revision >= self.archived:
            moving = list(self.waiting.irange_key(max_key=revision))
        else:
            moving = [slot for slot in self._by_object if revision < slot.revision <= self.archived]
        for slot in moving:
            self._count(slot, -1)
        self.archived = revision
        for slot in moving:
            self._count(slot, 1)

    def about(self, uid: str, first: int = 0, last: int = sys.maxsize) -> list[Slot]:
        """Return the originals about the writes to an object that were made against these versions."""
        found = self._by_object.irange((uid, first), (uid, last + 1))  # type: ignore[arg-type]
        return [slot for slot in found if slot.kind != COPY]

    def ending_between(self, first: float, last: float) -> list[Slot]:
        return list(self._by_until.irange_key(first, last))

    def surplus(self, most_bytes: int, coming: Slot | None = None) -> Slot | None:
        """Return the entry to remove next, as long as there are too many or they take more than `most_bytes`."""
        crowded = [pool for pool, count in self._counts.items() if count > self._most_entries]
        if self.size > most_bytes and not crowded:
            crowded = list(+self._counts)
        if not crowded:
            return None
        has_settled = any(self._settled_pools[pool].total for pool in crowded)
        pools = self._settled_pools if has_settled else self._waiting_pools
        pool = max(crowded, key=lambda pool: pools[pool].total / pool.value)
        slot = pools[pool].noisiest()
        if coming and coming.pool in crowded and pool in (Pool.CONFIRMED, Pool.UNCONFIRMED):
            # Whoever needs the room pays for it, unless the other holds more.
            ours, theirs = pools[coming.pool], pools[pool]
            if ours.load(None, coming.author) > theirs.load(None, slot.author):
                return ours.next_of(None, coming.author)
            if ours.load(coming.namespace, None) > theirs.load(slot.namespace, None):
                return ours.next_of(coming.namespace, None)
        return slot

    def _count(self, slot: Slot, sign: int) -> None:
        self.size += sign * slot.size
        self._counts[slot.pool] += sign
        pools = self._waiting_pools if self.is_waiting(slot) else self._settled_pools
        pools[slot.pool].count(slot, sign * max(slot.size, self._least_load))
        if self.is_waiting(slot) and sign > 0:
            self.waiting.add(slot)
        elif self.is_waiting(slot):
            self.waiting.remove(slot)

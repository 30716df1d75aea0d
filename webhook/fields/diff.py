"""The differences between two JSON objects, with list items named by key."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from webhook.fields.document import ABSENT, same
from webhook.fields.paths import Path, item_step

# Gives a list's key names: none for a set, and None for a list that is only ever replaced whole.
ListKeys = Callable[[Path], tuple[str, ...] | None]


class Difference(NamedTuple):
    """A scalar, a whole list, a list item or an empty map. For a reordering, the values are lists of steps."""

    path: Path
    old: Any
    new: Any
    reordered: bool = False


def diff(old: Any, new: Any, list_keys: ListKeys, path: Path = (), *, is_typed: bool = False) -> list[Difference]:
    """Return the differences. Where `is_typed`, a schema keeps `true` from standing for `1`, so `==` will do."""
    walk = _Walk(list_keys, operator.eq if is_typed else same)
    walk.compare(old, new, path)
    return walk.found


class _Walk:
    __slots__ = ("_equal", "_list_keys", "found")

    def __init__(self, list_keys: ListKeys, equal: Callable[[Any, Any], bool]) -> None:
        self._list_keys, self._equal = list_keys, equal
        self.found: list[Difference] = []

    def compare(self, old: Any, new: Any, path: Path) -> None:
        shape = type(new if old is ABSENT else old)
        if (new is ABSENT or type(new) is shape) and (shape is dict or shape is list) and (old or new):
            if shape is dict:
                self._compare_maps(old or {}, new or {}, path)
                return
            key_names = self._list_keys(path)
            if key_names is not None and self._compare_lists(old or [], new or [], path, key_names):
                return
        if not self._equal(old, new):
            self.found.append(Difference(path, old, new))

    def _compare_maps(self, old: dict[str, Any], new: dict[str, Any], path: Path) -> None:
        added, equal = 0, self._equal
        for name, value in new.items():
            before = old.get(name, ABSENT)
            if before is ABSENT:
                added += 1
            elif equal(before, value):
                continue
            self.compare(before, value, (*path, "f:" + name))
        if len(old) + added != len(new):
            for name, before in old.items():
                if name not in new:
                    self.compare(before, ABSENT, (*path, "f:" + name))

    def _compare_lists(self, old: list[Any], new: list[Any], path: Path, key_names: tuple[str, ...]) -> bool:
        """Compare item by item. Return False if the keys don't name each item once, so that this can't be done."""
        before, after, equal = _by_key(old, key_names), _by_key(new, key_names), self._equal
        if before is None or after is None:
            return False
        order = []
        for key, item in after.items():
            previous = before.get(key, ABSENT)
            if previous is ABSENT:
                self.found.append(Difference((*path, item_step(item, key_names)), ABSENT, item))
                continue
            order.append(key)
            if not equal(previous, item):
                self.compare(previous, item, (*path, item_step(item, key_names)))
        kept = list(before)
        if len(order) < len(before):
            kept = [key for key in before if key in after]
            removed = (item for key, item in before.items() if key not in after)
            self.found += (Difference((*path, item_step(item, key_names)), item, ABSENT) for item in removed)
        if key_names and kept != order:
            old_steps, new_steps = ([item_step(after[key], key_names) for key in keys] for keys in (kept, order))
            self.found.append(Difference(path, old_steps, new_steps, reordered=True))
        return True


def _by_key(items: list[Any], key_names: tuple[str, ...]) -> dict[Any, Any] | None:
    try:
        if len(key_names) == 1:
            name = key_names[0]
            keyed = {item[name]: item for item in items}
        elif key_names:
            keyed = {tuple([item[name] for name in key_names]): item for item in items}
        else:
            keyed = {item: item for item in items}
    except (KeyError, TypeError):
        return None
    return keyed if len(keyed) == len(items) else None

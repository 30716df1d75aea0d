"""The differences between two JSON objects, with list items named by key."""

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


def diff(old: Any, new: Any, list_keys: ListKeys, path: Path = ()) -> list[Difference]:
    found: list[Difference] = []
    _compare(old, new, path, list_keys, found)
    return found


def _compare(old: Any, new: Any, path: Path, list_keys: ListKeys, found: list[Difference]) -> None:
    shape = type(new if old is ABSENT else old)
    if (new is ABSENT or type(new) is shape) and (shape is dict or shape is list) and (old or new):
        if shape is dict:
            _compare_maps(old or {}, new or {}, path, list_keys, found)
            return
        key_names = list_keys(path)
        if key_names is not None and _compare_lists(old or [], new or [], path, key_names, list_keys, found):
            return
    if not same(old, new):
        found.append(Difference(path, old, new))


def _compare_maps(
    old: dict[str, Any], new: dict[str, Any], path: Path, list_keys: ListKeys, found: list[Difference]
) -> None:
    added = 0
    for name, value in new.items():
        before = old.get(name, ABSENT)
        if before is ABSENT:
            added += 1
        elif before is value or (before == value and (type(value) is str or same(before, value))):
            continue
        _compare(before, value, (*path, "f:" + name), list_keys, found)
    if len(old) + added != len(new):
        for name, before in old.items():
            if name not in new:
                _compare(before, ABSENT, (*path, "f:" + name), list_keys, found)


def _compare_lists(
    old: list[Any], new: list[Any], path: Path, key_names: tuple[str, ...], list_keys: ListKeys, found: list[Difference]
) -> bool:
    """False if the keys don't name each item once, which leaves the list to be compared whole."""
    before, after = _by_key(old, key_names), _by_key(new, key_names)
    if before is None or after is None:
        return False
    for key, item in after.items():
        previous = before.get(key, ABSENT)
        if previous is ABSENT:
            found.append(Difference((*path, item_step(item, key_names)), ABSENT, item))
        elif not same(previous, item):
            _compare(previous, item, (*path, item_step(item, key_names)), list_keys, found)
    kept = []
    for key, item in before.items():
        if key in after:
            kept.append(key)
        else:
            found.append(Difference((*path, item_step(item, key_names)), item, ABSENT))
    if key_names and len(kept) > 1 and kept != (order := [key for key in after if key in before]):
        old_steps, new_steps = ([item_step(after[key], key_names) for key in keys] for keys in (kept, order))
        found.append(Difference(path, old_steps, new_steps, reordered=True))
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

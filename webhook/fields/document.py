"""Reading and changing a JSON object by path."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Final

import orjson
from msgspec import UNSET

from webhook.fields.paths import Path, is_field, is_keyed, key_of, name_of

Json = dict[str, Any]

# Differs from null, which a custom resource can store.
ABSENT: Final[Any] = UNSET


def clone(value: Any) -> Any:
    return orjson.loads(orjson.dumps(value))


def same(left: Any, right: Any) -> bool:
    """Compare as JSON does: Python alone takes `true` for `1`."""
    if left is right:
        return True
    if left != right:
        return False
    if type(left) is str:
        return True
    return orjson.dumps(left, option=orjson.OPT_SORT_KEYS) == orjson.dumps(right, option=orjson.OPT_SORT_KEYS)


def is_empty(value: Any) -> bool:
    return isinstance(value, dict | list) and not value


class Document:
    """A JSON object to read and change by path. Lists are indexed on first use, so many look-ups stay linear."""

    __slots__ = ("_indexes", "root")

    def __init__(self, root: Json) -> None:
        self.root = root
        # Each index keeps its list alive, so that the list's id is not reused.
        self._indexes: dict[int, tuple[list[Any], tuple[str, ...], dict[Any, int]]] = {}

    def get(self, path: Path) -> Any:
        depth, value = self.descend(path)
        return value if depth == len(path) else ABSENT

    def descend(self, path: Path) -> tuple[int, Any]:
        """Return how many steps of `path` exist, and the value that they lead to."""
        node: Any = self.root
        for depth, step in enumerate(path):
            if step[0] == "f":
                child = node.get(step[2:], ABSENT) if type(node) is dict else ABSENT
            else:
                slot = self.slot(node, step)
                child = ABSENT if slot is None else node[slot]
            if child is ABSENT:
                return depth, node
            node = child
        return len(path), node

    def outermost_missing(self, path: Path) -> Path:
        """Return the start of `path` up to its first step that doesn't exist, or all of it."""
        return path[: self.descend(path)[0] + 1]

    def copy_for(self, paths: Iterable[Path]) -> "Document":
        """Return a copy in which these paths may be changed. It shares all else with this document."""
        twin, copied = Document(self.root.copy()), set()
        for path in paths:
            ours, theirs = self.root, twin.root
            for step in path[:-1]:
                slot: Any = self.slot(ours, step)
                if slot is None or not isinstance(ours := ours[slot], dict | list):
                    break
                if id(ours) not in copied:
                    copied.add(id(ours))
                    theirs[slot] = ours.copy()
                theirs = theirs[slot]
        return twin

    def slot(self, node: Any, step: str) -> str | int | None:
        """Return the key or index of `node` that `step` names."""
        if is_field(step):
            name = name_of(step)
            return name if type(node) is dict and name in node else None
        if type(node) is not list:
            return None
        names, key = _parsed(step)
        cached = self._indexes.get(id(node))
        if cached is None or cached[1] != names:
            cached = self._indexes[id(node)] = node, names, _index(node, names)
        index = cached[2].get(key)
        return _slot_by_partial_key(cached[2], names, key) if index is None and len(names) > 1 else index

    def locate(self, path: Path) -> list[str | int]:
        """Return the keys and indexes that lead to a value that is there."""
        node: Any = self.root
        location: list[Any] = []
        for step in path:
            location.append(self.slot(node, step))
            node = node[location[-1]]
        return location

    def move(self, item: Path, index: int) -> None:
        """Move a list's item to an index, or to the end if the list is shorter."""
        items = self.get(item[:-1])
        items.insert(index, items.pop(self.slot(items, item[-1])))
        self._indexes.pop(id(items), None)

    def put(self, path: Path, value: Any) -> None:
        """Set a value, making the maps, lists and items that lead to it."""
        depth, node = self.descend(path[:-1])
        for step, following in zip(path[depth:-1], path[depth + 1 :], strict=True):
            child = key_of(step) if is_keyed(step) else {} if is_field(following) else []
            node = self._set(path[:depth], node, step, child)
            depth += 1
        self._set(path[:-1], node, path[-1], value)

    def drop(self, path: Path) -> None:
        """Remove a value if it is there."""
        parent = self.get(path[:-1])
        slot = self.slot(parent, path[-1])
        if slot is None:
            return
        del parent[slot]
        self._indexes.pop(id(parent), None)

    def order(self, path: Path, steps: list[str]) -> list[str]:
        """Return those of `steps` that the list at `path` has, in its order."""
        items = self.get(path)
        positions = {step: slot for step in steps if (slot := self.slot(items, step)) is not None}
        return sorted(positions, key=positions.__getitem__)

    def reorder(self, path: Path, steps: list[str]) -> None:
        items = self.get(path)
        slots = [slot for step in steps if (slot := self.slot(items, step)) is not None]
        for slot, item in zip(sorted(slots), [items[slot] for slot in slots], strict=True):
            items[slot] = item
        self._indexes.pop(id(items), None)

    def _set(self, node_path: Path, node: Any, step: str, value: Any) -> Any:
        container = dict if is_field(step) else list
        if type(node) is not container:
            node = container()
            self.put(node_path, node)
        if container is dict:
            node[name_of(step)] = value
        elif (slot := self.slot(node, step)) is not None:
            node[slot] = value
        else:
            self._indexes[id(node)][2][_parsed(step)[1]] = len(node)
            node.append(value)
        return value


@lru_cache(maxsize=512)  # one path is looked up in several documents
def _parsed(step: str) -> tuple[tuple[str, ...], Any]:
    """Return a list step's key names, and what `_index` files its item under."""
    key = key_of(step)
    if not is_keyed(step):
        return (), _hashable(key)
    values = tuple(map(_hashable, key.values()))
    return tuple(key), values[0] if len(values) == 1 else values


def _index(items: list[Any], names: tuple[str, ...]) -> dict[Any, int]:
    if not names:
        return {_hashable(item): slot for slot, item in enumerate(items)}
    maps = [item if type(item) is dict else {} for item in items]
    if len(names) == 1:
        (name,) = names
        return {key if type(key := item.get(name)) is str else _hashable(key): slot for slot, item in enumerate(maps)}
    return {tuple([_hashable(item.get(name)) for name in names]): slot for slot, item in enumerate(maps)}


def _hashable(value: Any) -> Any:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS) if isinstance(value, dict | list) else value


def _slot_by_partial_key(index: dict[Any, int], names: tuple[str, ...], key: tuple[Any, ...]) -> int | None:
    """Find an item that leaves out a key field with a default, as a manifest's ports do with TCP."""
    for omitted, name in enumerate(names):
        if name != "protocol" or key[omitted] == "TCP":
            slot = index.get((*key[:omitted], None, *key[omitted + 1 :]))
            if slot is not None:
                return slot
    return None

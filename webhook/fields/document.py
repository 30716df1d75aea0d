"""Reading and changing a JSON object by path."""

from typing import Any, Final

import orjson
from msgspec import UNSET

from webhook.fields.paths import Path, item_step, key_names_of, key_of, key_step

Json = dict[str, Any]

# Differs from null, which a custom resource can store.
ABSENT: Final[Any] = UNSET


def clone(value: Any) -> Any:
    return orjson.loads(orjson.dumps(value))


def same(left: Any, right: Any) -> bool:
    """Equality as JSON has it: Python alone takes `true` for `1`."""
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
    """Lists are indexed on first use, so that many look-ups in a long list stay linear."""

    __slots__ = ("_indexes", "root")

    def __init__(self, root: Json) -> None:
        self.root = root
        # Each index keeps its list alive, so that the list's id is not reused.
        self._indexes: dict[int, tuple[list[Any], tuple[str, ...], dict[str, int]]] = {}

    def get(self, path: Path) -> Any:
        depth, value = self.descend(path)
        return value if depth == len(path) else ABSENT

    def descend(self, path: Path) -> tuple[int, Any]:
        """How many steps of `path` exist, and the value that they lead to."""
        node: Any = self.root
        for depth, step in enumerate(path):
            slot = self.slot(node, step)
            if slot is None:
                return depth, node
            node = node[slot]
        return len(path), node

    def slot(self, node: Any, step: str) -> str | int | None:
        """The key or index of `node` that `step` names."""
        if step[0] == "f":
            name = step[2:]
            return name if type(node) is dict and name in node else None
        if type(node) is not list:
            return None
        names = key_names_of(step)
        cached = self._indexes.get(id(node))
        if cached is None or cached[1] != names:
            cached = node, names, {item_step(item, names): index for index, item in enumerate(node)}
            self._indexes[id(node)] = cached
        index = cached[2].get(step)
        if index is None and len(names) > 1:
            return self._slot_by_partial_key(cached[2], key_of(step))
        return index

    def put(self, path: Path, value: Any) -> None:
        """Set a value, making the maps, lists and items that lead to it."""
        depth, node = self.descend(path[:-1])
        for step, following in zip(path[depth:-1], path[depth + 1 :], strict=True):
            child = key_of(step) if step[0] == "k" else {} if following[0] == "f" else []
            node = self._set(path[:depth], node, step, child)
            depth += 1
        self._set(path[:-1], node, path[-1], value)

    def drop(self, path: Path, *, prune: bool = False) -> None:
        """Remove a value if it is there, and with `prune` the maps and lists that this empties."""
        parent = self.get(path[:-1])
        slot = self.slot(parent, path[-1])
        if slot is None:
            return
        del parent[slot]
        self._indexes.pop(id(parent), None)
        if prune and not parent and len(path) > 1:
            self.drop(path[:-1], prune=True)

    def order(self, path: Path, steps: list[str]) -> list[str]:
        """Those of `steps` that the list at `path` has, in its order."""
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
        container = dict if step[0] == "f" else list
        if type(node) is not container:
            node = container()
            self.put(node_path, node)
        if container is dict:
            node[step[2:]] = value
        elif (slot := self.slot(node, step)) is not None:
            node[slot] = value
        else:
            self._indexes[id(node)][2][step] = len(node)
            node.append(value)
        return value

    @staticmethod
    def _slot_by_partial_key(index: dict[str, int], key: Json) -> int | None:
        """A manifest may leave out a key field that has a default, as ports do with TCP."""
        for omitted, value in key.items():
            if omitted != "protocol" or value == "TCP":
                slot = index.get(key_step({name: key[name] for name in key if name != omitted}))
                if slot is not None:
                    return slot
        return None

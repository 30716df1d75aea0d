"""Sets of fields, as managedFields stores them."""

from collections.abc import Iterator
from typing import Any

from webhook.fields.paths import Path, is_field, is_step, key_names_of

# The FieldsV1 form: a node maps steps to nodes. An empty node is a member, and so is a node with the key ".".
Tree = dict[str, Any]

SELF = "."


class FieldSet:
    """An immutable set of paths. `{"f:data": {".": {}, "f:a": {}}}` is the set of `data` and `data.a`."""

    __slots__ = ("tree",)

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @classmethod
    def of(cls, *paths: Path) -> "FieldSet":
        tree: Tree = {}
        for path in paths:
            tree = _union(tree, _nested(path, {}))
        return cls(tree)

    def __bool__(self) -> bool:
        return bool(self.tree)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldSet) and self.tree == other.tree

    def __or__(self, other: "FieldSet") -> "FieldSet":
        return FieldSet(_union(self.tree, other.tree))

    def reaches(self, path: Path) -> bool:
        """Tell whether the set has `path`, or anything under it."""
        return _descend(self.tree, path)[0] == len(path)

    def descend(self, path: Path) -> tuple[int, "FieldSet"]:
        """Return how many steps of `path` the set has, and what it has under the last of those."""
        depth, node = _descend(self.tree, path)
        return depth, FieldSet(node)

    def under(self, path: Path) -> "FieldSet | None":
        """Return what the set has under `path`, or None if it doesn't reach that far."""
        depth, rest = self.descend(path)
        return rest if depth == len(path) else None

    def children(self) -> Iterator[tuple[str, "FieldSet"]]:
        return ((step, FieldSet(child)) for step, child in self.tree.items() if step != SELF)

    @property
    def includes_root(self) -> bool:
        """Whether the path that led to this part of a set is itself a member."""
        return not self.tree or SELF in self.tree

    @property
    def key_names(self) -> tuple[str, ...] | None:
        """The fields that name the items at the top: none for a set of values, and None if there are no items."""
        return next((key_names_of(step) for step in self.tree if step != SELF and not is_field(step)), None)

    def split(self, *paths: Path) -> tuple["FieldSet", "FieldSet"]:
        """Return the set without these paths and what is under them, and the part that was taken.

        A parent that loses its last child goes with it: left behind, it would keep an empty map alive.
        """
        rest, taken = _split(self.tree, _mask(paths))
        return FieldSet(rest), FieldSet(taken)

    def without(self, path: Path) -> "FieldSet":
        return self.split(path)[0]


NO_FIELDS = FieldSet({})


def is_well_formed(value: Any) -> bool:
    return isinstance(value, dict) and all(
        (step == SELF or is_step(step)) and is_well_formed(child) for step, child in value.items()
    )


def _descend(tree: Tree, path: Path) -> tuple[int, Tree]:
    for depth, step in enumerate(path):
        if step not in tree:
            return depth, tree
        tree = tree[step]
    return len(path), tree


def _nested(path: Path, tree: Tree) -> Tree:
    for step in reversed(path):
        tree = {step: tree}
    return tree


def _union(left: Tree, right: Tree) -> Tree:
    merged = left.copy()
    for step, theirs in right.items():
        ours = merged.get(step)
        if ours is None:
            merged[step] = theirs
        elif ours or theirs:
            merged[step] = _union(ours or {SELF: {}}, theirs or {SELF: {}})
    return merged


def _mask(paths: tuple[Path, ...]) -> Tree:
    """Return the paths as a tree that ends wherever one of them does."""
    mask: Tree = {}
    for path in sorted(paths, key=len, reverse=True):
        node = mask
        for step in path[:-1]:
            node = node.setdefault(step, {})
        node[path[-1]] = {}
    return mask


def _split(tree: Tree, mask: Tree) -> tuple[Tree, Tree]:
    remainders, taken = {}, {}
    for step, below in mask.items():
        if step in tree:
            remainder, part = _split(tree[step], below) if below else ({}, tree[step])
            if len(remainder) == 1 and SELF in remainder and part:
                remainder, part = {}, {SELF: {}, **part}
            if part or not below:
                remainders[step], taken[step] = remainder, part
    rest = tree | remainders if taken else tree
    for step, remainder in remainders.items():
        if not remainder:
            del rest[step]
    return rest, taken

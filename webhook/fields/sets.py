"""Field sets in the FieldsV1 form of managedFields. No function changes its arguments.

A node maps steps to nodes. An empty node is a member; a node with children is a member if it has the key ".".
"""

from collections.abc import Iterable
from typing import Any

from webhook.fields.paths import Path, is_step

FieldSet = dict[str, Any]

SELF = "."


def descend(fields: FieldSet, path: Path) -> tuple[int, FieldSet]:
    """How many steps of `path` the set has, and the node that they lead to."""
    depth = 0
    for step in path:
        child = fields.get(step)
        if child is None:
            break
        fields = child
        depth += 1
    return depth, fields


def find(fields: FieldSet, path: Path) -> FieldSet | None:
    depth, node = descend(fields, path)
    return node if depth == len(path) else None


def is_well_formed(value: Any) -> bool:
    return isinstance(value, dict) and all(
        (step == SELF or is_step(step)) and is_well_formed(child) for step, child in value.items()
    )


def from_members(paths: Iterable[Path]) -> FieldSet:
    fields: FieldSet = {}
    for path in paths:
        fields = union(fields, single(path))
    return fields


def single(path: Path) -> FieldSet:
    fields: FieldSet = {}
    for step in reversed(path):
        fields = {step: fields}
    return fields


def union(left: FieldSet, right: FieldSet) -> FieldSet:
    merged = left.copy()
    for step, theirs in right.items():
        ours = merged.get(step)
        if ours is None:
            merged[step] = theirs
        elif ours or theirs:
            merged[step] = union(ours or {SELF: {}}, theirs or {SELF: {}})
    return merged


def split(fields: FieldSet, path: Path) -> tuple[FieldSet, FieldSet]:
    """The set without `path` and what is under it, and the part that was taken.

    A parent that loses its last child goes with it: left behind, it would keep an empty map alive.
    """
    step = path[0]
    child = fields.get(step)
    if child is None:
        return fields, {}
    remainder: FieldSet = {}
    if len(path) > 1:
        remainder, taken = split(child, path[1:])
        if not taken:
            return fields, {}
        if len(remainder) == 1 and SELF in remainder:
            remainder, taken = {}, {SELF: {}, **taken}
        child = taken
    rest = fields.copy()
    if remainder:
        rest[step] = remainder
    else:
        del rest[step]
    return rest, {step: child}

"""Fitting a list of changes into a number of bytes."""

from collections.abc import Callable

from webhook.model.record import Change, encode

# A value smaller than this frees less than saying that it was left out takes.
_WORTH_OMITTING = 128


def encoded_size(change: Change) -> int:
    return len(encode(change)) + 1


def shrink(changes: list[Change], limit: int, size_of: Callable[[Change], int] = encoded_size) -> list[Change]:
    """Return the changes that fit, or the very same list if all do. The largest values go, then the last changes."""
    sizes = list(map(size_of, changes))
    total = sum(sizes)
    if total <= limit or not changes:
        return changes
    kept = changes.copy()
    for index in sorted(range(len(changes)), key=sizes.__getitem__, reverse=True):
        if total <= limit:
            break
        slim = changes[index].without_values("size")
        freed = sizes[index] - size_of(slim)
        if freed >= _WORTH_OMITTING:
            total -= freed
            kept[index] = slim
    while kept and total > limit:
        total -= size_of(kept.pop())
    return kept

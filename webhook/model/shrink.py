"""Fitting a list of changes into a number of bytes."""

from webhook.model.record import Change, encode

TOO_LARGE = "its value is too large to keep on the record"
# A value smaller than this frees less than saying that it was left out takes.
_WORTH_OMITTING = 128


def shrink(changes: list[Change], limit: int, *, hold: bool) -> tuple[list[Change], list[Change]]:
    """The changes that fit, and those that don't. The largest values go first, then the last changes."""
    if len(encode(changes)) <= limit:
        return changes, []
    sizes = [len(encode(change)) + 1 for change in changes]
    kept = changes.copy()
    total = sum(sizes) + 1
    for index in sorted(range(len(changes)), key=sizes.__getitem__, reverse=True):
        if total <= limit:
            break
        slim = changes[index].copy()
        slim.omit_values("size")
        if hold:
            slim.held = slim.held or TOO_LARGE
        size = len(encode(slim)) + 1
        if sizes[index] - size < _WORTH_OMITTING and sizes[index] < 4 * _WORTH_OMITTING:
            break
        if size < sizes[index]:
            total -= sizes[index] - size
            kept[index], sizes[index] = slim, size
    while kept and total > limit:
        total -= sizes[len(kept) - 1]
        kept.pop()
    return kept, changes[len(kept) :]

"""Users' text, made safe to show."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Return the text on one line, with control characters and direction marks spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    """Return how many characters, or lines, at the start are the same."""
    differing = (index for index, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(differing, min(len(old), len(new)))


def with_alias(user: str, alias: str) -> str:
    """Spell a user for people: `dana (u-b4qkhsnliz)`."""
    return f"{alias} ({user})" if alias else user

"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Return the text on one line, with control characters and direction marks spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."

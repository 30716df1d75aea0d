"""All output passes through here, so that nothing from a cluster can steer the terminal."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click
import msgspec
import yaml
from tqdm import tqdm

from webhook.model.errors import InputError
from webhook.model.text import printable

# The last four are their full-width forms.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def line(text: str, colour: str | None = None, *, bold: bool = False) -> None:
    text = printable(text)
    is_styled = (colour or bold) and not os.environ.get("NO_COLOR")
    click.echo(click.style(text, fg=colour, bold=bold or None) if is_styled else text)


def note(text: str) -> None:
    click.echo(f"driftstamp: {printable(text)}", err=True)


class Table:
    """A table whose rows may come in batches. A column only ever grows."""

    def __init__(self, headings: Sequence[str]) -> None:
        self._unprinted, self._widths = [headings], [0] * len(headings)

    def add(self, rows: Iterable[Sequence[str]]) -> None:
        cells = [*self._unprinted, *([printable(cell) or "-" for cell in row] for row in rows)]
        self._widths = [max(width, *map(len, column)) for width, *column in zip(self._widths, *cells, strict=True)]
        self._unprinted, widths = [], [*self._widths[:-1], 0]
        click.echo("\n".join("   ".join(map(str.ljust, row, widths)) for row in cells))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    Table(headings).add(rows)


def spreadsheet(rows: Iterable[Sequence[str]]) -> None:
    """Print rows of CSV in UTF-8. A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
        ["'" + cell if cell.lstrip().startswith(_FORMULA_STARTS) else cell for cell in map(printable, row)]
        for row in rows
    )
    click.echo(text.getvalue().encode(), nl=False)


def document(value: Any, output: str) -> None:
    click.echo(_spelled(value, output))


class Listing:
    """A JSON or YAML document whose `items` may come in batches."""

    def __init__(self, output: str) -> None:
        self._output, self._has_items = output, False

    def add(self, items: list[Any]) -> None:
        head, *lines = _spelled({"items": items}, self._output).split("\n")
        if self._output == "yaml":
            click.echo("\n".join(lines if self._has_items else [head, *lines]))
        else:
            # The lines that close the list are left for later.
            click.echo("\n".join([",", *lines[1:-2]] if self._has_items else [head, *lines[:-2]]), nl=False)
        self._has_items = True

    def close(self, **rest: Any) -> None:
        if not self._has_items:
            document({"items": [], **rest}, self._output)
        elif self._output == "yaml":
            document(rest, self._output)
        else:
            click.echo("\n  ]," + _spelled(rest, self._output).removeprefix("{"))


def _spelled(value: Any, output: str) -> str:
    encoded = msgspec.json.encode(value)
    if output == "yaml":
        # YAML escapes what is not printable.
        return yaml.dump(msgspec.json.decode(encoded), Dumper=yaml.CSafeDumper, sort_keys=False).removesuffix("\n")
    text = msgspec.json.format(encoded).decode()
    return text if text.isascii() and "\x7f" not in text else "\n".join(map(_escaped_json, text.split("\n")))


@contextmanager
def progress(unit: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts. The count shows on a terminal, once the work has taken a second."""
    with tqdm(total=total, unit=" " + unit, delay=1, leave=False, disable=None) as bar:
        yield bar.update


def beside_progress() -> AbstractContextManager[object]:
    """Return a context in which lines can be printed while a count shows."""
    return tqdm.external_write_mode()


def confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError("there is no terminal to ask at; pass --yes, or --dry-run to only look")
    return click.confirm(question, err=True)


def _escaped_json(text: str) -> str:
    """Escape the C1 controls and direction marks, which JSON leaves as they are."""
    return text if text.isprintable() else "".join(char if char.isprintable() else _json_escape(char) for char in text)


def _json_escape(char: str) -> str:
    units = char.encode("utf-16-be").hex()
    return "".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4))

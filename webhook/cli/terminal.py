"""All output passes through here, so that nothing from a cluster can steer the terminal."""

import csv
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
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


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    cells = [headings, *([printable(cell) or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    widths[-1] = 0
    click.echo("\n".join("   ".join(map(str.ljust, row, widths)) for row in cells))


def spreadsheet(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print CSV in UTF-8. A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(click.open_file("-", "w", "utf-8"), quoting=csv.QUOTE_ALL)
    writer.writerow(headings)
    for row in rows:
        cells = map(printable, row)
        writer.writerow(["'" + cell if cell.lstrip().startswith(_FORMULA_STARTS) else cell for cell in cells])


def document(value: Any, output: str) -> None:
    if output == "yaml":
        # YAML escapes what is not printable.
        click.echo(
            yaml.dump(msgspec.json.decode(msgspec.json.encode(value)), Dumper=yaml.CSafeDumper, sort_keys=False),
            nl=False,
        )
        return
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    click.echo(text if text.isascii() and "\x7f" not in text else "\n".join(map(_escaped_json, text.split("\n"))))


@contextmanager
def progress(unit: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts. The count shows on a terminal, once the work has taken a second."""
    with tqdm(total=total, unit=" " + unit, delay=1, leave=False, disable=None) as bar:
        yield bar.update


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

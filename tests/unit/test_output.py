"""Values as people and spreadsheets read them."""

import csv

import pytest

from webhook.cli import terminal
from webhook.cli.values import sides
from webhook.model.record import Change


def numbered(count, **changed):
    return "\n".join(changed.get(f"line{number}", f"line{number}") for number in range(1, count + 1))


@pytest.mark.parametrize(
    ("change", "lines"),
    [
        (Change("a", "replace", "x", "y"), ['-"x"', '+"y"']),
        (Change("a", "add", new="x\ny"), ["+x", "+y"]),
        (Change("a", "replace", "x\ny", "x\ny\n"), ["@line 1", " x", " y", "+"]),
        (
            Change("a", "replace", numbered(50_000), numbered(50_000, line7="new")),
            ["@line 5", " line5", " line6", "-line7", "+new", " line8", " line9"],
        ),
        (
            Change("a", "replace", numbered(9), numbered(9, line1="a", line9="b")),
            ["@line 1", "-line1", "+a", " line2", " line3", "@line 7", " line7", " line8", "-line9", "+b"],
        ),
        (Change("a", "replace", omitted="sensitive"), ["-(sensitive)", "+(sensitive)"]),
    ],
)
def test_text_of_several_lines_is_shown_as_a_line_diff(change, lines):
    assert list(map("".join, sides(change))) == lines


def test_no_cell_is_a_formula(capsys):
    terminal.spreadsheet([["a"], ["=1+1", "+1", "-1", "@a", " =a", "\t=a", "\r=a", 'a;"=b",c']])
    assert list(csv.reader(capsys.readouterr().out.splitlines()))[1] == [
        "'=1+1", "'+1", "'-1", "'@a", "' =a", "\\t=a", "\\r=a", 'a;"=b",c',
    ]  # fmt: skip

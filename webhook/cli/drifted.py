"""An object with drift, and the ways to print it."""

import time
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, field

from webhook.cli import terminal
from webhook.cli.filters import Filters
from webhook.cli.session import Session
from webhook.cli.values import keep_text, print_sides, value_text
from webhook.model.entry import Target
from webhook.model.record import Change
from webhook.model.text import clip
from webhook.model.times import age, seconds_at, timestamp


class View(NamedTuple):
    columns: tuple[str, ...]
    wide_columns: tuple[str, ...]


LIVE = View(("USER", "STATE", "AGE", "CHANGE", "FIELD"), ("MANAGER", "OLD", "NEW", "HELD"))
BY_TOOL = View(("MANAGER", "AGE", "FIELD"), ("VALUE",))
HAND_MADE = View(("MANAGER", "AGE"), ())
ACCEPTED = View(("ACCEPTED BY", "WHEN", "FIELD", "REASON"), ("VALUE",))


class Drifted(Struct, omit_defaults=True):
    target: Target
    app: str
    changes: list[Change]
    # Fields that Argo CD and a legacy manager both own.
    co_owned: list[Change] = field(default_factory=list, name="shared")
    # Changes that the record had no room to list.
    dropped: int = 0

    def narrowed(self, filters: Filters) -> "Drifted | None":
        def keep(changes: list[Change]) -> list[Change]:
            return [
                change for change in changes if filters.takes(change.time, change.user, change.alias, *change.earlier)
            ]

        item = Drifted(self.target, self.app, keep(self.changes), keep(self.co_owned), self.dropped)
        return item if filters.takes_app(self.app) and (item.changes or item.co_owned or item.dropped) else None


def age_of(stamp: str) -> str:
    with suppress(ValueError):
        return age(time.time() - seconds_at(stamp))
    return ""


def print_diff(item: Drifted) -> None:
    terminal.line(f"{item.target.place}, Application {item.app}", bold=True)
    for change in item.changes:
        who = f"{change.who} (a shared identity)" if change.shared else change.who or "an unknown user"
        terminal.line("")
        terminal.line(f"{change.verb} {change.path}", "cyan")
        terminal.line(f"  by {who} with {change.manager or 'an unknown tool'} at {change.time or 'an unknown time'}")
        if change.earlier:
            terminal.line(f"  earlier edited by {', '.join(change.earlier)}")
        if change.kept:
            terminal.line(f"  {keep_text(change.kept)}", "yellow")
        elif change.held:
            terminal.line(f"  held: {change.held}", "yellow")
        print_sides(change)
    if item.dropped:
        terminal.line(f"The record had no room for {item.dropped} more. `driftstamp history` lists them.", "yellow")


def print_items(session: Session, items: list[Drifted], nothing: str, view: View = LIVE) -> int:
    """Print drifted objects in the chosen format, and return the exit code."""
    options = session.options
    items.sort(key=lambda item: (item.target.namespace, item.target.kind, item.target.name))
    has_drift = any(item.changes or item.dropped for item in items)
    if options.output in ("json", "yaml"):
        terminal.document({"items": items, "unchecked": sorted(session.problems + session.skipped)}, options.output)
        return int(options.exit_code and has_drift)
    is_wide = options.output == "wide"
    if has_drift:
        rows = [(item, change) for item in items for change in item.changes]
        rows += [
            (item, Change(f"({item.dropped} more, not listed)", "replace", held="no room"))
            for item in items
            if item.dropped
        ]
        _print_table(rows, view, is_wide=is_wide)
    else:
        terminal.note("nothing was found in what could be checked" if session.problems else nothing)
    if co_owned := [(item, change) for item in items for change in item.co_owned]:
        terminal.line("")
        terminal.line("Owned by Argo CD and another manager. These would stay if Git dropped them:", bold=True)
        _print_table(co_owned, BY_TOOL, is_wide=is_wide)
    return int(options.exit_code and has_drift)


def _state(change: Change) -> str:
    return "kept" if change.is_kept_at(timestamp(time.time())) else "held" if change.held else "surfaced"


def _print_table(rows: list[tuple[Drifted, Change]], view: View, *, is_wide: bool) -> None:
    columns = ["NAMESPACE", "OBJECT", "APP", *view.columns, *(view.wide_columns if is_wide else ())]
    if view is LIVE and not is_wide and any(change.kept for _, change in rows):
        columns.append("KEPT")
    cells = {
        "NAMESPACE": lambda item, _: item.target.namespace,
        "OBJECT": lambda item, _: str(item.target),
        "APP": lambda item, _: item.app,
        "USER": lambda _, change: change.who,
        "STATE": lambda _, change: _state(change),
        "MANAGER": lambda _, change: change.manager,
        "AGE": lambda _, change: age_of(change.time),
        "CHANGE": lambda _, change: change.verb,
        "ACCEPTED BY": lambda _, change: change.user,
        "WHEN": lambda _, change: change.time,
        "REASON": lambda _, change: change.why,
        "FIELD": lambda _, change: clip(change.path, 120),
        "OLD": lambda _, change: value_text(change, change.old, 40),
        "NEW": lambda _, change: value_text(change, change.new, 40),
        "VALUE": lambda _, change: value_text(change, change.new, 80),
        "HELD": lambda _, change: keep_text(change.kept) if change.kept else change.held,
        "KEPT": lambda _, change: keep_text(change.kept).removeprefix("kept ") if change.kept else "",
    }
    terminal.table(columns, ([cells[column](*row) for column in columns] for row in rows))  # type: ignore[no-untyped-call]

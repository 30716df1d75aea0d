"""The flags that commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


@dataclass(frozen=True)
class Options:
    """Every flag that more than one command has."""

    kubeconfig: str | None = None
    context: str | None = None
    config: Path | None = None
    install_namespace: str = "driftstamp"
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
    app: str | None = None
    user: str | None = None
    kind: str | None = None
    since: str | None = None
    until: str | None = None
    cluster: str | None = None
    archive: str | None = None
    output: str = "table"
    exit_code: bool = False
    yes: bool = False
    dry_run: bool = False


def _together(*decorators: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def output(*formats: str) -> Callable[[_Command], _Command]:
    return click.option("-o", "--output", type=click.Choice(formats), default=formats[0], help="Output format.")


kubeconfig = click.option("--kubeconfig", metavar="FILE", help="The kubeconfig to use.")
context = click.option("--context", help="The kubeconfig context to use.")
namespace = click.option("-n", "--namespace", help="The namespace; by default the context's.")
app = click.option("--app", help="Only this Argo CD Application.")
since = click.option("--since", metavar="WHEN", help="Only changes newer than a duration (2h, 7d) or a date.")
until = click.option("--until", metavar="WHEN", help="Only changes older than a duration, or up to a date.")
exit_code = click.option("--exit-code", is_flag=True, help="Exit with 1 if there is drift.")
archive = click.option(
    "--archive",
    metavar="[URL]",
    is_flag=False,
    flag_value="postgresql://",
    help="The PostgreSQL archive. PGHOST, PGPASSWORD and the like give what the URL leaves out.",
)

connection = _together(
    kubeconfig,
    context,
    click.option("--config", type=FILE, help="A settings file; by default the installed settings."),
    click.option("--install-namespace", default="driftstamp", show_default=True, help="Where driftstamp runs."),
)
scope = _together(
    namespace,
    click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace, and cluster-scoped objects."),
    click.option("-l", "--selector", help="A label selector."),
    click.option("--kind", help="Only these kinds, such as deploy,cm."),
)
filters = _together(scope, app, click.option("--user", help="Only this user; * is a wildcard."), since, until)
listing = _together(filters, output("table", "wide", "json", "yaml"))
fleet = _together(archive, click.option("--cluster", help="Only this clusterName; * is a wildcard."))
consent = _together(
    click.option("-y", "--yes", is_flag=True, help="Don't ask."),
    click.option("--dry-run", is_flag=True, help="Show what would change, and stop."),
)

"""The commands and their flags. Each imports its work when it runs, which keeps `--help` and completion quick."""

import os
import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from webhook.cli import options
from webhook.cli.options import FILE, Options
from webhook.model.errors import InputError
from webhook.model.text import printable

ERROR_EXIT, CLOSED_PIPE_EXIT = 2, 141
# A usage error quotes the argument, which may be the archive's address.
_PASSWORD = re.compile(r"(?<=://)\S*(?=@)|(?<=password=)\S+")

_target = click.argument("target", metavar="KIND/NAME")
_optional_target = click.argument("target", metavar="[KIND/NAME]", required=False)


def _run(work: Callable[..., Awaitable[int]], flags: dict[str, Any]) -> None:
    """Call a command's work with a session and the flags that are its own, and exit with its code."""
    from webhook.cli.session import run

    shared = {name: flags.pop(name) for name in list(flags) if name in Options.__dataclass_fields__}
    try:
        sys.exit(run(work, Options(**shared), flags))
    except BrokenPipeError:
        # click would exit with 1, which means drift. This is what a shell reports for kubectl.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(CLOSED_PIPE_EXIT)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="driftstamp")
@options.kubeconfig
@options.context
@options.namespace
@click.pass_context
def cli(invocation: click.Context, /, **flags: str | None) -> None:
    """Find, show and revert manual edits to the resources that Argo CD tracks."""
    # As with kubectl, these flags may also stand before the command.
    given = {name: value for name, value in flags.items() if value}
    invocation.default_map = dict.fromkeys(cli.commands, given)


@cli.command()
@options.kubeconfig
@click.option("--host", default="0.0.0.0", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=10250, show_default=True, help="The port to listen on.")
@click.option("--config", type=FILE, help="The settings file.")
def serve(kubeconfig: str | None, host: str, port: int, config: Path | None) -> None:
    """Run the admission webhook."""
    from webhook.model.settings import load_settings
    from webhook.server.run import serve

    serve(load_settings(config), kubeconfig, host, port)


@cli.command()
@options.listing
@options.exit_code
@click.option("-f", "--filename", "files", type=FILE, multiple=True, help="Read saved kubectl output, not a cluster.")
@click.option("--hand-made", is_flag=True, help="List the objects that people made beside Applications instead.")
@options.connection
def scan(**flags: Any) -> None:
    """Find drift that no webhook saw. Needs no install."""
    from webhook.cli.commands.scan import scan

    _run(scan, flags)


@cli.command("list")
@options.listing
@options.exit_code
@click.option("--accepted", is_flag=True, help="List the drift that was accepted instead: who, when and why.")
@options.connection
def list_drift(**flags: Any) -> None:
    """List the drift that is live now."""
    from webhook.cli.commands.live import list_drift

    _run(list_drift, flags)


@cli.command()
@_target
@options.namespace
@options.output("diff", "json", "yaml")
@options.connection
def show(**flags: Any) -> None:
    """Show one object's drift, field by field."""
    from webhook.cli.commands.live import show

    _run(show, flags)


@cli.command()
@_optional_target
@options.filters
@options.output("table", "wide", "diff", "json", "yaml", "csv")
@click.option("--audit-log", type=FILE, help="Read an API server audit log, plain or gzip, not the cluster.")
@options.fleet
@options.connection
def history(**flags: Any) -> None:
    """List manual changes, and how each ended."""
    from webhook.cli.commands.history import history

    _run(history, flags)


@cli.command()
@_target
@options.namespace
@click.option("--entry", help="Export this history entry.")
@options.since
@click.option(
    "--into",
    metavar="CLONE",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Make the edit in the Application's source in this local clone.",
)
@click.option("--path", help="The source's folder in the clone; by default the Application's.")
@click.option("--values", multiple=True, help="A Helm values file in the clone; by default the Application's.")
@options.output("yaml", "json")
@options.connection
def export(**flags: Any) -> None:
    """Print an edit as a patch, or make it in a clone of the Git repository.

    It comes from the live record, or else from the object's last edit in the history.
    """
    from webhook.cli.commands.export import export

    _run(export, flags)


@cli.command()
@_optional_target
@options.namespace
@click.option("--user", help="The user; by default you.")
@click.option("--group", "groups", multiple=True, help="A group of that user.")
@click.option("--manager", default="", help="The field manager that the client sends.")
@click.option("--review", type=FILE, help="A saved AdmissionReview.")
@click.option("--offline", is_flag=True, help="Ask no cluster for modes and Applications.")
@options.output("text", "json", "yaml")
@options.connection
def explain(**flags: Any) -> None:
    """Say how a write would be classified, and why."""
    from webhook.cli.commands.explain import explain

    _run(explain, flags)


@cli.command()
@click.option("--html", "file", type=FILE, required=True, help="The page to write.")
@options.filters
@options.fleet
@options.connection
def report(**flags: Any) -> None:
    """Write live drift and history as one web page."""
    from webhook.cli.commands.report import report

    _run(report, flags)


@cli.command()
@_optional_target
@options.app
@click.option("--all", "everything", is_flag=True, help="Every tracked object in scope.")
@options.scope
@options.consent
@options.connection
def surface(**flags: Any) -> None:
    """Hand scan findings and held fields to Argo CD."""
    from webhook.cli.commands.resolve import surface

    _run(surface, flags)


@cli.command()
@_target
@click.argument("path", required=False)
@click.option("--reason", default="", help="Why. It is kept in the history and on the field.")
@options.namespace
@click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")
@options.connection
def accept(**flags: Any) -> None:
    """Leave an edit in place, and clear it from the record."""
    from webhook.cli.commands.resolve import accept

    _run(accept, flags)


@cli.command()
@_target
@click.option("--reason", required=True, help="Why. It is shown wherever the drift is.")
@click.option("--for", "length", default="", metavar="DURATION", help="How long; by default until Git has it.")
@options.namespace
@options.consent
@options.connection
def keep(**flags: Any) -> None:
    """Make an object's drift survive syncs.

    If a sync has reverted your last edit already, this shows it and brings it back.
    """
    from webhook.cli.commands.keep import keep

    _run(keep, flags)


@cli.command()
@click.argument("opened", metavar="NAMESPACE")
@_optional_target
@click.option("--for", "length", default="1h", show_default=True, help="How long.")
@click.option("--reason", required=True, help="Why. It is kept with each edit.")
@options.connection
def unlock(**flags: Any) -> None:
    """Allow manual edits in a namespace in block mode for a while."""
    from webhook.cli.commands.unlock import unlock

    _run(unlock, flags)


@cli.command()
@click.argument("closed", metavar="NAMESPACE")
@options.connection
def lock(**flags: Any) -> None:
    """End a namespace's unlocks."""
    from webhook.cli.commands.unlock import lock

    _run(lock, flags)


@cli.command()
@options.connection
def doctor(**flags: Any) -> None:
    """Check the installation, and say how to fix it."""
    from webhook.cli.commands.doctor import doctor

    _run(doctor, flags)


@cli.command()
@options.scope
@options.consent
@options.connection
def cleanup(**flags: Any) -> None:
    """After an uninstall, remove every stamp."""
    from webhook.cli.commands.cleanup import cleanup

    _run(cleanup, flags)


@cli.command()
@options.archive
def migrate(**flags: Any) -> None:
    """Make the archive's schema, or bring it up to date."""
    from webhook.cli.commands.migrate import migrate

    _run(migrate, flags)


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script."""
    complete = get_completion_class(shell)
    assert complete
    click.echo(complete(cli, {}, "driftstamp", "_DRIFTSTAMP_COMPLETE").source())


def main() -> None:
    try:
        cli.main(standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        if os.environ.get("DRIFTSTAMP_DEBUG"):
            raise
        click.echo(f"driftstamp: {printable(_cause(error))}", err=True)
        sys.exit(ERROR_EXIT)


def _cause(error: Exception) -> str:
    from webhook.model.limits import TOO_DEEP, LimitError

    if isinstance(error, click.ClickException):
        return _PASSWORD.sub("***", error.format_message())
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, LimitError | RecursionError):
        return f"the object {error if isinstance(error, LimitError) else TOO_DEEP}"
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input; take one namespace at a time"
    return f"internal error ({type(error).__name__}: {error}); DRIFTSTAMP_DEBUG=1 shows where"

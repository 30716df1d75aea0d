"""The commands and their flags. Each imports its work when it runs, which keeps `--help` and completion quick."""

from pathlib import Path

import click


@click.group()
def cli() -> None:
    pass


@cli.command()
@click.option("--kubeconfig")
@click.option("--host", default="0.0.0.0")
@click.option("--port", default=10250)
@click.option("--config", type=Path)
def serve(kubeconfig: str, host: str, port: int, config: Path) -> None:
    from webhook.model.settings import load_settings
    from webhook.server.run import serve

    serve(load_settings(config), kubeconfig, host, port)


def main() -> None:
    cli()

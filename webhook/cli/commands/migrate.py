"""`migrate`: makes the archive's schema, or brings it up to this release's."""

from webhook.archive import schema
from webhook.archive.database import connect
from webhook.cli import terminal
from webhook.cli.session import Session


async def migrate(session: Session) -> int:
    async with connect(session.options.archive or "postgresql://") as connection:
        before, after = await schema.read(connection), await schema.migrate(connection)
    terminal.line(f"The archive's schema is {'now' if after != before else 'already'} at version {after.version}.")
    return 0

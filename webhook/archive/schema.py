"""Making and migrating the archive's schema. docs/formats.md describes it.

A migration only adds, so that clusters on an earlier release go on writing.
"""

from importlib import resources
from typing import NamedTuple

import asyncpg

from webhook.archive.database import ArchiveError, Connection

VERSION = 1
# Any number, as long as every release takes the same.
_LOCK = 0x6472_6966


class Schema(NamedTuple):
    archive_id: str
    version: int


async def read(connection: Connection) -> Schema:
    """Return which archive this is, and its version. That is 0 for an empty database."""
    if await connection.fetchval("SELECT to_regclass('driftstamp.archive')") is None:
        return Schema("", 0)
    row = await connection.fetchrow("SELECT id::text, version FROM driftstamp.archive")
    return Schema(*row) if row else Schema("", 0)


async def require(connection: Connection) -> None:
    if (version := (await read(connection)).version) < VERSION:
        raise _outdated(version)


async def migrate(connection: Connection) -> Schema:
    """Bring the schema up to this release's version, if it is older."""
    if (schema := await read(connection)).version >= VERSION:
        return schema
    if (encoding := await connection.fetchval("SHOW server_encoding")) != "UTF8":
        raise ArchiveError(f"the archive's encoding is {encoding}; create its database with ENCODING 'UTF8'")
    try:
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock($1)", _LOCK)
            # Unlike a lookup by name, a query of the catalogue sees what was made while this one waited.
            is_made = await connection.fetchval(
                "SELECT true FROM pg_tables WHERE schemaname = 'driftstamp' AND tablename = 'archive'"
            )
            done = await connection.fetchval("SELECT version FROM driftstamp.archive") if is_made else 0
            for version in range(done + 1, VERSION + 1):
                await connection.execute(resources.files(__package__).joinpath(f"migrations/{version}.sql").read_text())
                await connection.execute("UPDATE driftstamp.archive SET version = $1", version)
    except asyncpg.InsufficientPrivilegeError:
        raise _outdated(schema.version) from None
    return await read(connection)


def _outdated(version: int) -> ArchiveError:
    state = f"has schema version {version}, and this release needs {VERSION}" if version else "has no schema yet"
    return ArchiveError(f"the archive {state}; run `driftstamp migrate --archive URL` as the database's owner")

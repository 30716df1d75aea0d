"""A connection to the archive, whose errors never hold the address's password."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, unquote, urlsplit

import asyncpg

from webhook.model.errors import InputError

if TYPE_CHECKING:
    Connection = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

_CONNECT_SECONDS = 10
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_MALFORMED = (
    "the archive's address is not like postgresql://user:password@host:5432/database?sslmode=verify-full; "
    "write @ / ? # in a password as %40 %2F %3F %23"
)


class ArchiveError(InputError):
    """The archive can't be reached, or has refused something."""


@asynccontextmanager
async def connect(url: str, *, command_seconds: float | None = None) -> AsyncIterator[Connection]:
    """Open a connection. What the address leaves out comes from PostgreSQL's environment variables."""
    passwords = _passwords_in(url)
    try:
        try:
            # A pooler in transaction mode would lose cached statements.
            connection = await asyncpg.connect(
                url, timeout=_CONNECT_SECONDS, command_timeout=command_seconds, statement_cache_size=0
            )
        except ssl.SSLError:
            raise  # it is a ValueError too
        except ValueError:
            # The driver quotes the part that it can't read.
            raise ArchiveError(_MALFORMED) from None
        try:
            yield connection
        finally:
            connection.terminate()
    except BrokenPipeError:
        raise  # the command's own output
    except _FAILURES as error:
        cause = " ".join(str(error).split()) or "it did not answer in time"
        for password in passwords:
            cause = cause.replace(password, "***")
        raise ArchiveError(f"the archive: {cause}") from None


def _passwords_in(url: str) -> list[str]:
    """Return the passwords in an address. One that could be read as a host or a database is refused."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ArchiveError(_MALFORMED) from None
    query = parse_qs(parts.query)
    is_misread = parts.netloc.count("@") > 1 or "@" in parts.path + parts.fragment + "".join(query)
    is_misread |= "@" in parts.query and "@" not in parts.netloc and ":" in parts.netloc and not parts.path
    if parts.scheme not in ("postgres", "postgresql") or is_misread:
        raise ArchiveError(_MALFORMED)
    found = [
        parts.password or "",
        unquote(parts.password or ""),
        *query.get("password", ()),
        *query.get("sslpassword", ()),
    ]
    return [password for password in found if password]

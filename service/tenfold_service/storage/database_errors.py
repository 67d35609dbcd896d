"""The drivers' errors, put into one message with a remedy."""

import sqlite3

from sqlalchemy import URL, exc

from tenfold.errors import DiskFull, TenfoldError, Unavailable
from tenfold.urls import hide_passwords

READ_ONLY = "25006"
"""The SQLSTATE of a write to a standby, or to a Postgres that has been made read-only."""
AWAITING_PRIMARY = "Tenfold needs its URL to lead to a primary that takes writes."

_OUTAGES = (
    exc.InterfaceError,
    exc.InternalError,
    exc.NotSupportedError,
    exc.OperationalError,
    exc.ProgrammingError,
    exc.TimeoutError,
)
# SQLite tells a full disk from a broken one in only some of the places where it writes.
_NO_ROOM = {
    "53100",
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR_FSYNC,
    sqlite3.SQLITE_IOERR_SHMOPEN,
    sqlite3.SQLITE_IOERR_SHMSIZE,
    sqlite3.SQLITE_IOERR_TRUNCATE,
    sqlite3.SQLITE_IOERR_WRITE,
}
_GRANT = (
    "Have an administrator run GRANT USAGE, CREATE ON SCHEMA public TO {user} in the database "
    "{database}, and make that role the owner of any tables that Tenfold has there."
)
_CHECK_FILE = "Check that {database} and its folder can be written, and that the disk has room."
_REMEDIES: dict[object, str] = {
    READ_ONLY: AWAITING_PRIMARY,
    "42501": _GRANT,  # a privilege is lacking
    "3F000": _GRANT,  # no schema can be used
    sqlite3.SQLITE_CANTOPEN: _CHECK_FILE,
    sqlite3.SQLITE_READONLY: _CHECK_FILE,
    sqlite3.SQLITE_READONLY_DIRECTORY: _CHECK_FILE,
}


def is_outage(error: exc.SQLAlchemyError) -> bool:
    """Whether an error comes from the database's condition, and not from the values sent."""
    return isinstance(error, _OUTAGES) or getattr(error, "connection_invalidated", False)


def explained(error: exc.SQLAlchemyError, url: URL, given_url: str) -> TenfoldError:
    """An outage as Unavailable or DiskFull, with no password in its message."""
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorcode", None) or getattr(cause, "sqlstate", None)
    detail = hide_passwords(str(cause), given_url).strip().partition("\n")[0].rstrip(".")
    if code in _NO_ROOM:
        return DiskFull(
            f"The disk of the database {url.database} is full, or cannot be written ({detail}). "
            "Nothing was stored. Free a few megabytes by other means, since even deleting a study "
            "needs that much, and retry."
        )
    remedy = _REMEDIES.get(code, "").format(user=url.username or "ROLE", database=url.database)
    return Unavailable(f"The database cannot be used just now: {detail}. {remedy}".rstrip())

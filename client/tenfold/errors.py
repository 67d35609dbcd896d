"""Tenfold's exceptions. The server raises them, and the client raises the same ones again."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from tenfold.formatting import list_text


class TenfoldError(Exception):
    """The root of all of Tenfold's errors. The message says what to do next."""

    status = 500
    """The HTTP status that carries this error."""
    details: Mapping[str, object] = {}
    """Further members of the HTTP reply, for programs to read."""


class Unauthorized(TenfoldError):
    """The token is missing, unknown or revoked."""

    status = 401


class Forbidden(TenfoldError):
    """The token's role does not allow this."""

    status = 403


class NotFound(TenfoldError):
    """There is no such study, trial, dataset or file."""

    status = 404


class Conflict(TenfoldError):
    """The request contradicts what is stored."""

    status = 409


class DamagedFile(NotFound):
    """A stored table, set of folds or model is missing, or no longer has its SHA-256."""

    status = 410


class TooLarge(TenfoldError):
    """The input is past a limit in `tenfold.limits`."""

    status = 413


class InvalidInput(TenfoldError, ValueError):
    """A study, table or request cannot be used as it is."""

    status = 422


class Unavailable(TenfoldError):
    """The server or its database cannot be reached. Trying again is safe."""

    status = 503


class DiskFull(TenfoldError):
    """The server has no room to store this. Nothing was stored."""

    status = 507


def near_miss(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists the first few."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    if close := get_close_matches(str(word)[:200].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {list_text(names, 12)}." if names else "There are none."

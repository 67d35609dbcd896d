"""Browser sessions, and the one-time links that start them.

Either is a random secret that stands for a token. SQL holds the secret's hash and a seal, made from
the secret and the token's hash. So the seal stops fitting once the token is revoked or replaced,
and a copy of the database gives away neither a session nor a guessable admin token.
"""

import hmac
import secrets
import time
from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from tenfold.admin import Identity
from tenfold.errors import Unauthorized
from tenfold_service import tokens
from tenfold_service.core import Service
from tenfold_service.storage.schema import sessions
from tenfold_service.storage.studies import AnyRow

SESSION_SECONDS = 14 * 86_400
LINK_SECONDS = 15 * 60


def sign_in(service: Service, token: str) -> str:
    """The secret of a new session for this token, or Unauthorized."""
    digest = tokens.hash_secret(token)
    is_admin = hmac.compare_digest(digest, _admin_digest(service))
    caller = tokens.ROOT if is_admin else tokens.identify(service.database, digest)
    with service.database.write() as connection:
        return _add(connection, "session", caller.name, digest)


def new_link(service: Service) -> str:
    """A code that starts one session as the admin."""
    with service.database.write() as connection:
        return _add(connection, "link", tokens.ROOT.name, _admin_digest(service))


def follow_link(service: Service, code: str) -> str:
    """Use up a link's code: the secret of a new session, or Unauthorized."""
    with service.database.write() as connection:
        spend = delete(sessions).where(sessions.c.digest == tokens.hash_secret(code))
        row = connection.execute(spend.where(sessions.c.kind == "link").returning(sessions)).first()
        if holder := _holder(service, connection, row, code):
            return _add(connection, "session", holder[0].name, holder[1])
    raise Unauthorized("This sign-in link has been used or has expired. Sign in with a token.")


def identify(service: Service, secret: str) -> Identity | None:
    """The owner of a session, if it is valid. Nothing is cached, so signing out acts at once."""
    find = select(sessions).where(
        sessions.c.digest == tokens.hash_secret(secret), sessions.c.kind == "session"
    )
    with service.database.read() as connection:
        holder = _holder(service, connection, connection.execute(find).first(), secret)
    return holder[0] if holder else None


def sign_out(service: Service, secret: str) -> None:
    """End a session, if it exists."""
    with service.database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.digest == tokens.hash_secret(secret)))


def derive(secret: str, purpose: str) -> str:
    """A value that only the secret's holder can make, and that does not reveal the secret."""
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()


def _admin_digest(service: Service) -> str:
    return tokens.hash_secret(service.settings.admin_token)


def _add(connection: Connection, kind: Literal["session", "link"], name: str, digest: str) -> str:
    secret, now = secrets.token_urlsafe(32), time.time()
    connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
    row = {
        "digest": tokens.hash_secret(secret),
        "kind": kind,
        "token_name": name,
        "seal": derive(secret, digest),
        "expires_at": now + (LINK_SECONDS if kind == "link" else SESSION_SECONDS),
    }
    connection.execute(insert(sessions), row)
    return secret


def _holder(
    service: Service, connection: Connection, row: AnyRow | None, secret: str
) -> tuple[Identity, str] | None:
    """The identity and hash of the token that a row stands for, if it still does."""
    if row is None or row.expires_at <= time.time():
        return None
    if row.token_name == tokens.ROOT.name:
        caller, digest = tokens.ROOT, _admin_digest(service)
    elif found := tokens.find_valid(connection, row.token_name):
        caller, digest = found
    else:
        return None
    return (caller, digest) if hmac.compare_digest(row.seal, derive(secret, digest)) else None

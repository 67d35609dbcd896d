"""Access tokens. They are long and random, so a plain SHA-256 is safe to store."""

import hashlib
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from tenfold.admin import Identity, IssuedToken, NewToken, Role, TokenInfo, TokenPage
from tenfold.errors import Conflict, NotFound, Unauthorized, near_miss
from tenfold.settings import new_token
from tenfold_service.queries.pages import PageQuery, page_of
from tenfold_service.queries.views import as_datetime
from tenfold_service.storage import schema, studies
from tenfold_service.storage.database import Database, upsert
from tenfold_service.storage.schema import tokens
from tenfold_service.storage.studies import AnyRow

ROOT = Identity(name="admin", role="admin")
"""Whoever has the server's own token, which is not stored and cannot be revoked."""

_ALL = select(tokens, schema.studies.c.name.label("study")).outerjoin(schema.studies)
_BY_DIGEST = _ALL.where(tokens.c.digest == bindparam("digest"))


def hash_secret(token: str) -> str:
    """The SHA-256 of a token or session secret, which is stored in its place."""
    return hashlib.sha256(token.encode()).hexdigest()


def identify(database: Database, digest: str) -> Identity:
    """The owner of the token with this hash, or Unauthorized.

    Nothing is cached, so a revocation acts at once.
    """
    with database.read() as connection:
        row = connection.execute(_BY_DIGEST, {"digest": digest}).first()
    if row is None:
        raise Unauthorized("This token is unknown or revoked. Ask an admin for a new one.")
    if _has_expired(row):
        raise Unauthorized(
            f"This token expired on {as_datetime(row.expires_at):%Y-%m-%d at %H:%M} UTC. "
            "Ask an admin for a new one."
        )
    return Identity(**_identity(row))


def identify_each(database: Database, digests: Sequence[str]) -> list[Identity | Unauthorized]:
    """`identify` for requests that have arrived together, with one look-up for each token."""
    owners: dict[str, Identity | Unauthorized] = {}
    for digest in set(digests):
        try:
            owners[digest] = identify(database, digest)
        except Unauthorized as refusal:
            owners[digest] = refusal
    return [owners[digest] for digest in digests]


def find_valid(connection: Connection, name: str) -> tuple[Identity, str] | None:
    """The identity and hash of the token of this name, unless it is gone or has expired."""
    row = connection.execute(_ALL.where(tokens.c.name == name)).first()
    return None if row is None or _has_expired(row) else (Identity(**_identity(row)), row.digest)


def create_token(database: Database, request: NewToken) -> IssuedToken:
    """A new token under a name that no other has. It takes the place of one that has expired."""
    if request.name == ROOT.name:
        raise Conflict(f"{ROOT.name!r} is the name of the server's own token. Choose another.")
    token, now, named = new_token(), time.time(), tokens.c.name == request.name
    with database.write() as connection:
        row = {
            "name": request.name,
            "role": request.role,
            "digest": hash_secret(token),
            "created_at": now,
            "expires_at": request.expires_in and now + request.expires_in,
            "study_id": request.study and _study_id(connection, request.study, request.role),
        }
        connection.execute(delete(tokens).where(named, tokens.c.expires_at <= now))
        statement = upsert(connection, tokens).on_conflict_do_nothing().returning(tokens.c.name)
        if connection.scalar(statement, row) is None:
            raise Conflict(f"A token named {request.name} exists. Revoke it, or use another name.")
        stored = connection.execute(_ALL.where(named)).one()
    return IssuedToken(**_identity(stored), created_at=as_datetime(now), token=token)


def list_tokens(database: Database, query: PageQuery) -> TokenPage:
    """A page of tokens, by name."""
    with database.read() as connection:
        rows, token = page_of(connection, _ALL, tokens.c.name, query)
    found = [TokenInfo(**_identity(row), created_at=as_datetime(row.created_at)) for row in rows]
    return TokenPage(tokens=found, next_page_token=token)


def revoke_token(database: Database, name: str) -> None:
    """Delete a token, or raise NotFound."""
    with database.write() as connection:
        if not connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
            hint = near_miss(name, connection.scalars(select(tokens.c.name).limit(200)))
            raise NotFound(f"There is no token named {name[:130]!r}. {hint}")


def _study_id(connection: Connection, name: str, role: Role) -> int:
    study_id = studies.head(connection, name, lock=True).id
    if role == "worker" and studies.get(connection, name, "dataset_id").dataset_id:
        raise Conflict(
            f"{name} is cross-validated, and Tenfold's workers serve all such studies. "
            "Give them a worker token that is not limited to one."
        )
    return study_id


def _has_expired(row: AnyRow) -> bool:
    return row.expires_at is not None and row.expires_at <= time.time()


def _identity(row: AnyRow) -> dict[str, Any]:
    """The fields of Identity that a token has."""
    fields = {key: getattr(row, key) for key in Identity.model_fields}
    fields["expires_at"] = row.expires_at and as_datetime(row.expires_at)
    return {key: value for key, value in fields.items() if value is not None}

"""Alembic migrations of Tenfold's database."""

REVISIONS = ("0001", "0002", "0003")
"""Every revision, oldest first, so that a server can check its database without Alembic."""

VERSION_TABLE = "tenfold_version"

"""Alembic migrations of Tenfold's database."""

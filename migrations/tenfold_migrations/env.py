"""Runs migrations inside the transaction that the server has opened and locked."""

from alembic import context

from tenfold_migrations import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()

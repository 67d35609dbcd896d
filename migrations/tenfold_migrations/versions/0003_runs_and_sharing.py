"""Add what folds for users' own code, several objectives and shared studies store."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "studies", sa.Column("spec_revision", sa.Integer(), nullable=False, server_default="0")
    )

"""Add what folds for users' own code, several objectives and shared studies store."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass

"""Add what folds for users' own code, several objectives and shared studies store."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_runs()
    op.add_column("trials", sa.Column("proposed", sa.Text(), nullable=True))
    _add_agents()
    op.add_column("trials", sa.Column("objective_values", sa.Text(), nullable=True))
    op.add_column("trials", sa.Column("feasible", sa.Boolean(), nullable=True))
    op.add_column(
        "studies", sa.Column("spec_revision", sa.Integer(), nullable=False, server_default="0")
    )


def _add_agents() -> None:
    op.create_table(
        "agents",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("heartbeat", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="agents_key"),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="agents_studies", ondelete="CASCADE"
        ),
    )
    op.create_index("agents_by_study_id", "agents", ["study_id"])


def _add_runs() -> None:
    """A lease moves from its trial's columns into a run. A step gains a fold and metrics."""
    op.add_column("trials", sa.Column("runs", sa.Text(), nullable=True))
    leased = sa.text(
        "SELECT study_id, number, protected, metrics, state, step, partial_value, attempt, worker, "
        "lease_seconds, lease_ends, asked_key, started_at FROM trials "
        "WHERE state IN ('queued', 'running') AND lease_seconds IS NOT NULL"
    )
    update = sa.text("UPDATE trials SET runs = :runs WHERE study_id = :study AND number = :number")
    connection = op.get_bind()
    for row in connection.execute(leased).mappings().all():
        run = dict(row) | {"metrics": json.loads(row["metrics"] or "null")}
        if run.pop("protected") and run["state"] == "queued":
            run["lease_seconds"] = None  # it was pruned and revived, so its attempt is over
        key = {"study": run.pop("study_id"), "number": run.pop("number")}
        connection.execute(update, key | {"runs": json.dumps([run])})
    for name in ("lease_seconds", "lease_ends", "asked_key"):
        op.drop_column("trials", name)
    trial = ["study_id", "search", "number"]
    with op.batch_alter_table("steps") as steps:
        steps.add_column(sa.Column("fold", sa.Integer(), nullable=False, server_default="-1"))
        steps.add_column(sa.Column("metrics", sa.Text(), nullable=True))
        steps.drop_constraint("steps_key", type_="primary")
        steps.create_primary_key("steps_key", [*trial, "fold", "attempt", "step"])
    op.create_table(
        "logs",
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("search", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint(*trial, "fold", name="logs_key"),
        sa.ForeignKeyConstraint(
            trial, [f"trials.{name}" for name in trial], name="logs_trials", ondelete="CASCADE"
        ),
    )

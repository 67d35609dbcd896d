"""Add what folds for users' own code, several objectives and shared studies store."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_runs()
    op.add_column("studies", sa.Column("sources", sa.Text(), nullable=True))
    op.add_column("trials", sa.Column("voided", sa.Text(), nullable=True))
    op.add_column("trials", sa.Column("proposed", sa.Text(), nullable=True))
    _add_agents()
    op.add_column("trials", sa.Column("objective_values", sa.Text(), nullable=True))
    op.add_column("trials", sa.Column("feasible", sa.Boolean(), nullable=True))
    op.add_column(
        "studies", sa.Column("spec_revision", sa.Integer(), nullable=False, server_default="0")
    )
    _add_sharing()
    _add_history()
    _copy_metrics()
    _add_events()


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
    op.add_column("studies", sa.Column("exhausted_outer", sa.Text(), nullable=True))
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


def _table_of_studies(name: str, key: list[str], *columns: sa.Column[Any]) -> sa.Table:
    """Create a table whose rows are deleted with their study."""
    return op.create_table(
        name,
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint(*key, name=f"{name}_key"),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name=f"{name}_studies", ondelete="CASCADE"
        ),
    )


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(n, kind, nullable=False, autoincrement=False) for n, kind in types.items()]


def _index(table: str, *columns: str, only_with: str | None = None) -> None:
    where = sa.text(f"{only_with} IS NOT NULL") if only_with else None
    name = f"{table}_by_{'_'.join(columns)}"
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)


def _add_sharing() -> None:
    for name in ("editors", "tags"):
        op.add_column("studies", sa.Column(name, sa.Text(), nullable=False, server_default="[]"))
    _index("studies", "owner")
    _table_of_studies("study_tags", ["study_id", "tag"], *_required(tag=sa.Text))
    _index("study_tags", "tag", "study_id")
    with op.batch_alter_table("tokens") as tokens:
        tokens.add_column(sa.Column("expires_at", sa.Double(), nullable=True))
        tokens.add_column(sa.Column("study_id", sa.BigInteger(), nullable=True))
        tokens.create_foreign_key(
            "tokens_studies", "studies", ["study_id"], ["id"], ondelete="CASCADE"
        )


def _add_history() -> None:
    _index("trials", "state", "search", "created_at", "study_id", "number")
    _index("trials", "study_id", "search", "created_at", "number")
    for key in ("value", "finished_at"):
        _index("trials", "state", "search", key, "study_id", "number", only_with=key)
    _index("trials", "study_id", "search", "finished_at", "number", only_with="finished_at")
    spans = _required(position=sa.BigInteger, since=sa.BigInteger, until=sa.BigInteger)
    _table_of_studies("change_marks", ["position"], *spans, *_required(is_latest=sa.Boolean))
    _index("change_marks", "study_id", "is_latest", "until")


def _copy_metrics() -> None:
    """Ended trials' metrics get a row each. A cross-validated trial's value is one of them."""
    table = _table_of_studies(
        "trial_metrics",
        ["study_id", "search", "number", "name"],
        *_required(search=sa.Integer, number=sa.Integer, name=sa.Text, state=sa.Text),
        *_required(value=sa.Double, revision=sa.BigInteger),
    )
    ended = sa.text(
        "SELECT t.study_id, t.search, t.number, t.state, t.revision, t.value, t.metrics, s.metric "
        "FROM trials t JOIN studies s ON s.id = t.study_id "
        "WHERE t.state NOT IN ('queued', 'running') AND coalesce(t.metrics, s.metric) IS NOT NULL"
    )
    for batch in op.get_bind().execute(ended.execution_options(yield_per=1000)).partitions(1000):
        rows = []
        for trial in batch:
            key = trial._asdict()
            value, metrics, metric = key.pop("value"), key.pop("metrics"), key.pop("metric")
            stored = json.loads(metrics or "{}") | ({metric: value} if metric else {})
            named = {n.replace("\0", "\ufffd"): v for n, v in stored.items() if v is not None}
            rows += [key | {"name": name, "value": v} for name, v in named.items()]
        op.bulk_insert(table, rows)
    order = ["name", "state", "search", "value", "study_id", "number", "revision"]
    op.create_index("trial_metrics_in_order", "trial_metrics", order)
    _index("trial_metrics", "study_id", "name", "search", "value", "number")


def _add_events() -> None:
    op.add_column(
        "identity",
        sa.Column("has_webhook", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "events",
        *_required(id=sa.Text, body=sa.Text, attempts=sa.Integer),
        *_required(created_at=sa.Double, due_at=sa.Double),
        sa.PrimaryKeyConstraint("id", name="events_key"),
    )
    _index("events", "due_at")
    watched = _required(work=sa.BigInteger, since=sa.Double, is_reported=sa.Boolean)
    _table_of_studies("stall_watch", ["study_id"], *watched)

"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("filename", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("info", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="datasets_key"),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("token_name", sa.Text(), nullable=False),
        sa.Column("seal", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.CheckConstraint("kind IN ('session', 'link')", name="sessions_kind"),
        sa.PrimaryKeyConstraint("digest", name="sessions_key"),
    )
    op.create_index("sessions_by_expires_at", "sessions", ["expires_at"], unique=False)
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.CheckConstraint("role IN ('viewer', 'member', 'worker', 'admin')", name="tokens_role"),
        sa.PrimaryKeyConstraint("name", name="tokens_key"),
        sa.UniqueConstraint("digest", name="tokens_unique_digest"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("versions", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="workers_key"),
    )
    op.create_table(
        "studies",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("direction", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=True),
        sa.Column("dataset_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("first_spec", sa.Text(), nullable=False),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("plan", sa.Text(), nullable=True),
        sa.Column("versions", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("edition", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("sampler", sa.Text(), nullable=False),
        sa.Column("exhausted", sa.Boolean(), nullable=False),
        sa.Column("counts", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=True),
        sa.Column("best_trial", sa.Integer(), nullable=True),
        sa.Column("best_value", sa.Double(), nullable=True),
        sa.Column("fits", sa.BigInteger(), nullable=False),
        sa.Column("refits", sa.Text(), nullable=False),
        sa.Column("elapsed", sa.Double(), nullable=False),
        sa.Column("running_since", sa.Double(), nullable=True),
        sa.Column("wake_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.CheckConstraint(
            "(state = 'running') = (running_since IS NOT NULL)", name="studies_clock"
        ),
        sa.CheckConstraint(
            "state IN ('running', 'paused', 'complete', 'failed', 'cancelled')",
            name="studies_state",
        ),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="studies_datasets"),
        sa.PrimaryKeyConstraint("id", name="studies_key"),
        sa.UniqueConstraint("name", name="studies_unique_name"),
        sqlite_autoincrement=True,
    )
    op.create_index("studies_by_dataset_id", "studies", ["dataset_id"], unique=False)
    op.create_index("studies_by_state", "studies", ["state"], unique=False)
    op.create_table(
        "jobs",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("units", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("lease_ends", sa.Double(), nullable=True),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="jobs_studies", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("position", name="jobs_key"),
        sa.UniqueConstraint("id", name="jobs_unique_id"),
    )
    op.create_index("jobs_by_study_id", "jobs", ["study_id"], unique=False)
    op.create_table(
        "study_files",
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="study_files_studies", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", "digest", name="study_files_key"),
    )
    op.create_index("study_files_by_digest", "study_files", ["digest"], unique=False)
    op.create_table(
        "trials",
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("search", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("step", sa.Integer(), nullable=True),
        sa.Column("partial_value", sa.Double(), nullable=True),
        sa.Column("fold_scores", sa.Text(), nullable=True),
        sa.Column("metrics", sa.Text(), nullable=True),
        sa.Column("attributes", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("abandoned", sa.Boolean(), nullable=False),
        sa.Column("protected", sa.Boolean(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("lease_seconds", sa.Double(), nullable=True),
        sa.Column("lease_ends", sa.Double(), nullable=True),
        sa.Column("asked_key", sa.Text(), nullable=True),
        sa.Column("added_key", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.CheckConstraint("(state = 'complete') = (value IS NOT NULL)", name="trials_value"),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'complete', 'pruned', 'failed')", name="trials_state"
        ),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="trials_studies", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("study_id", "search", "number", name="trials_key"),
    )
    op.create_index(
        "trials_by_study_id_revision_search_number",
        "trials",
        ["study_id", "revision", "search", "number"],
        unique=False,
    )
    op.create_index(
        "trials_by_study_id_search_value_number",
        "trials",
        ["study_id", "search", "value", "number"],
        unique=False,
    )
    op.create_table(
        "units",
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("search", sa.Integer(), nullable=False),
        sa.Column("trial", sa.Integer(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("scores", sa.Text(), nullable=False),
        sa.Column("row_scores", sa.Text(), nullable=True),
        sa.Column("training_score", sa.Double(), nullable=True),
        sa.Column("predictions", sa.LargeBinary(), nullable=True),
        sa.Column("model_file", sa.Text(), nullable=True),
        sa.Column("estimate", sa.Text(), nullable=True),
        sa.Column("details", sa.Text(), nullable=True),
        sa.Column("fits", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("fatal", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="units_studies", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(
            "study_id", "purpose", "search", "trial", "fold", "step", name="units_key"
        ),
    )
    op.create_index("units_by_study_id_revision", "units", ["study_id", "revision"], unique=False)
    op.create_table(
        "steps",
        sa.Column("study_id", sa.BigInteger(), nullable=False),
        sa.Column("search", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id", "search", "number"],
            ["trials.study_id", "trials.search", "trials.number"],
            name="steps_trials",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "study_id", "search", "number", "attempt", "step", name="steps_key"
        ),
    )
    op.create_index("steps_by_study_id_revision", "steps", ["study_id", "revision"], unique=False)

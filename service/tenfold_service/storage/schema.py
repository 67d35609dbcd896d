"""The tables. Times are seconds since the epoch. A change here needs a migration."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class JsonText(TypeDecorator[Any]):
    """JSON kept as text, because JSONB would reorder keys and refuse NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else _encode(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class UserText(TypeDecorator[str]):
    """Text from outside, which may hold NUL. Postgres cannot, so it becomes U+FFFD."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


def storable(value: str) -> str:
    """Text as a UserText column holds it."""
    return value.replace("\0", "\ufffd")


metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "fk": "%(table_name)s_%(referred_table_name)s",
        "uq": "%(table_name)s_unique_%(column_0_N_name)s",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "ck": "%(table_name)s_%(constraint_name)s",
    }
)

_Serial = BigInteger().with_variant(Integer, "sqlite")


def _index_if(condition: str, *columns: str) -> Index:
    where = text(condition)
    return Index(None, *columns, sqlite_where=where, postgresql_where=where)


def _study_id(*, primary_key: bool = True) -> Column[int]:
    parent = ForeignKey("studies.id", ondelete="CASCADE")
    return Column("study_id", BigInteger, parent, primary_key=primary_key, nullable=False)


def _of_a_trial() -> ForeignKeyConstraint:
    key = ["study_id", "search", "number"]
    return ForeignKeyConstraint(key, [f"trials.{name}" for name in key], ondelete="CASCADE")


# One row: a random id that tells this database from others that share its TENFOLD_HOME.
identity = Table(
    "identity",
    metadata,
    Column("id", Text, primary_key=True),
    # Whether a server has had a webhook. Events are stored only then.
    Column("has_webhook", Boolean, nullable=False, server_default=false()),
)

# The files that this database has ever stored. A row is written before its file.
files = Table("files", metadata, Column("digest", Text, primary_key=True))

datasets = Table(
    "datasets",
    metadata,
    Column("id", UserText, primary_key=True),
    Column("filename", UserText, nullable=False),
    Column("owner", Text, nullable=False),
    Column("info", JsonText, nullable=False),
    Column("created_at", Double, nullable=False),
    # When it is to be deleted. Null for one that is kept, as it is once a study uses it.
    Column("expires_at", Double),
)

studies = Table(
    "studies",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("name", UserText, nullable=False, unique=True),
    Column("owner", UserText, nullable=False, index=True),
    Column("editors", JsonText, nullable=False, server_default="[]"),
    Column("tags", JsonText, nullable=False, server_default="[]"),
    Column("description", UserText, nullable=False),
    Column("direction", Text, nullable=False),
    Column("metric", UserText),
    Column("dataset_id", Text, ForeignKey("datasets.id"), index=True),
    Column("created_at", Double, nullable=False),
    Column("first_spec", JsonText, nullable=False),
    Column("spec", JsonText, nullable=False),
    # The budget that `tenfold run` last read from the study file and from its flags.
    Column("declared_budget", JsonText),
    Column("plan", JsonText),
    # For each search, the trials that were taken from the studies in `start_from`.
    Column("sources", JsonText),
    Column("versions", JsonText),
    Column("result", JsonText),
    # The rest is described in studies.StudyHead and engine.records.Status.
    Column("revision", BigInteger, nullable=False),
    Column("edition", Integer, nullable=False),
    Column("spec_revision", Integer, nullable=False, server_default="0"),
    Column("state", Text, nullable=False, index=True),
    Column("reason", UserText),
    Column("sampler", Text, nullable=False),
    Column("exhausted", Boolean, nullable=False),
    Column("exhausted_outer", JsonText),
    Column("counts", JsonText, nullable=False),
    Column("progress", Double),
    Column("best_trial", Integer),
    Column("best_value", Double),
    Column("fits", BigInteger, nullable=False),
    Column("refits", JsonText, nullable=False),
    Column("elapsed", Double, nullable=False),
    Column("running_since", Double),
    Column("wake_at", Double),
    Column("finished_at", Double),
    CheckConstraint("state IN ('running', 'paused', 'complete', 'failed', 'cancelled')", "state"),
    CheckConstraint("(state = 'running') = (running_since IS NOT NULL)", "clock"),
    sqlite_autoincrement=True,
)

trials = Table(
    "trials",
    metadata,
    _study_id(),
    Column("search", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("params", JsonText, nullable=False),
    Column("value", Double),
    Column("step", Integer),
    Column("partial_value", Double),
    Column("fold_scores", JsonText),
    Column("metrics", JsonText),
    Column("attributes", JsonText),
    Column("reason", UserText),
    Column("abandoned", Boolean, nullable=False),
    Column("protected", Boolean, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("worker", UserText),
    Column("added_key", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    # For ask/tell: a list of engine.records.Run, with their leases.
    Column("runs", JsonText),
    Column("voided", JsonText),
    Column("proposed", JsonText),
    Column("objective_values", JsonText),
    Column("feasible", Boolean),
    CheckConstraint("state IN ('queued', 'running', 'complete', 'pruned', 'failed')", "state"),
    CheckConstraint("(state = 'complete') = (value IS NOT NULL)", "value"),
    Index(None, "study_id", "revision", "search", "number"),
    Index(None, "study_id", "search", "value", "number"),
    # For trial_scans. A trial is in the last three only once it has ended.
    Index(None, "state", "search", "created_at", "study_id", "number"),
    Index(None, "study_id", "search", "created_at", "number"),
    _index_if("value IS NOT NULL", "state", "search", "value", "study_id", "number"),
    _index_if("finished_at IS NOT NULL", "state", "search", "finished_at", "study_id", "number"),
    _index_if("finished_at IS NOT NULL", "study_id", "search", "finished_at", "number"),
)

# A copy of ended trials' metrics, to sort by. See trial_scans.metric_index.
trial_metrics = Table(
    "trial_metrics",
    metadata,
    _study_id(),
    Column("search", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", UserText, primary_key=True),
    Column("state", Text, nullable=False),
    Column("value", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Index(
        "trial_metrics_in_order",
        "name",
        "state",
        "search",
        "value",
        "study_id",
        "number",
        "revision",
    ),
    Index(None, "study_id", "name", "search", "value", "number"),
)

WHOLE_TRIAL = -1
"""The `fold` of a step or a log that belongs to no fold, since a key cannot be null."""

steps = Table(
    "steps",
    metadata,
    Column("study_id", BigInteger, primary_key=True),
    Column("search", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("fold", Integer, primary_key=True, server_default=str(WHOLE_TRIAL)),
    Column("attempt", Integer, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("value", Double, nullable=False),
    Column("metrics", JsonText),
    Column("revision", BigInteger, nullable=False),
    _of_a_trial(),
    Index(None, "study_id", "revision"),
)

# The end of each run's output.
logs = Table(
    "logs",
    metadata,
    Column("study_id", BigInteger, primary_key=True),
    Column("search", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("fold", Integer, primary_key=True),
    Column("text", UserText, nullable=False),
    _of_a_trial(),
)

# Finished units only. The primary key is what makes a result count once.
units = Table(
    "units",
    metadata,
    _study_id(),
    Column("purpose", Text, primary_key=True),
    Column("search", Integer, primary_key=True),
    Column("trial", Integer, primary_key=True),
    Column("fold", Integer, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("checksum", Integer, primary_key=True, server_default="0"),
    Column("revision", BigInteger, nullable=False),
    Column("worker", UserText),
    Column("scores", JsonText, nullable=False),
    Column("row_scores", JsonText),
    Column("training_score", Double),
    Column("predictions", LargeBinary),
    Column("model_file", Text),
    Column("estimate", JsonText),
    Column("details", JsonText),
    Column("fits", Integer, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("error", UserText),
    Column("fatal", Boolean, nullable=False),
    Index(None, "study_id", "revision"),
)

# Unfinished jobs only. One with no lease is queued.
jobs = Table(
    "jobs",
    metadata,
    Column("position", _Serial, primary_key=True),
    Column("id", UserText, nullable=False, unique=True),
    _study_id(primary_key=False),
    Column("units", JsonText, nullable=False),
    Column("worker", UserText),
    Column("lease_ends", Double),
    Column("losses", Integer, nullable=False),
    Column("trouble", UserText),
    Index(None, "study_id"),
)

study_files = Table(
    "study_files",
    metadata,
    _study_id(),
    Column("digest", Text, primary_key=True, index=True),
)

# A copy of `studies.tags`, to filter by.
study_tags = Table(
    "study_tags",
    metadata,
    _study_id(),
    Column("tag", UserText, primary_key=True),
    Index(None, "tag", "study_id"),
)

# Each row stands for a study's revisions after `since`, up to `until`. See change_feed.
change_marks = Table(
    "change_marks",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    _study_id(primary_key=False),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
    Column("is_latest", Boolean, nullable=False),
    Index(None, "study_id", "is_latest", "until"),
)

# Events that the webhook has not yet accepted. They outlive their study.
events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("body", JsonText, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, nullable=False, index=True),
)

# Since when each running study's work has been the same. See events.record_stalls.
stall_watch = Table(
    "stall_watch",
    metadata,
    _study_id(),
    Column("work", BigInteger, nullable=False),
    Column("since", Double, nullable=False),
    Column("is_reported", Boolean, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", UserText, primary_key=True),
    Column("host", UserText, nullable=False),
    Column("versions", JsonText, nullable=False),
    Column("import_errors", JsonText),
    Column("seen_at", Double, nullable=False),
)

agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    _study_id(primary_key=False),
    Column("heartbeat", JsonText, nullable=False),
    Column("seen_at", Double, nullable=False),
    Index(None, "study_id"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", UserText, primary_key=True),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    # The one study that it is limited to. The token is deleted with it.
    Column("study_id", BigInteger, ForeignKey("studies.id", ondelete="CASCADE")),
    CheckConstraint("role IN ('viewer', 'member', 'worker', 'admin')", "role"),
)

# Browser sessions, and the one-time links that start them. See tenfold_service.sessions.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("token_name", Text, nullable=False),
    Column("seal", Text, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    CheckConstraint("kind IN ('session', 'link')", "kind"),
)

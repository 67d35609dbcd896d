"""Statements on studies, and on the datasets and files that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import (
    Connection,
    Row,
    Text,
    bindparam,
    delete,
    exists,
    func,
    select,
    type_coerce,
    update,
)

from tenfold.datasets import Dataset
from tenfold.errors import Conflict, NotFound, near_miss
from tenfold_service.engine.records import Status
from tenfold_service.storage.bulk import Write, write_rows
from tenfold_service.storage.database import DatabaseStarted, upsert
from tenfold_service.storage.schema import datasets, studies, study_files

AnyRow = Row[*tuple[Any, ...]]

TEMPORARY_SECONDS = 86_400
"""How long a temporary dataset waits for a study to use it."""


class StudyHead(NamedTuple):
    """The columns of a study that every transaction on it reads."""

    id: int
    revision: int
    """Rises with every change that history shows."""
    edition: int
    """Rises when rows are deleted, so that a copy in memory must be read afresh."""
    spec_revision: int
    """Rises when the spec or the plan changes."""
    database_started: int
    """Changes with a restart or a failover, after which a copy may be ahead of the database."""
    status: Status


_HEAD = select(
    *(studies.c[name] for name in StudyHead._fields[:4]),
    DatabaseStarted(),
    *(studies.c[field.name] for field in fields(Status)),
).where(studies.c.name == bindparam("study"))
_LARGE = ("result", "sources")
_LOCK = _HEAD.with_for_update(key_share=True)
_UPDATE = update(studies).where(studies.c.id == bindparam("study"))
_PLAN = select(type_coerce(studies.c.plan, Text)).where(studies.c.id == bindparam("study"))
_KEEP_DATASET = (
    update(datasets).where(datasets.c.id == bindparam("dataset")).values(expires_at=None)
)
_ADVANCE = (
    update(studies)
    .where(studies.c.id == bindparam("study"), studies.c.name == bindparam("named"))
    .values(revision=studies.c.revision + 1)
    .returning(studies.c.revision, DatabaseStarted().label("database_started"))
)


def _missing(connection: Connection, name: str) -> NotFound:
    recent = list(
        connection.scalars(select(studies.c.name).order_by(studies.c.id.desc()).limit(200))
    )
    return NotFound(f"There is no study {name[:130]!r}. {near_miss(name, recent)}")


def create(connection: Connection, columns: Mapping[str, Any], status: Status) -> int | None:
    """The new study's id, or None if its name is taken."""
    statement = upsert(connection, studies).on_conflict_do_nothing(index_elements=["name"])
    created: int | None = connection.scalar(
        statement.returning(studies.c.id), {"revision": 0, "edition": 0, **columns, **vars(status)}
    )
    if created is not None and (dataset_id := columns.get("dataset_id")):
        connection.execute(_KEEP_DATASET, {"dataset": dataset_id})
    return created


def require_id(name: str, found: int, meant: int | None) -> None:
    """Raise Conflict if a request means a deleted study whose name another has taken."""
    if meant is not None and meant != found:
        raise Conflict(
            f"The study that you opened as {name} has been deleted, and another has its name. "
            "Nothing was changed. Reload the page, or get the study again."
        )


def find(connection: Connection, name: str, *columns: str) -> AnyRow | None:
    """The named columns of a study; by default all but the large ones."""
    chosen = [studies.c[c] for c in columns] or [c for c in studies.c if c.name not in _LARGE]
    return connection.execute(select(*chosen).where(studies.c.name == name)).first()


def get(connection: Connection, name: str, *columns: str) -> AnyRow:
    """As `find`, or NotFound."""
    if (row := find(connection, name, *columns)) is None:
        raise _missing(connection, name)
    return row


def plan_text(connection: Connection, study_id: int) -> str:
    """A cross-validated study's plan, as JSON."""
    return connection.execute(_PLAN, {"study": study_id}).scalar_one()


def head(connection: Connection, name: str, *, lock: bool) -> StudyHead:
    """A study's id, revision and status. With `lock`, other writers wait for the transaction."""
    if (row := connection.execute(_LOCK if lock else _HEAD, {"study": name}).first()) is None:
        raise _missing(connection, name)
    return StudyHead._make((*row[:5], Status(*row[5:])))


def bump_revision(connection: Connection, study_id: int, name: str) -> AnyRow | None:
    """Lock a study, if it exists, and give its new `revision`, with `database_started`."""
    return connection.execute(_ADVANCE, {"study": study_id, "named": name}).first()


def save(
    connection: Connection, study_id: int, columns: Mapping[str, Any], writes: Sequence[Write] = ()
) -> None:
    """Write columns of a locked study, together with rows that belong to it."""
    write_rows(connection, writes, (_UPDATE, {"study": study_id, **columns}) if columns else None)


def save_spec(connection: Connection, study_id: int, columns: Mapping[str, Any]) -> None:
    """Write a locked study's spec with the columns that go with it, for every copy to take in."""
    raised = {name: studies.c[name] + 1 for name in ("revision", "spec_revision")}
    connection.execute(_UPDATE.values(raised), {"study": study_id, **columns})


def due(connection: Connection, now: float) -> Sequence[str]:
    """The studies that the scheduler should look at."""
    return connection.scalars(select(studies.c.name).where(studies.c.wake_at <= now)).all()


def count_by_state(connection: Connection) -> dict[str, int]:
    """How many studies are in each state."""
    rows = connection.execute(select(studies.c.state, func.count()).group_by(studies.c.state))
    return {row[0]: row[1] for row in rows}


def remove(connection: Connection, study_id: int) -> None:
    """Delete a study with all its rows. Its files are left for the next collection."""
    connection.execute(delete(studies).where(studies.c.id == study_id))


def attach_file(connection: Connection, study_id: int, digest: str) -> None:
    """Keep a file for as long as the study."""
    statement = upsert(connection, study_files).on_conflict_do_nothing()
    connection.execute(statement, {"study_id": study_id, "digest": digest})


def add_dataset(
    connection: Connection, dataset: Dataset, owner: str, now: float, *, temporary: bool = False
) -> bool:
    """Record a table; whether it is new. One that two people have sent belongs to neither.

    A table is temporary only while every upload of it has been, and no study has used it.
    """
    expires_at = now + TEMPORARY_SECONDS if temporary else None
    info = dataset.model_dump(mode="json", exclude={"id", "filename"})
    row = {"id": dataset.id, "filename": dataset.filename, "owner": owner, "info": info}
    statement = upsert(connection, datasets).on_conflict_do_nothing().returning(datasets.c.id)
    if connection.scalar(statement, {**row, "created_at": now, "expires_at": expires_at}):
        return True
    expiring = update(datasets).where(
        datasets.c.id == dataset.id, datasets.c.expires_at.is_not(None)
    )
    connection.execute(expiring.values(expires_at=expires_at))
    of_another = update(datasets).where(datasets.c.id == dataset.id, datasets.c.owner != owner)
    connection.execute(of_another.values(owner="several members"))
    return False


def dataset(connection: Connection, dataset_id: str) -> tuple[Dataset, str]:
    """A dataset and its owner, or NotFound."""
    row = connection.execute(select(datasets).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(
            f"There is no dataset {dataset_id[:80]!r}. "
            "Upload the table with POST /v1/datasets, and use the `id` in the reply."
        )
    return as_dataset(row), row.owner


def as_dataset(row: AnyRow) -> Dataset:
    """A row of `datasets` as clients see it."""
    return Dataset(id=row.id, filename=row.filename, **row.info)


def expire_dataset(connection: Connection, dataset_id: str, *, only_if_new: bool = False) -> bool:
    """Have the next collection delete a dataset, unless a study uses it; whether it will.

    With `only_if_new`, the dataset must be temporary, and must have been uploaded only once.
    """
    conditions = [datasets.c.id == dataset_id, ~exists().where(studies.c.dataset_id == dataset_id)]
    if only_if_new:
        conditions.append(datasets.c.expires_at <= datasets.c.created_at + TEMPORARY_SECONDS)
    return connection.execute(update(datasets).where(*conditions).values(expires_at=0)).rowcount > 0


def not_cross_validated(name: str) -> Conflict:
    """The error for asking an ask/tell study what only the other kind has."""
    return Conflict(f"{name} is an ask/tell study, so it has no folds, families or fitted models.")

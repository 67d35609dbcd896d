"""Statements on the results of units."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    exists,
    or_,
    select,
    tuple_,
    type_coerce,
)

from tenfold.jobs import KeptPredictions, Purpose, UnitKey, UnitResult
from tenfold.search_cv import UnitInfo
from tenfold_service.engine.records import UnitRecord
from tenfold_service.storage.database import upsert
from tenfold_service.storage.schema import JsonText, study_files, units

_KEY = [units.c[name] for name in UnitKey._fields]
_DETAILS = type_coerce(case((units.c.purpose != "search", units.c.details)), JsonText)
_NEW = select(*_KEY, *(units.c[n] for n in UnitRecord._fields[1:-1]), _DETAILS).where(
    units.c.study_id == bindparam("study"), units.c.revision > bindparam("since")
)


def _is(key: UnitKey) -> list[ColumnElement[bool]]:
    return [column == value for column, value in zip(_KEY, key, strict=True)]


def record(
    connection: Connection,
    study_id: int,
    revision: int,
    results: Sequence[tuple[str | None, UnitResult]],
) -> None:
    """Store results, each with its worker. One whose unit already has a result changes nothing."""
    if not results:
        return
    common = {"study_id": study_id, "revision": revision}
    rows = [common | r.key._asdict() | vars(r) | {"worker": worker} for worker, r in results]
    for row in rows:
        del row["key"]
    connection.execute(upsert(connection, units).on_conflict_do_nothing(), rows)


def recorded_since(connection: Connection, study_id: int, revision: int) -> Iterator[UnitRecord]:
    """Results stored after a revision."""
    rows = connection.execute(_NEW, {"study": study_id, "since": revision})
    for row in rows:
        yield UnitRecord._make([UnitKey(*row[: len(_KEY)]), *row[len(_KEY) :]])


def finished(connection: Connection, study_id: int, keys: Collection[UnitKey]) -> set[UnitKey]:
    """Those of the units that have a result."""
    near = [column.in_(set(values)) for column, *values in zip(_KEY, *keys, strict=True)]
    rows = connection.execute(select(*_KEY).where(units.c.study_id == study_id, *near))
    return {UnitKey(*row) for row in rows}.intersection(keys)


def predictions(
    connection: Connection, study_id: int, purpose: Purpose, metric: str, search: int = 0
) -> Iterator[KeptPredictions]:
    """The units of a purpose that did not fail, with their predictions; for `search`, one's."""
    query = select(*_KEY, units.c.scores, units.c.predictions).where(
        units.c.study_id == study_id, units.c.purpose == purpose, units.c.error.is_(None)
    )
    if purpose == "search":
        query = query.where(units.c.search == search)
    for *key, scores, kept in connection.execute(query.order_by(*_KEY)):
        yield KeptPredictions(key=UnitKey(*key), score=scores.get(metric), predictions=kept)


def of_final_search(
    connection: Connection, study_id: int, after: UnitKey | None, count: int
) -> list[UnitInfo]:
    """The next results of the search on all rows, by trial and fold."""
    names = [name for name in UnitInfo.model_fields if name != "key"]
    query = select(*_KEY, *(units.c[name] for name in names)).where(
        units.c.study_id == study_id, units.c.purpose == "search", units.c.search == 0
    )
    if after:
        query = query.where(tuple_(*_KEY[2:]) > after[2:])
    rows = connection.execute(query.order_by(*_KEY).limit(count))
    return [UnitInfo(key=UnitKey(*row[: len(_KEY)]), **row._mapping) for row in rows]


class RefitStatus(NamedTuple):
    """What came of fitting a trial on all rows. At most one field is set."""

    model_file: str | None = None
    error: str | None = None
    """Why the fit failed."""
    no_model: str | None = None
    """Why a fit that worked could not be saved."""


def model(connection: Connection, study_id: int, key: UnitKey) -> RefitStatus:
    """A refit's result, which is empty until it has ended."""
    query = select(units.c.model_file, units.c.error, units.c.details)
    row = connection.execute(query.where(units.c.study_id == study_id, *_is(key))).first()
    if row is None:
        return RefitStatus()
    return RefitStatus(row.model_file, row.error, (row.details or {}).get("no_model"))


def forget_model(connection: Connection, study_id: int, key: UnitKey, digest: str) -> bool:
    """Delete the refit that gave a lost file, so that it runs again; whether it was still there."""
    of_study = units.c.study_id == study_id
    statement = delete(units).where(of_study, *_is(key), units.c.model_file == digest)
    if not connection.execute(statement).rowcount:
        return False
    connection.execute(
        delete(study_files).where(
            study_files.c.study_id == study_id,
            study_files.c.digest == digest,
            ~exists().where(of_study, units.c.model_file == digest),
        )
    )
    return True


def forget_errors(connection: Connection, study_id: int, *, of_candidates: bool) -> bool:
    """Delete errors, to try those units again; whether there were any.

    Without `of_candidates`, only those that are no candidate's own.
    """
    statement = delete(units).where(units.c.study_id == study_id, units.c.error.is_not(None))
    if not of_candidates:
        statement = statement.where(or_(units.c.fatal, units.c.purpose != "search"))
    return connection.execute(statement).rowcount > 0

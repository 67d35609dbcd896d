"""Statements on the results of units."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, delete, or_, select, tuple_

from tenfold.jobs import KeptPredictions, Purpose, UnitKey, UnitResult
from tenfold.searches import UnitInfo
from tenfold_service.storage.database import upsert
from tenfold_service.storage.records import UnitOutcome
from tenfold_service.storage.schema import units

_KEY = [units.c[name] for name in UnitKey._fields]
_NEW = select(*_KEY, *(units.c[name] for name in UnitOutcome._fields[1:])).where(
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


def recorded_since(connection: Connection, study_id: int, revision: int) -> Iterator[UnitOutcome]:
    """Results stored after a revision."""
    rows = connection.execute(_NEW, {"study": study_id, "since": revision})
    return (UnitOutcome(UnitKey(*row[: len(_KEY)]), *row[len(_KEY) :]) for row in rows)


def finished(connection: Connection, study_id: int, keys: Collection[UnitKey]) -> set[UnitKey]:
    """Those of the units that have a result."""
    near = [column.in_(set(values)) for column, *values in zip(_KEY, *keys, strict=True)]
    rows = connection.execute(select(*_KEY).where(units.c.study_id == study_id, *near))
    return {UnitKey(*row) for row in rows}.intersection(keys)


def predictions(
    connection: Connection, study_id: int, purpose: Purpose, metric: str
) -> Iterator[KeptPredictions]:
    """The final search's or the outer loop's units that did not fail, with their predictions."""
    query = select(*_KEY, units.c.scores, units.c.predictions).where(
        units.c.study_id == study_id, units.c.purpose == purpose, units.c.error.is_(None)
    )
    if purpose == "search":
        query = query.where(units.c.search == 0)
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


def model(
    connection: Connection, study_id: int, key: UnitKey
) -> tuple[str | None, str | None] | None:
    """A refit's file and error, if it has ended."""
    query = select(units.c.model_file, units.c.error).where(units.c.study_id == study_id, *_is(key))
    row = connection.execute(query).first()
    return None if row is None else (row.model_file, row.error)


def forget_obstacles(connection: Connection, study_id: int) -> bool:
    """Delete the errors that are no candidate's own, to try those again; whether there were any."""
    statement = delete(units).where(
        units.c.study_id == study_id,
        units.c.error.is_not(None),
        or_(units.c.fatal, units.c.purpose != "search"),
    )
    return connection.execute(statement).rowcount > 0

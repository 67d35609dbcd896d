"""One order for the changes of all studies, which `changed_since` follows.

A study's revisions are committed in order, since its writers take turns. A counter shared by all
studies would make all writers take turns. So readers do the ordering: before reading, they append
a *mark* for each study that has a new revision. A mark stands for revisions that are already
committed, and marks are appended under one lock, so nothing ever appears behind a reader.
"""

import time
from collections.abc import Sequence

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    and_,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from tenfold import limits
from tenfold_service.storage.database import Database
from tenfold_service.storage.schema import change_marks as marks
from tenfold_service.storage.schema import identity, studies, trials
from tenfold_service.storage.studies import AnyRow
from tenfold_service.storage.trials import COLUMNS

_UNMARKED = (
    select(studies.c.id, studies.c.revision, marks.c.until, marks.c.position)
    .outerjoin(marks, and_(marks.c.study_id == studies.c.id, marks.c.is_latest))
    .where(studies.c.revision > func.coalesce(marks.c.until, 0))
)
_THIS = marks.c.position == bindparam("mark")
_HAS_TRIALS = exists().where(
    trials.c.study_id == marks.c.study_id,
    trials.c.revision > marks.c.since,
    trials.c.revision <= marks.c.until,
)


def mark_changes(database: Database) -> int:
    """Give every committed change a position in the feed, and return the last position."""
    with database.read() as connection:
        if connection.execute(_UNMARKED.limit(1)).first() is None:
            return _last(connection)
    with database.write() as connection:
        _lock(connection)
        # Counting from the time keeps positions rising when a backup is restored.
        position = max(_last(connection), time.time_ns() // 1000)
        # This lock only keeps the studies from being deleted. Their writers do not wait for it.
        unmarked = _UNMARKED.with_for_update(read=True, key_share=True, of=studies)
        changed = connection.execute(unmarked).all()
        if earlier := [{"mark": study.position} for study in changed if study.position]:
            connection.execute(delete(marks).where(_THIS, ~_HAS_TRIALS), earlier)
            connection.execute(update(marks).where(_THIS).values(is_latest=False), earlier)
        new = [
            {"position": position + n, "study_id": s.id, "since": s.until or 0, "until": s.revision}
            for n, s in enumerate(changed, 1)
        ]
        if new:
            connection.execute(insert(marks).values(is_latest=True), new)
        return _last(connection)


def read(
    connection: Connection,
    after: Sequence[int],
    of_trials: Sequence[ColumnElement[bool]],
    of_studies: Sequence[ColumnElement[bool]],
    count: int,
) -> list[AnyRow]:
    """The next changed trials: a Trial's columns, and then `key` (the position) and `study_id`.

    `after` is the position, revision and number of the last one that was read. A study's latest
    mark has no end here, so that a trial that has changed again since is not left for next time.
    """
    end = case((marks.c.is_latest, limits.INTEGER), else_=marks.c.until)
    in_mark = (
        trials.c.study_id == marks.c.study_id,
        trials.c.revision > marks.c.since,
        trials.c.revision <= end,
        *of_trials,
    )
    has_match = select(trials.c.number).where(*in_mark).limit(1).scalar_subquery().is_not(None)
    found = select(marks.c.position, marks.c.study_id, marks.c.since, end).join(studies)
    found = found.where(marks.c.position >= after[0], *of_studies, has_match)
    order = trials.c.revision, trials.c.search, trials.c.number
    next_trials = (
        select(*COLUMNS, bindparam("mark", type_=BigInteger).label("key"), trials.c.study_id)
        .where(trials.c.study_id == bindparam("study"), *of_trials)
        .where(trials.c.revision.between(bindparam("first"), bindparam("last")))
        .where(or_(trials.c.revision > bindparam("first"), trials.c.number > bindparam("past")))
        .order_by(*order)
        .limit(bindparam("count"))
    )
    rows: list[AnyRow] = []
    # One more than `count`, since the mark that was being read may have nothing left.
    for mark, study, since, last in connection.execute(
        found.order_by(marks.c.position).limit(count + 1)
    ).all():
        first, past = after[1:] if mark == after[0] else (since + 1, -1)
        span = {"mark": mark, "study": study, "first": first, "last": last, "past": past}
        rows += connection.execute(next_trials, span | {"count": count - len(rows)})
        if len(rows) == count:
            break
    return rows


def repeat_study(connection: Connection, study_id: int) -> None:
    """Have all of a study's trials appear in the feed again."""
    _lock(connection)
    connection.execute(delete(marks).where(marks.c.study_id == study_id))


def _lock(connection: Connection) -> None:
    connection.execute(select(identity.c.id).with_for_update())


def _last(connection: Connection) -> int:
    return connection.scalar(select(func.max(marks.c.position))) or 0

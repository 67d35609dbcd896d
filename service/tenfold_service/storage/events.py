"""The events that wait to be posted to the webhook, and the watch for stalled studies.

An event is stored in the transaction that causes it, so neither is ever there without the other.
"""

import secrets
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, select, update

from tenfold.studies import Counts
from tenfold_service.storage.bulk import Write, write_rows
from tenfold_service.storage.schema import (
    events,
    identity,
    stall_watch,
    steps,
    studies,
    trials,
    units,
)
from tenfold_service.storage.studies import AnyRow

KEEP_SECONDS = 86_400
"""For how long an event is tried."""

_FACTS = ("name", "id", "state", "owner", "editors", "tags", "direction", "metric", "counts")
_STUDY = select(*(studies.c[n] for n in (*_FACTS, "best_trial", "best_value", "reason")))


def subscribe(connection: Connection) -> None:
    """Have events stored from now on, by every process that uses this database."""
    connection.execute(update(identity).values(has_webhook=True))


def record(
    connection: Connection, kind: Literal["ended", "stalled"], study_id: int, now: float
) -> None:
    """Store an event with the study's facts, if a server has ever had a webhook."""
    if not connection.scalar(select(identity.c.has_webhook)):
        return
    study = connection.execute(_STUDY.where(studies.c.id == study_id)).one()._asdict()
    study["counts"] = Counts(**study["counts"]).model_dump()
    if study["state"] == "failed":
        study["reason"] = None  # it may quote a table, or a program's output
    outcome = {"running": "has stalled", "failed": "has failed"}.get(study["state"])
    body = {
        "type": f"study.{kind}",
        "timestamp": datetime.fromtimestamp(now, UTC).isoformat(),
        "text": f"The study {study['name']} {outcome or 'is ' + study['state']}.",
        "data": study,
    }
    row = {"id": f"msg_{secrets.token_hex(16)}", "body": body, "attempts": 0}
    connection.execute(insert(events), row | {"created_at": now, "due_at": now})
    # Without a server that posts them, they would gather for good.
    old = select(events.c.id).where(events.c.created_at < now - 7 * KEEP_SECONDS)
    connection.execute(delete(events).where(events.c.id.in_(old.with_for_update(skip_locked=True))))


def next_due(connection: Connection, now: float) -> AnyRow | None:
    """The event that has been due for longest."""
    query = select(events).where(events.c.due_at <= now).order_by(events.c.due_at)
    return connection.execute(query.limit(1)).first()


def claim(connection: Connection, event: AnyRow, until: float) -> bool:
    """Begin an event's next attempt; False if another server has."""
    unclaimed = update(events).where(events.c.id == event.id, events.c.attempts == event.attempts)
    return bool(
        connection.execute(unclaimed.values(attempts=event.attempts + 1, due_at=until)).rowcount
    )


def retry_at(connection: Connection, event_id: str, moment: float) -> None:
    """Set when an event is next tried."""
    connection.execute(update(events).where(events.c.id == event_id).values(due_at=moment))


def remove(connection: Connection, event_id: str) -> None:
    """Forget an event that was delivered or given up."""
    connection.execute(delete(events).where(events.c.id == event_id))


def record_stalls(connection: Connection, now: float, seconds: float) -> None:
    """Store one event for each running study whose work has not changed for this long."""
    connection.execute(select(identity.c.id).with_for_update())  # servers take turns
    is_running = studies.c.state == "running"
    running = select(studies.c.id).where(is_running)
    connection.execute(delete(stall_watch).where(stall_watch.c.study_id.not_in(running)))
    work = (_last_revision(trials) + _last_revision(steps) + _last_revision(units)).label("now")
    watched = select(studies.c.id, work, stall_watch).outerjoin(stall_watch).where(is_running)
    # This lock only keeps the studies from being deleted. One that is being deleted is skipped.
    watched = watched.with_for_update(read=True, key_share=True, of=studies, skip_locked=True)
    for study in connection.execute(watched).all():
        if study.now != study.work:
            state = {"work": study.now, "since": now, "is_reported": False}
        elif not study.is_reported and now - study.since >= seconds:
            state = {"work": study.now, "since": study.since, "is_reported": True}
            record(connection, "stalled", study.id, now)
        else:
            continue
        write_rows(connection, [Write(stall_watch, [{"study_id": study.id, **state}])])


def _last_revision(table: Table) -> ColumnElement[int]:
    latest = select(func.max(table.c.revision)).where(table.c.study_id == studies.c.id)
    return func.coalesce(latest.scalar_subquery(), 0)

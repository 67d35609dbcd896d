"""Statements on agents. They are only shown: runs are leased without regard to them."""

from sqlalchemy import Connection, delete

from tenfold.agents import AgentHeartbeat
from tenfold_service.storage.database import upsert
from tenfold_service.storage.schema import agents

REMEMBERED_SECONDS = 3600.0


def record_heartbeat(
    connection: Connection, study_id: int, agent: str, heartbeat: AgentHeartbeat, now: float
) -> None:
    """Note what an agent is doing. An id that an agent of another study has is left to that."""
    row = {"heartbeat": heartbeat.model_dump(mode="json"), "seen_at": now}
    statement = upsert(connection, agents).values(id=agent, study_id=study_id, **row)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["id"], set_=row, where=agents.c.study_id == study_id
        )
    )


def remove(connection: Connection, study_id: int, agent: str, now: float) -> None:
    """Forget an agent that has stopped, and those of its study that have long been silent."""
    gone = (agents.c.id == agent) | (agents.c.seen_at < now - REMEMBERED_SECONDS)
    connection.execute(delete(agents).where(agents.c.study_id == study_id, gone))

"""The list of agents."""

import time

from sqlalchemy import select

from tenfold.agents import AgentPage, AgentStatus
from tenfold.wire import Name
from tenfold_service.queries.pages import PageQuery, page_of
from tenfold_service.queries.views import as_datetime
from tenfold_service.storage.agents import REMEMBERED_SECONDS
from tenfold_service.storage.database import Database
from tenfold_service.storage.jobs import ALIVE_SECONDS
from tenfold_service.storage.schema import agents, studies


class AgentQuery(PageQuery):
    """The query parameters of the list of agents."""

    study: Name | None = None


def list_agents(database: Database, query: AgentQuery) -> AgentPage:
    """A page of agents, by id."""
    now = time.time()
    chosen = select(agents, studies.c.name).join(studies)
    chosen = chosen.where(agents.c.seen_at > now - REMEMBERED_SECONDS)
    if query.study:
        chosen = chosen.where(studies.c.name == query.study)
    with database.read() as connection:
        rows, token = page_of(connection, chosen, agents.c.id, query)
    listed = [
        AgentStatus(
            id=row.id,
            study=row.name,
            alive=now - row.seen_at < ALIVE_SECONDS and not row.heartbeat["error"],
            last_heartbeat=as_datetime(row.seen_at),
            silent_seconds=max(0.0, now - row.seen_at),
            **row.heartbeat,
        )
        for row in rows
    ]
    return AgentPage(agents=listed, next_page_token=token)

"""Routes by which agents appear on the workers page."""

import time
from typing import Annotated

from fastapi import Path, Query, Request, Response

from tenfold.agents import AgentHeartbeat, AgentPage
from tenfold.wire import NAME_PATTERN
from tenfold_service.api.access import READ, TRAINER
from tenfold_service.api.identity import SAME_STUDY
from tenfold_service.api.routing import StudyName, new_router, reply, service_of
from tenfold_service.queries.agents import AgentQuery
from tenfold_service.queries.agents import list_agents as page_of_agents
from tenfold_service.storage import agents, studies

router = new_router("Workers")

AgentId = Annotated[str, Path(pattern=NAME_PATTERN)]
_AGENT = "/studies/{name}/agents/{id}"


@router.get("/agents", response_model=AgentPage, openapi_extra=READ)
def list_agents(request: Request, query: Annotated[AgentQuery, Query()]) -> Response:
    """List the agents that were seen in the last hour, with what each is running."""
    return reply(page_of_agents(service_of(request).database, query))


@router.post(_AGENT, status_code=204, dependencies=SAME_STUDY, openapi_extra=TRAINER)
def greet_agent(request: Request, name: StudyName, id: AgentId, heartbeat: AgentHeartbeat) -> None:
    """Say that an agent is alive, and what it is doing. This renews no lease."""
    with service_of(request).database.write() as connection:
        study = studies.head(connection, name, lock=True)  # or it might be deleted meanwhile
        agents.record_heartbeat(connection, study.id, id, heartbeat, time.time())


@router.delete(_AGENT, status_code=204, dependencies=SAME_STUDY, openapi_extra=TRAINER)
def dismiss_agent(request: Request, name: StudyName, id: AgentId) -> None:
    """Say that an agent has stopped."""
    with service_of(request).database.write() as connection:
        agents.remove(connection, studies.get(connection, name, "id").id, id, time.time())

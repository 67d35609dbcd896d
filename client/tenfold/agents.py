"""Agents, as they describe themselves and as the server lists them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from tenfold import limits
from tenfold.wire import Count, Label, Positive, Reply, Request, Seconds

HEARTBEAT_SECONDS = 4.0
"""How often an agent tells the server that it is alive."""


class AgentRun(Request):
    """A run whose program an agent has started."""

    trial: Count
    fold: Count | None = None
    outer: Count | None = None
    gpu: Label | None = None


class AgentHeartbeat(Request):
    """What an agent is doing. It leaves out the command, which may hold secrets."""

    host: Label
    slots: Positive
    """How many programs it runs at once."""
    lease_seconds: Seconds
    running: Annotated[list[AgentRun], Field(max_length=limits.BATCH)] = []
    finished: Count = 0
    """Its runs that gave a value or were pruned."""
    failed: Count = 0
    error: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)] | None = None
    """Why it has stopped taking trials."""


class AgentStatus(Reply):
    """An agent that was seen in the last hour. One that ends without an error leaves the list."""

    id: str
    """Also the `worker` of its trials."""
    study: str
    host: str
    slots: int
    lease_seconds: float
    running: list[AgentRun]
    finished: int
    failed: int
    error: str | None
    alive: bool
    last_heartbeat: datetime
    silent_seconds: float
    """The time since `last_heartbeat`, by the server's clock."""


class AgentPage(Reply):
    """A page of agents."""

    agents: list[AgentStatus]
    next_page_token: str | None

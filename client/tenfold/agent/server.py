"""The requests that an agent makes."""

import os
import re
import secrets
import socket
from collections.abc import Sequence

from tenfold import limits
from tenfold.agent.output import Fields
from tenfold.agents import AgentHeartbeat, AgentPage, AgentStatus
from tenfold.client import Study
from tenfold.client.trial import run_naming
from tenfold.errors import Conflict
from tenfold.plan import search_index
from tenfold.trials import CurvePoint, Suggestion, Suggestions, Verdict, Verdicts


class Server:
    """One study's server, as one agent uses it.

    Attributes:
        agent: The agent's id, which is also the `worker` of its runs.
        objectives: The names of the study's objectives, if it has several.
    """

    def __init__(self, study: Study, lease_seconds: float, objectives: Sequence[str]) -> None:
        self.study, self.objectives = study, objectives
        self.host = socket.gethostname() or "unknown"
        # Containers may have the same host name and process id.
        host = re.sub(r"[^A-Za-z0-9.]+", "-", self.host).strip(".-")[:100] or "agent"
        self.agent = f"{host}-{os.getpid()}-{secrets.token_hex(2)}"
        self._transport = study._transport
        self._ask = {"worker": self.agent, "lease_seconds": lease_seconds}
        self._own_path = study._write_path(f"/agents/{self.agent}")

    def ask(self) -> Suggestions:
        """Lease one run."""
        path = self.study._write_path("/suggest")
        return self._transport.send(Suggestions, "POST", path, self._ask)

    def report(self, run: Suggestion, entries: Sequence[Fields]) -> Verdict:
        """Send one or more entries about a run, and give the verdict after the last."""
        named, path = run_naming(run), self.study._write_path("/report")
        for start in range(0, len(entries), limits.BATCH):
            body = {"results": [named | entry for entry in entries[start : start + limits.BATCH]]}
            try:
                verdict = self._transport.send(Verdicts, "POST", path, body).results[-1]
            except Conflict:
                # Another attempt's value came first. If the study is gone, this fails as well.
                self._transport.send(Verdicts, "POST", path, {"results": [named]})
                return Verdict(trial=run.number, state="pruned", superseded=True)
        return verdict

    def last_result(self, run: Suggestion) -> Fields:
        """The value, or values, at the last step that earlier attempts reported, if any."""
        trial = self.study.trial(run.number, search=search_index(run.outer))

        def last(curve: Sequence[CurvePoint]) -> float | None:
            points = [point for point in curve if (point.fold, point.step) == (run.fold, run.step)]
            return max(points, key=lambda point: point.attempt).value if points else None

        if (value := last(trial.curve)) is None:
            return {}
        values = {name: last(trial.metric_curves[name]) for name in self.objectives}
        return {"values": values} if values else {"value": value}

    def beat(self, heartbeat: AgentHeartbeat) -> None:
        """Say what the agent is doing. This is only shown, so a failure is ignored."""
        self._transport.post_once(AgentPage, self._own_path, heartbeat)

    def leave(self) -> None:
        """Take the agent off the list."""
        self._transport.delete_once(self._own_path)

    def other_agents(self) -> list[AgentStatus]:
        """The study's other agents."""
        query = {"study": self.study.name}
        agents = self._transport.listed(AgentPage, "/agents", query, lambda page: page.agents)
        return [agent for agent in agents if agent.id != self.agent]

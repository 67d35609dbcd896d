"""The soak's agents: they run ask/tell studies with folds, and are killed and pre-empted."""

import itertools
from collections.abc import Iterator

from tests.support.cluster import Cluster, Program

FOLDS, EPOCHS, TRIALS = 3, 5, 4
LEASE_SECONDS = 8
# The value is x times the fold's number. Each epoch's checkpoint names the run that wrote it, and
# the program fails if it finds that of another run, or none after an epoch that was reported.
PROGRAM = f"""
cd "$TENFOLD_TRIAL_DIR" && me=$1/$2/$3 && epoch=0 owner=$me
[ -f saved ] && read epoch owner <saved
[ "$owner" = "$me" ] && [ "$epoch" -ge "${{TENFOLD_TRIAL_LAST_STEP:-0}}" ] || exit 1
while [ "$epoch" -lt {EPOCHS} ]; do
  sleep 0.1; epoch=$((epoch + 1))
  echo "$epoch $me" >next$$ && mv next$$ saved
  echo "tenfold: {{\\"step\\": $epoch, \\"value\\": 100}}"
done
echo "tenfold: {{\\"value\\": $(($2 * ($3 + 1)))}}"
"""


class AgentTeam:
    """Two agents that work on one study after another."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.studies: list[str] = []
        self.agents: list[Program] = []
        self.repeated = 0
        """Runs that took more than one attempt."""
        self.problems: list[str] = []
        self._start_study()

    def _start_study(self) -> None:
        self.studies.append(name := f"agents-{len(self.studies)}")
        space = {"x": {"type": "int", "low": 1, "high": TRIALS}}
        study = {"name": name, "space": space, "sampler": "grid", "folds": FOLDS, "confirm": 2}
        self._cluster.call("POST", "/studies", json=study)
        command = ["agent", name, "--url", self._cluster.relay.url]
        command += ["--lease-seconds", str(LEASE_SECONDS), "--", "sh", "-c", PROGRAM]
        self.agents = [self._cluster.run(*command, "sh", name, "{x}", "{fold}") for _ in range(2)]

    def is_done(self) -> bool:
        """Whether the study has ended. If not, agents that have exited are started again."""
        if self._cluster.study(self.studies[-1])["state"] != "running":
            return True
        for agent in self.agents:
            if agent.process.poll() is not None:
                agent.start()
        return False

    def busy_agent(self) -> Program | None:
        """An agent whose program is in mid-training, if there is one."""
        self.keep_running()
        # It has the launcher, a guard, the program and its `sleep`.
        return next((agent for agent in self.agents if len(agent.family()) > 4), None)

    def keep_running(self) -> None:
        """Check a study that has ended, and start the next."""
        if self.is_done():
            self.check()
            self._start_study()

    def check(self) -> None:
        """Note whatever differs from an undisturbed run."""
        name = self.studies[-1]
        for agent in self.agents:
            agent.wait()
        self.problems += [f"{name}: {problem}" for problem in self._differences(name)]

    def _differences(self, name: str) -> Iterator[str]:
        trials = self._cluster.call("GET", f"/studies/{name}/trials")["trials"]
        runs = [(trial["params"]["x"], run) for trial in trials for run in trial["runs"]]
        self.repeated += sum(run["attempt"] > 1 for _, run in runs)
        expected = [
            *itertools.product(range(1, TRIALS + 1), range(FOLDS)),
            (1, FOLDS),
            (1, FOLDS + 1),
        ]
        if sorted((x, run["fold"]) for x, run in runs) != sorted(expected):
            yield "it has other runs than it should"
        for x, run in runs:
            if run["value"] != x * (run["fold"] + 1):
                yield f"a run of x={x} has the wrong value: {run}"

"""Runs grid studies on Postgres, Redis and RQ under a random mix of faults.

    python -m benchmarks.soak [--faults 200] [--seed 0]

Two servers, two workers and two agents are real processes. Postgres has a synchronous standby and
PgBouncer in front, and Redis has a replica. Every study must end by itself with the result of an
undisturbed run, down to its count of fits, and keep every result that a server acknowledged.
Within 30 s of a failover, a new study must have its first result.
The seed fixes the faults and their order; where in a job each one lands is left to chance.
"""

import argparse
import contextlib
import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.soak_agents import AgentTeam
from tests.support.cluster import SHORT_LEASE, Cluster, Program, signal_all
from tests.support.failover import PostgresPair, RedisPair
from tests.support.servers import PgBouncer, Postgres, Redis, wait_for

STUDY = {"candidates": 10, "seconds": 0.05}
FAILOVERS = ("Postgres failed over", "Redis failed over")
AGENT_FAULTS = ("agent killed", "agent pre-empted")
RECOVERY_GOAL_SECONDS = 30


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    studies: int = 0
    acknowledged: int = 0
    repeated: int = 0
    """Units that were fitted and posted more than once."""
    repeated_runs: int = 0
    """Agents' runs that took more than one attempt."""
    recoveries: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """For each failover, the seconds from the address's move to a new study's first result."""
    problems: list[str] = field(default_factory=list)


class Saboteur:
    """Each fault leaves the cluster able to recover, as a process manager would."""

    def __init__(
        self,
        cluster: Cluster,
        postgres: PostgresPair,
        pooler: PgBouncer,
        redis: RedisPair,
        seed: int,
    ) -> None:
        self._cluster, self._random = cluster, random.Random(seed)
        self._servers = [cluster.start_server() for _ in range(2)]
        self._workers = [cluster.start_worker() for _ in range(2)]
        self.team = AgentTeam(cluster)
        self.faults: dict[str, Callable[[], object]] = {
            "evaluator killed": lambda: self._kill("evaluator"),
            "worker process killed": lambda: self._kill("worker"),
            "fork server killed": lambda: self._kill("fork_server"),
            "pool killed": lambda: self._kill("pool"),
            "worker killed": lambda: self._restart([self._any(self._workers)], signal.SIGKILL),
            "worker drained": lambda: self._restart([self._any(self._workers)], signal.SIGTERM),
            "all workers killed": lambda: self._restart(self._workers, signal.SIGKILL),
            "worker frozen": lambda: self._freeze(self._any(self._workers), SHORT_LEASE + 2),
            "agent killed": lambda: self._restart([self._busy_agent()], signal.SIGKILL),
            "agent pre-empted": lambda: self._restart([self._busy_agent()], signal.SIGTERM),
            "server killed": lambda: self._restart([self._any(self._servers)], signal.SIGKILL),
            "server drained": lambda: self._restart([self._any(self._servers)], signal.SIGTERM),
            "all servers killed": lambda: self._restart(self._servers, signal.SIGKILL),
            "server frozen": lambda: self._freeze(self._any(self._servers), 2),
            "replies lost": lambda: setattr(cluster.relay, "replies_to_lose", 5),
            "Redis flushed": lambda: redis.primary.flush(),
            "Redis away": lambda: self._interrupt(redis.primary),
            "Redis failed over": lambda: self._fail_over(redis),
            "Postgres away": lambda: self._interrupt(postgres.primary),
            "Postgres failed over": lambda: self._fail_over(postgres),
            "standby away": lambda: self._interrupt(postgres.standby),
            "PgBouncer away": lambda: self._interrupt(pooler),
        }

    def schedule(self, count: int, first: Sequence[str]) -> Iterator[str]:
        """The faults in `first`; then every kind once, in a random order, and then again."""
        names = list(reversed(first))
        for _ in range(count):
            names = names or self._random.sample(list(self.faults), len(self.faults))
            yield names.pop()

    def dawdle(self) -> None:
        time.sleep(self._random.uniform(0, 0.5))

    def _any(self, programs: list) -> Program:
        return self._random.choice(programs)

    def _busy_agent(self) -> Program:
        return wait_for(self.team.busy_agent, "an agent at work", 300, pause=0.1)

    def _kill(self, role: str) -> None:
        worker = self._any(self._workers)
        signal_all(wait_for(lambda: worker.members(role), f"a {role} to kill"), signal.SIGKILL)

    def _restart(self, programs: list, number: int) -> None:
        for program in programs:
            program.end(number)
        for program in programs:
            program.start()

    def _freeze(self, program: Program, seconds: float) -> None:
        family = program.family()
        signal_all(family, signal.SIGSTOP)
        time.sleep(seconds)
        signal_all(family, signal.SIGCONT)

    def _interrupt(self, server: Postgres | PgBouncer | Redis) -> None:
        server.stop()
        time.sleep(self._random.uniform(0, 2))
        server.start()

    def _fail_over(self, pair: PostgresPair | RedisPair) -> None:
        """For a while the address leads to the demoted node, as a name in DNS would."""
        pair.promote()
        time.sleep(self._random.uniform(1, 3))
        pair.move_address()


def _deploy(stack: contextlib.ExitStack, folder: Path, seed: int) -> tuple[Cluster, Saboteur]:
    postgres = stack.enter_context(PostgresPair(synchronous=True))
    pooler = stack.enter_context(PgBouncer(postgres.address.port))
    redis = stack.enter_context(RedisPair())
    database = pooler.url_of(postgres.create_database())
    cluster = stack.enter_context(Cluster(folder, database, redis.url))
    return cluster, Saboteur(cluster, postgres, pooler, redis, seed)


def _seconds_to_a_result(cluster: Cluster, study: str) -> float:
    """Creates a study, which takes the database and Redis both, and waits for a worker's result."""
    started = time.monotonic()
    cluster.create(study, **STUDY)

    def has_result() -> bool:
        with cluster.relay.lock:
            return any(unit[0] == study for unit in cluster.relay.acknowledged)

    wait_for(has_result, f"a result of {study}", 300, pause=0.1)
    return time.monotonic() - started


def soak(
    faults: int, seed: int, folder: Path, note: Callable[[str], object], first: Sequence[str] = ()
) -> Outcome:
    """After each fault it waits for one new result, so the next often strikes in mid-recovery."""
    outcome = Outcome()
    with contextlib.ExitStack() as stack:
        cluster, saboteur = _deploy(stack, folder, seed)
        expected = cluster.finish(cluster.create("undisturbed", **STUDY))
        running: list[str] = []

        def check(study: str) -> None:
            running.remove(study)
            if cluster.finish(study) != expected:
                outcome.problems.append(f"{study} differs from the undisturbed run")

        def keep_two_running() -> None:
            for study in [name for name in running if cluster.study(name)["state"] != "running"]:
                check(study)
            while len(running) < 2:
                outcome.studies += 1
                running.append(cluster.create(f"study-{outcome.studies}", **STUDY))

        def goes_on(since: int) -> bool:
            keep_two_running()
            return len(cluster.relay.acknowledged) > since

        keep_two_running()
        for number, fault in enumerate(saboteur.schedule(faults, first), 1):
            saboteur.team.keep_running()
            saboteur.dawdle()
            note(f"{number}/{faults} {fault}")
            saboteur.faults[fault]()
            outcome.faults[fault] += 1
            if fault in FAILOVERS:
                outcome.studies += 1
                running.append(f"study-{outcome.studies}")
                outcome.recoveries[fault].append(_seconds_to_a_result(cluster, running[-1]))
            since = len(cluster.relay.acknowledged)
            wait_for(lambda since=since: goes_on(since), f"a result after {fault}", 300, pause=0.3)
        for study in list(running):
            check(study)

        wait_for(saboteur.team.is_done, "the agents' last study", 300, pause=0.3)
        saboteur.team.check()
        outcome.problems += saboteur.team.problems
        outcome.repeated_runs = saboteur.team.repeated
        outcome.problems += [f"lost {unit}" for unit in cluster.lost_results()]
        outcome.acknowledged = len(cluster.relay.acknowledged)
        outcome.repeated = sum(len(copies) > 1 for copies in cluster.relay.posted.values())
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="a new folder to keep the processes' logs in")
    options = parser.parse_args()
    if options.logs:
        options.logs.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.logs or Path(scratch)).absolute()
        outcome = soak(options.faults, options.seed, folder, lambda line: print(line, flush=True))
    print(
        f"{outcome.faults.total()} faults of {len(outcome.faults)} kinds, "
        f"{outcome.studies} studies, {outcome.acknowledged} acknowledged results "
        f"({outcome.repeated} fitted more than once), "
        f"{outcome.repeated_runs} runs that agents took up again, {len(outcome.problems)} problems"
    )
    for fault, seconds in outcome.recoveries.items():
        print(f"{fault}: work went on after {min(seconds):.1f} to {max(seconds):.1f} s")
        if max(seconds) > RECOVERY_GOAL_SECONDS:
            outcome.problems.append(f"{fault}: the goal is {RECOVERY_GOAL_SECONDS} s")
    if outcome.problems:
        sys.exit("\n".join(outcome.problems))


if __name__ == "__main__":
    main()

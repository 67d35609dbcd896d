"""One search's trials in memory, and the history that its sampler and pruner see."""

from bisect import insort
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from tenfold.trials import TrialState
from tenfold.wire import Params
from tenfold_service.samplers import History, Observation, Sampler
from tenfold_service.samplers.base import Outcome
from tenfold_service.storage.records import StepValue, Trial


class Search:
    """Trials by number, with indexes that keep each request's cost apart from their count."""

    def __init__(
        self,
        index: int,
        maximizes: bool,
        make_sampler: Callable[[int], Sampler],
        to_sampler: Callable[[Params], Params],
        price: Callable[[Trial], float | None],
    ) -> None:
        self.index = index
        self.sign = -1.0 if maximizes else 1.0
        """A value times this is a loss."""
        self.trials: list[Trial] = []
        self.counts: Counter[str] = Counter()
        self.queued: set[int] = set()
        self.running: set[int] = set()
        self.best: Trial | None = None
        self.changes = 0
        """Rises whenever a trial changes."""
        self._make_sampler = make_sampler
        self._to_sampler = to_sampler
        self._price = price
        self._states: list[TrialState] = []
        self._curves: dict[tuple[int, int], dict[int, float]] = {}
        self._losses: dict[tuple[int, int], list[tuple[int, float]]] = {}
        """The same curves as samplers see them."""
        self._history = History()
        self._unseen: set[int] = set()

    @cached_property
    def sampler(self) -> Sampler:
        """Made on first use: a leave-one-out outer loop has hundreds of searches."""
        return self._make_sampler(self.index)

    def put(self, trial: Trial) -> None:
        """Take in the next trial, or the new state of a known one."""
        number = trial.number
        if number == len(self.trials):
            self.trials.append(trial)
            self._states.append(trial.state)
        else:
            self.counts[self._states[number]] -= 1
            self.trials[number], self._states[number] = trial, trial.state
        self.counts[trial.state] += 1
        for state, numbers in (("queued", self.queued), ("running", self.running)):
            (numbers.add if trial.state == state else numbers.discard)(number)
        if self.outranks(trial, self.best):
            self.best = trial
        self._unseen.add(number)
        self.changes += 1

    def outranks(self, trial: Trial, other: Trial | None) -> bool:
        """Whether a trial has a value, and the other is no better. The earlier one wins a tie."""
        return trial.value is not None and (not other or self._rank(trial) <= self._rank(other))

    def put_step(self, point: StepValue) -> None:
        """Take in a point of a curve."""
        key = point.number, point.attempt
        if point.step not in (curve := self._curves.setdefault(key, {})):
            curve[point.step] = point.value
            insort(self._losses.setdefault(key, []), (point.step, self.sign * point.value))
        if point.number < len(self.trials):
            self._unseen.add(point.number)

    def curve(self, number: int, attempt: int) -> dict[int, float]:
        """Values by step."""
        return self._curves.get((number, attempt), {})

    def most_promising_pruned(self) -> Trial | None:
        """Of the trials that the pruner stopped, the best among those that got furthest."""
        stopped = [
            (-trial.step, self.sign * trial.partial_value, trial.number)
            for trial in self.trials
            if trial.state == "pruned" and not trial.protected
            if trial.step is not None and trial.partial_value is not None
        ]
        return self.trials[min(stopped)[2]] if stopped else None

    def commonest_failure(self) -> str:
        """The reason that most failed trials share."""
        reasons = Counter(trial.reason for trial in self.trials if trial.state == "failed")
        return str(reasons.most_common(1)[0][0])

    def history(self, horizon: int | None = None) -> History:
        """The history, in which trials from number `horizon` on still look pending."""
        for number in sorted(self._unseen):
            trial = self.trials[number]
            if horizon is None or number < horizon:
                self._history.record(self.observe(trial))
                self._unseen.remove(number)
            elif number == len(self._history.trials):
                self._history.record(Observation(number, self._to_sampler(trial.params), "pending"))
        return self._history

    def observe(self, trial: Trial) -> Observation:
        """A trial as samplers see it."""
        outcome: Outcome = "lost"
        if trial.state == "queued" or trial.state == "running":
            outcome = "pending"
        elif not trial.abandoned:
            outcome = trial.state
        return Observation(
            trial.number,
            self._to_sampler(trial.params),
            outcome,
            None if trial.value is None else self.sign * trial.value,
            tuple(self._losses.get((trial.number, trial.attempt), ())),
            self._price(trial) if outcome in ("complete", "pruned") else None,
        )

    def _rank(self, trial: Trial) -> tuple[float, int]:
        assert trial.value is not None
        return self.sign * trial.value, trial.number

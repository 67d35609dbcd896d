"""The interface of a sampler: what it is given, and what it gives back."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from tenfold.wire import Params

ObservedState = Literal["pending", "complete", "pruned", "failed", "lost"]
Curve = tuple[tuple[int, float], ...]
"""(step, loss), by rising step."""


class Criteria(NamedTuple):
    """What trials are judged by: so many objectives, and a bound for each end of a constraint."""

    objectives: int = 1
    bounds: tuple[float, ...] = ()
    """Upper bounds. A `min` is negated, and so is its metric."""


PLAIN = Criteria()
"""One objective, and no constraint."""


@dataclass(frozen=True, slots=True)
class Observation:
    """A trial as samplers and pruners see it. Losses are finite, and lower is better."""

    number: int
    params: Params
    state: ObservedState
    """`lost` is a trial given up because its workers vanished: it teaches nothing."""
    loss: float | None = None
    """Set only if complete. It and `curve` are of the first objective."""
    curve: Curve = ()
    seconds: float | None = None
    """What it takes to run in full, above 0. Set only where time is the budget."""
    further: tuple[tuple[float | None, Curve], ...] = ()
    """The loss and the curve of each further objective."""
    bounded: tuple[float | None, ...] = ()
    """For each of `Criteria.bounds`, its metric so far; None if that has not been reported."""
    excess: float = 0.0
    """By what share of their size those pass their bounds, in all. It is 0 if none does, and
    infinite for a complete trial that lacks one."""

    @property
    def latest_loss(self) -> float:
        """The loss at the last step of its curve."""
        return self.curve[-1][1]


class History:
    """A search's trials, numbered from 0 without gaps.

    A search keeps one History for as long as its sampler. `changes` only grows, so
    whoever caches arrays can remember its length and later read just the trials named after it.
    """

    def __init__(self) -> None:
        self.trials: list[Observation] = []
        self.changes: list[int] = []

    def record(self, trial: Observation) -> None:
        """Add the next trial, or replace an earlier one. A trial's params never change."""
        if trial.number == len(self.trials):
            self.trials.append(trial)
        else:
            self.trials[trial.number] = trial
        self.changes.append(trial.number)


@dataclass(frozen=True, slots=True)
class Proposal:
    """New configurations, none of which is in the history."""

    params: list[Params]
    exhausted: bool = False
    """No configuration is left after these. Fewer than asked for, without this, means wait."""


class Sampler(Protocol):
    """Chooses configurations. A proposal depends on the seed and the history alone.

    It caches what it derives from the history, so only one thread may use it at a time.
    """

    @property
    def adaptive(self) -> bool:
        """Whether proposals depend on results."""

    @property
    def quick(self) -> bool:
        """Whether a proposal takes a few milliseconds at most, and so may hold a lock."""

    def describe(self, history: History) -> str:
        """The name of the method in use, which for `auto` is the one that it chose."""

    def propose(self, history: History, count: int) -> Proposal:
        """Up to `count` configurations for the next trial numbers. The caller may drop them."""

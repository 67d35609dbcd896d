"""The loop that all model-based samplers share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from tenfold.space import Space
from tenfold_service.engine.samplers.base import History, Proposal
from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.failures import FailureModel
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses
from tenfold_service.engine.samplers.initial_design import InitialDesign
from tenfold_service.engine.samplers.random import RandomDraws
from tenfold_service.engine.samplers.tracking import IncrementalView, ProposalBuilder, whole_space

_MIN_RESULTS = 3
_MAX_PENDING = 64


class Surrogate(Protocol):
    """A model fitted to a history's results."""

    def candidates(self, pending: Array, rng: np.random.Generator) -> Array:
        """Valid rows, most promising first, given the rows being evaluated."""


@dataclass(frozen=True)
class SurrogateKind:
    """A kind of model, by the name that users know."""

    name: str
    fit: Callable[[HistoryArrays, TrialLosses], Surrogate]


class ModelBasedSampler:
    """A sampler that starts with space-filling trials, and then asks a model of the loss.

    `choose` gives the method for a history of so many trials, so many of them pending.
    """

    adaptive = True

    def __init__(
        self,
        space: Space,
        seed: tuple[int, int],
        choose: Callable[[int, int], SurrogateKind],
        quick: bool,
        as_arrays: Callable[[Encoding], HistoryArrays] = HistoryArrays,
    ) -> None:
        self.quick = quick
        self._seed = seed
        self._choose = choose
        self._encoding = Encoding(space)
        self._design = InitialDesign(self._encoding)
        self._draws = RandomDraws(space, seed)
        self._arrays = IncrementalView(lambda: as_arrays(self._encoding))
        self._tried = IncrementalView(lambda: whole_space(space))

    def describe(self, history: History) -> str:
        """The name of the method for the next trial."""
        return self._choose(len(history.trials), len(self._arrays.of(history).pending())).name

    def propose(self, history: History, count: int) -> Proposal:
        """New configurations, each chosen with the ones before it counted as pending."""
        arrays, batch = self._arrays.of(history), ProposalBuilder(self._tried.of(history))
        results, running, counted = arrays.results(), arrays.pending(), len(arrays.counted())
        informed = len(results.numbers) >= _MIN_RESULTS and np.ptp(results.losses) > 0
        fitted = cache(lambda method: method.fit(arrays, results))
        failure_model = FailureModel(arrays, results) if len(results.failed) else None
        added = np.empty((count, self._encoding.width))

        def candidates(position: int, number: int) -> Iterator[Array]:
            rng = np.random.default_rng([*self._seed, number])
            yield from self._design.for_neglected_choices(arrays, results, added[:position], rng)
            if informed and counted + position >= self._design.first_trials:
                pending = np.vstack(
                    [arrays.rows[running[-_MAX_PENDING:]], added[:position][-_MAX_PENDING:]]
                )
                model = fitted(self._choose(number, len(running) + position))
                rows = model.candidates(pending[-_MAX_PENDING:], rng)
                yield from failure_model.safe_first(rows) if failure_model else rows
            yield from self._design.spread(arrays, added[:position], rng)

        for position in range(count):
            if batch.next_untried() is None:
                break
            number = len(history.trials) + position
            for row in candidates(position, number):
                if batch.add(self._encoding.decode(row)):
                    added[position] = row
                    break
            else:
                self._draws.fill(batch, number, 1)
                added[position] = self._encoding.encode(batch.params[-1])
        return Proposal(batch.params, exhausted=batch.next_untried() is None)

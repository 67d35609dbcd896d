"""The loop that all model-based samplers share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from tenfold.space import Space
from tenfold_service.samplers.base import History, Proposal
from tenfold_service.samplers.caution import Caution
from tenfold_service.samplers.design import Design
from tenfold_service.samplers.dimensions import Array
from tenfold_service.samplers.encoding import Encoding
from tenfold_service.samplers.ledger import Ledger, Results
from tenfold_service.samplers.random import Draws
from tenfold_service.samplers.tracking import Batch, Tracker, whole_space

_FEWEST_RESULTS = 3
_MOST_PENDING = 64


class Model(Protocol):
    """A model fitted to a history's results."""

    def candidates(self, pending: Array, rng: np.random.Generator) -> Array:
        """Settled rows, most promising first, given the rows being evaluated."""


@dataclass(frozen=True)
class Method:
    """A kind of model, by the name that users know."""

    name: str
    fit: Callable[[Ledger, Results], Model]


class GuidedSampler:
    """Starts with a design, then asks a model, and never repeats a configuration.

    `choose` gives the method for a history of so many trials, so many of them pending.
    """

    adaptive = True

    def __init__(
        self, space: Space, seed: tuple[int, int], choose: Callable[[int, int], Method], quick: bool
    ) -> None:
        self.quick = quick
        self._seed = seed
        self._choose = choose
        self._encoding = Encoding(space)
        self._design = Design(self._encoding)
        self._draws = Draws(space, seed)
        self._ledger = Tracker(lambda: Ledger(self._encoding))
        self._taken = Tracker(lambda: whole_space(space))

    def describe(self, history: History) -> str:
        """The name of the method for the next trial."""
        return self._choose(len(history.trials), len(self._ledger.of(history).pending())).name

    def propose(self, history: History, count: int) -> Proposal:
        """New configurations, each chosen with the ones before it counted as pending."""
        ledger, batch = self._ledger.of(history), Batch(self._taken.of(history))
        results, running, counted = ledger.results(), ledger.pending(), len(ledger.counted())
        informed = len(results.numbers) >= _FEWEST_RESULTS and np.ptp(results.losses) > 0
        fitted = cache(lambda method: method.fit(ledger, results))
        caution = Caution(ledger, results) if len(results.failed) else None
        added = np.empty((count, self._encoding.width))

        def candidates(position: int, number: int) -> Iterator[Array]:
            rng = np.random.default_rng([*self._seed, number])
            yield from self._design.owed(ledger, results, added[:position], rng)
            if informed and counted + position >= self._design.first_trials:
                pending = np.vstack(
                    [ledger.rows[running[-_MOST_PENDING:]], added[:position][-_MOST_PENDING:]]
                )
                model = fitted(self._choose(number, len(running) + position))
                rows = model.candidates(pending[-_MOST_PENDING:], rng)
                yield from caution.safe_first(rows) if caution else rows
            yield from self._design.spread(ledger, added[:position], rng)

        for position in range(count):
            if batch.spare() is None:
                break
            number = len(history.trials) + position
            for row in candidates(position, number):
                if batch.add(self._encoding.decode(row)):
                    added[position] = row
                    break
            else:
                self._draws.fill(batch, number, 1)
                added[position] = self._encoding.encode(batch.params[-1])
        return Proposal(batch.params, exhausted=batch.spare() is None)

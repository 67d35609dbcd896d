"""A sampler for a space that may still grow, and so is never used up."""

from tenfold.space import Space
from tenfold_service.engine.samplers.base import History, Proposal, Sampler
from tenfold_service.engine.samplers.random import RandomDraws


class OpenEndedSampler:
    """Wraps a sampler, and repeats random configurations once that has no new one.

    A repeat may yet meet a call that no trial has made. In an empty space, every trial is one.
    """

    def __init__(self, sampler: Sampler, space: Space, seed: tuple[int, int]) -> None:
        self._sampler = sampler
        self._draws = RandomDraws(space, seed)
        self.adaptive, self.quick = self._sampler.adaptive, self._sampler.quick

    def describe(self, history: History) -> str:
        """The name of the wrapped sampler's method."""
        return self._sampler.describe(history)

    def propose(self, history: History, count: int) -> Proposal:
        """Exactly `count` configurations, new ones first."""
        new, first = self._sampler.propose(history, count).params, len(history.trials)
        return Proposal(new + [self._draws.draw(first + k, 0) for k in range(len(new), count)])

"""Pruning with several objectives, by non-dominated sorting (after Schmucker et al., 2021)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tenfold_service.engine.objective import Losses, pareto_ranks
from tenfold_service.engine.pruners.base import Pruner
from tenfold_service.engine.samplers.base import Observation


@dataclass(frozen=True)
class ByParetoRank:
    """Gives a pruner each trial's Pareto rank at the rung, in place of its loss.

    A trial that no peer dominates there always goes on.
    """

    pruner: Pruner
    peers: Callable[[int, int], Sequence[Losses]]
    """From a trial's number and a rung to the other trials' losses there."""
    reports: int = 1
    """The trial is judged by each objective's best over so many of its latest reports."""

    def decide(self, trial: Observation, rung: int, peers: Sequence[float]) -> str | None:
        """See `Pruner`."""
        curves = trial.curve, *(curve for _, curve in trial.further)
        own = tuple(min(loss for _, loss in curve[-self.reports :]) for curve in curves)
        rank, *others = pareto_ranks([own, *self.peers(trial.number, rung)])
        if not rank:
            return None
        reason = self.pruner.decide(replace(trial, curve=((rung, rank),)), rung, sorted(others))
        return reason and f"by Pareto rank, {reason}"

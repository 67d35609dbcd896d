"""BOHB's model (Falkner et al., 2018): Parzen estimators over the budgets of a pruner."""

import numpy as np

from tenfold_service.samplers.dimensions import Array, Indices
from tenfold_service.samplers.ledger import Ledger, Results
from tenfold_service.samplers.tpe import CANDIDATES, Contrast, contrast

_MOST_BUDGETS = 3
_MOST_TRIALS = 128
_FEWEST_TRIALS = 5


class Budgets:
    """One contrast for the final losses, and one for each budget at which trials were stopped.

    The paper models only the largest budget that has enough trials. Here each budget has a say,
    in proportion to how well it ranks the complete trials (after MFES-HB, Li et al., 2021).
    """

    def __init__(self, ledger: Ledger, results: Results) -> None:
        self._contrasts: list[tuple[float, Contrast]] = [(1.0, contrast(ledger, results))]
        steps, counts = np.unique(ledger.stops(), return_counts=True)
        steps = steps[np.argsort(-counts, kind="stable")[:_MOST_BUDGETS]]
        if not len(steps):
            return
        picked = results.sample(_MOST_TRIALS)
        numbers, finals = results.numbers[picked], results.losses[picked]
        complete = picked < results.complete
        for losses in ledger.losses_at(numbers, steps).T:
            reached = ~np.isnan(losses)
            weight = _agreement(losses[reached & complete], finals[reached & complete])
            if weight > 0 and reached.sum() >= _FEWEST_TRIALS:
                at_budget = _measured(numbers[reached], losses[reached], results.failed)
                self._contrasts.append((weight, contrast(ledger, at_budget)))

    def candidates(self, pending: Array, rng: np.random.Generator) -> Array:
        """Rows, most promising first."""
        rows = self._contrasts[0][1].good.draw(CANDIDATES, rng)
        scores = np.sum([w * each.log_ratio(rows, pending) for w, each in self._contrasts], axis=0)
        return rows[np.argsort(-scores, kind="stable")]


def _measured(numbers: Indices, losses: Array, failed: Indices) -> Results:
    return Results(numbers, losses, np.zeros(len(numbers)), len(numbers), failed)


def _agreement(early: Array, final: Array) -> float:
    """Kendall's tau, shrunk towards 0 when there are few pairs."""
    signs = np.sign(early[:, None] - early) * np.sign(final[:, None] - final)
    return float(signs.sum() / (len(early) ** 2 + 1))

"""Differential evolution (Storn and Price, 1997), whose population is the best trials so far.

Differences between good trials shrink as those close in, and lie along any valley that they are
in. So the steps adapt as those of CMA-ES do, but without state: results may come in any order.
"""

import numpy as np

from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses

_MEMBERS_PER_PARAMETER = 5
_POPULATION_LIMITS = (20, 200)
_STEP_LIMITS = (0.4, 1.0)


def evolved(
    arrays: HistoryArrays, results: TrialLosses, count: int, rng: np.random.Generator
) -> Array:
    """Valid rows: one of the population's best fifth, moved along two differences.

    One difference is between any two members, and the other leads from a member to the parent.
    Categorical parameters keep the parent's values.
    """
    encoding, losses = arrays.encoding, results.losses
    size = int(np.clip(_MEMBERS_PER_PARAMETER * len(encoding.ranges), *_POPULATION_LIMITS))
    leading = np.flatnonzero(losses <= np.partition(losses, size - 1)[size - 1])
    best = leading[np.argsort(losses[leading], kind="stable")[:size]]
    population = arrays.rows[results.numbers[best]]
    parents = population[rng.integers(size // 5, size=count)]
    first, second, third = population[rng.integers(size, size=(3, count))]
    steps = np.nan_to_num(first - second) + np.nan_to_num(parents - third)
    steps *= rng.uniform(*_STEP_LIMITS, (count, 1)) * ~encoding.categorical
    return encoding.repair(encoding.fill(parents + steps, rng))

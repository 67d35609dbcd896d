"""The trials that halving over folds must spare when the sampler learns.

Such a sampler crowds its trials around the best one, closer than a few folds can tell apart. A
quota would stop most of those for a quirk of the first fold, often the very best among them, and
the sampler would learn to tune for that fold.
"""

import math
from collections.abc import Sequence

import numpy as np

_STANDARD_ERRORS = 0.5


def contends(value: float, folds: int, leader: Sequence[float]) -> bool:
    """Whether a mean score on the first `folds` is close to the leader's on the same ones.

    `leader` has the best complete trial's score on every fold.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.std(leader, ddof=1) / math.sqrt(len(leader))
        return bool(value >= np.mean(leader[:folds]) - _STANDARD_ERRORS * error)

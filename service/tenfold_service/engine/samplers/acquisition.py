"""Expected improvement, and the search for the rows that have most of it."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from tenfold_service.engine.samplers.dimensions import Array, Indices
from tenfold_service.engine.samplers.encoding import Encoding

Score = Callable[[Array], Array]

_TAIL = 2
_FIRST_ROWS = 256
_GENERATIONS = 3
_PARENTS = 8
_POLISH_EVALUATIONS = 12
_OFFSPRING = 96
_GRADIENT_STEP = 1e-5


def warped(losses: Array, errors: Array) -> tuple[Array, Array]:
    """Losses as standardised values that a smooth model can fit, and their errors as variances.

    Losses go on a log scale whose unit is the gap from the best to the median. The worse half may
    not stray far beyond its normal scores, so that one diverged run cannot flatten all the rest.
    """
    ordered, counts = np.unique(losses, return_counts=True)
    gaps = ordered - ordered[0]
    unit = np.median(losses - ordered[0]) or (gaps[1] if len(gaps) > 1 else 1.0)
    curve = np.log(unit + gaps) - math.log(unit)
    normal = scipy.special.ndtri(
        (np.cumsum(counts) - counts / 2) / len(losses)
    ) / -scipy.special.ndtri(0.5 / len(losses))
    curve = np.minimum(curve, math.log(2) * (1 + _TAIL * np.maximum(normal, 0)))
    values, above, below = (np.interp(losses + way * errors, ordered, curve) for way in (0, 1, -1))
    scale = values.std() or 1.0
    return (values - values.mean()) / scale, ((above - below) / (2 * scale)) ** 2


def log_improvement(mean: Array, variance: Array, best: float) -> Array:
    """The log of the expected improvement, exact far into its tail (Ament et al., 2023)."""
    deviation = np.sqrt(variance)
    lead = np.clip((best - mean) / deviation, -1e4, 1e4)
    size = np.abs(lead)
    tail = -0.5 * size**2 - 0.5 * math.log(2 * math.pi)
    tail += np.log1p(-size * math.sqrt(math.pi / 2) * scipy.special.erfcx(size / math.sqrt(2)))
    above = np.log(np.maximum(lead, 1e-300) + np.exp(np.maximum(tail, -50)))
    return np.asarray(np.log(deviation) + np.where(lead > 0, above, tail))


def mutated(encoding: Encoding, parents: Array, count: int, rng: np.random.Generator) -> Array:
    """Neighbours of the parents: a few parameters moved, by steps of many sizes."""
    rows = parents[np.arange(count) % len(parents)]
    priority = np.where(np.isnan(rows) | ~encoding.varying, 2.0, rng.random(rows.shape))
    rate = rng.random((count, 1)) ** 2 * min(1.0, 20 / encoding.width)
    moves = priority <= np.maximum(rate, priority.min(axis=1, keepdims=True))
    steps = 0.5 * 0.03 ** rng.random((count, 1)) * rng.standard_normal(rows.shape)
    # A step too small to leave an integer's cell would be wasted.
    steps = np.copysign(np.maximum(np.abs(steps), encoding.cells), steps)
    fresh = encoding.from_unit(rng.random(rows.shape))
    rows = np.where(moves, np.where(encoding.categorical, fresh, rows + steps), rows)
    return encoding.repair(np.where(np.isnan(rows), fresh, rows))


def maximize_score(
    encoding: Encoding, score: Score, leaders: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Rows and their scores, best first: random ones, the leaders' neighbours, and offspring."""
    rows = np.vstack(
        [encoding.random(_FIRST_ROWS, rng), mutated(encoding, leaders, _FIRST_ROWS, rng)]
    )
    scores = score(rows)
    for _ in range(_GENERATIONS):
        offspring = mutated(encoding, rows[np.argsort(-scores)[:_PARENTS]], _OFFSPRING, rng)
        rows, scores = np.vstack([rows, offspring]), np.append(scores, score(offspring))
    order = np.argsort(-scores, kind="stable")
    return rows[order], scores[order]


def polished(encoding: Encoding, score: Score, starts: Array, columns: Indices) -> Array:
    """Rows improved by gradient ascent on the score along these columns, and then made valid."""
    free = ~np.isnan(starts[:, columns])
    owners, moved = np.nonzero(free)[0], columns[np.nonzero(free)[1]]
    if not len(owners):
        return starts
    rows = starts.copy()
    probes = len(starts) + np.arange(len(owners))

    def objective(values: Array) -> tuple[float, Array]:
        rows[owners, moved] = values / 10
        both = np.vstack([rows, rows[owners]])
        both[probes, moved] += _GRADIENT_STEP
        scores = score(both)
        return -float(scores[: len(rows)].sum()), (
            scores[owners] - scores[probes]
        ) / _GRADIENT_STEP / 10

    found = scipy.optimize.minimize(
        objective,
        10 * rows[owners, moved],
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, 10)] * len(owners),
        options={"maxfun": _POLISH_EVALUATIONS, "ftol": 1e-4},
    )
    rows[owners, moved] = found.x / 10
    return encoding.repair(np.nan_to_num(rows))

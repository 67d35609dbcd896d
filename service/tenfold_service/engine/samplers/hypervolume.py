"""Expected hypervolume improvement (Emmerich et al., 2006), for independent objectives."""

from collections.abc import Sequence

import numpy as np

from tenfold_service.engine.samplers.acquisition import log_improvement
from tenfold_service.engine.samplers.dimensions import Array


class Scale:
    """The rising, piecewise linear map between a model's values and the losses behind them."""

    def __init__(self, values: Array, losses: Array) -> None:
        values, first = np.unique(values, return_index=True)
        losses = losses[first]
        if len(values) < 2:
            values, losses = values + np.arange(2), losses + (1 + np.abs(losses)) * np.arange(2)
        # A far knot at each end carries the map on at the slope of the data's outer tenth.
        few = max(1, len(values) // 10)
        self._values, self._losses = (
            np.hstack([x[0] - 1e6 * (x[few] - x[0]), x, x[-1] + 1e6 * (x[-1] - x[-1 - few])])
            for x in (values, losses)
        )

    def loss(self, values: Array) -> Array:
        """Values as losses."""
        return np.asarray(np.interp(values, self._values, self._losses))

    def value(self, losses: Array) -> Array:
        """Losses as values."""
        return np.asarray(np.interp(losses, self._losses, self._values))


def open_boxes(front: Array, reference: Array) -> tuple[Array, Array]:
    """The lower and upper corners of boxes that tile what no point dominates, up to `reference`.

    Each point cuts the part that it dominates out of every box, one objective after another.
    """
    low, high = np.full((1, len(reference)), -np.inf), reference[None].copy()
    for point in front[np.argsort(front[:, 0], kind="stable")]:
        hit = (point < high).all(axis=1)
        lows, highs, rest_low, rest_high = [low[~hit]], [high[~hit]], low[hit], high[hit]
        for axis in range(len(point) - 1, -1, -1):
            below = rest_low[:, axis] < point[axis]
            lows.append(rest_low[below])
            highs.append(rest_high[below])
            highs[-1][:, axis] = rest_low[below, axis] = point[axis]
        low, high = np.vstack(lows), np.vstack(highs)
    return low, high


class HypervolumeGain:
    """What a new point is expected to add to the volume that a front dominates.

    Points are in the models' values, where predictions are normal. The volume is that of the
    losses, whose scale is taken as linear between the front's coordinates.
    """

    def __init__(self, front: Array, reference: Array, scales: Sequence[Scale]) -> None:
        low, high = open_boxes(front, reference)
        self._axes = []
        for axis, scale in enumerate(scales):
            knots = np.unique(high[:, axis])
            ends = np.append(knots[0] - 0.1, knots)
            slopes = np.diff(scale.loss(ends)) / np.diff(ends)
            sides = (np.searchsorted(knots, each[:, axis], side="right") for each in (low, high))
            self._axes.append((knots[:, None], slopes[:, None] / (slopes.max() or 1.0), *sides))

    def log_expected(self, predictions: Sequence[tuple[Array, Array]]) -> Array:
        """Its log, up to a constant, from each objective's means and variances."""
        volumes = np.ones(1)
        for (knots, slopes, low, high), (mean, variance) in zip(
            self._axes, predictions, strict=True
        ):
            below = np.exp(log_improvement(mean - knots, variance, 0.0))
            lengths = np.zeros((len(knots) + 1, len(mean)))
            np.cumsum(slopes * np.diff(below, axis=0, prepend=0), axis=0, out=lengths[1:])
            volumes = volumes * (lengths[high] - lengths[low])
        return np.asarray(np.log(np.maximum(volumes.sum(axis=0), 1e-300)))

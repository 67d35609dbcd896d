"""Grid search, in the order of scikit-learn's ParameterGrid."""

from typing import Any

from tenfold import limits
from tenfold.errors import InvalidInput
from tenfold.space import CategoricalParameter, FloatParameter, IntParameter, Parameter, Space
from tenfold_service.samplers import lattice
from tenfold_service.samplers.base import History, Proposal
from tenfold_service.samplers.lattice import Axis
from tenfold_service.samplers.tracking import Batch, Taken, Tracker

DEFAULT_POINTS = 5
"""How many values a grid takes from a continuum, unless told."""


def grid_axes(space: Space, points: int | None) -> dict[str, Axis]:
    """Each parameter's values in a grid that takes `points` from ranges that set none."""
    return {name: _axis(parameter, points) for name, parameter in space.items()}


def checked_size(space: Space, axes: dict[str, Axis]) -> int:
    """The number of points in a grid, or InvalidInput if there are too many."""
    size = lattice.count(space, axes, limits.GRID_POINTS)
    if size > limits.GRID_POINTS:
        widest = max(axes, key=lambda name: axes[name].size)
        raise InvalidInput(
            f"sampler: the grid has more than {limits.GRID_POINTS:,} points ({widest} alone has "
            f"{axes[widest].size:,}). Lower `points`, drop choices, or use the `auto` sampler."
        )
    return size


def _axis(parameter: Parameter, points: int | None) -> Axis:
    if isinstance(parameter, CategoricalParameter):
        return Axis(parameter.size, parameter.value_at)
    wanted = parameter.points or points or parameter.size or DEFAULT_POINTS
    if parameter.size is not None and wanted >= parameter.size:
        return Axis(parameter.size, parameter.value_at)
    values = _Spaced(parameter, wanted)
    return Axis(wanted, values.at)


class _Spaced:
    """Distinct values from one end of a range to the other, evenly spaced on its scale."""

    def __init__(self, parameter: FloatParameter | IntParameter, points: int) -> None:
        self._parameter = parameter
        self._points = points

    def at(self, index: int) -> Any:
        parameter = self._parameter
        low, high = parameter.low, parameter.high
        share = index / (self._points - 1) if self._points > 1 else 0.5
        if parameter.log:
            number = low ** (1 - share) * high**share
        else:
            number = low * (1 - share) + high * share
        if parameter.size is None:
            if share in (0, 1):
                return high if share else low
            # Users expect 0.001, not 0.0009999999999999998.
            tidy = float(f"{number:.14g}")
            narrow = high - low < 1e-6 * max(abs(low), abs(high))
            return min(max(number if narrow else tidy, low), high)
        # On a log scale the first few would round to the same whole number: push them apart.
        steps = max(round((number - low) / (parameter.step or 1)), index)
        return parameter.value_at(min(steps, parameter.size - self._points + index))


class GridSampler:
    """Proposes the points of the grid that the history lacks, in order."""

    adaptive = False
    quick = True

    def __init__(self, space: Space, points: int | None) -> None:
        axes = grid_axes(space, points)
        checked_size(space, axes)
        self._taken = Tracker(lambda: Taken(lattice.walk(space, axes)))

    def describe(self, history: History) -> str:
        """The method's name."""
        return "grid"

    def propose(self, history: History, count: int) -> Proposal:
        """The first `count` points that are missing."""
        batch = Batch(self._taken.of(history))
        while len(batch.params) < count and (params := batch.spare()) is not None:
            batch.add(params)
        return Proposal(batch.params, exhausted=batch.spare() is None)

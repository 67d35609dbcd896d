"""A coarse grid, then finer and finer grids around its best point (Hsu, Chang and Lin, 2003)."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, product, zip_longest

import numpy as np

from tenfold.space import CategoricalParameter, Space
from tenfold.wire import Params, canonical
from tenfold_service.engine.samplers import lattice
from tenfold_service.engine.samplers.base import History, Observation, Proposal
from tenfold_service.engine.samplers.dimensions import NumericDimension
from tenfold_service.engine.samplers.grid import checked_size, grid_axes, round_off
from tenfold_service.engine.samplers.lattice import LatticeAxis
from tenfold_service.engine.samplers.random import RandomDraws
from tenfold_service.engine.samplers.tracking import IncrementalView, ProposalBuilder, whole_space

_COARSE_POINTS = 36
_FINE_POINTS = 12
_LEVELS = 6

Grid = dict[str, Params]
"""A grid's points by their keys."""


class _Refinement:
    """The grids, each of which follows from the results of those before it."""

    def __init__(self, space: Space, points: int | None, seed: tuple[int, int]) -> None:
        self._space, self._seed = space, seed
        self._ranges = {
            name: NumericDimension(parameter)
            for name, parameter in space.items()
            if not isinstance(parameter, CategoricalParameter)
        }
        self._parents = {parent for parameter in space.values() for parent in parameter.when}
        explicit = points or any(getattr(parameter, "points", None) for parameter in space.values())
        for number in [points or 3] if explicit else [5, 4, 3]:
            self._axes = grid_axes(space, number)
            size = lattice.count(space, self._axes, _COARSE_POINTS)
            if size <= _COARSE_POINTS:
                break
        if explicit:
            checked_size(space, self._axes)
        whole = explicit or size <= _COARSE_POINTS
        self._coarse = self._interleaved(
            lattice.walk(space, self._axes) if whole else self._sampled()
        )

    def grids(self, trials: dict[str, Observation]) -> Iterator[Grid]:
        """The caller takes the next grid only once all of the last one's trials have ended."""
        yield self._coarse
        starts = sorted(self._coarse, key=lambda key: _rank(trials[key]))
        for turn, best in enumerate(starts):
            for level in range(1, _LEVELS + 1):
                rng = np.random.default_rng([*self._seed, turn, level])
                yield (grid := self._around(trials[best].params, level, rng))
                best = min([best, *grid], key=lambda key: _rank(trials[key]))

    def _sampled(self) -> Iterator[Params]:
        """Part of a grid that is too large, in which each parameter's values take turns."""
        rng = np.random.default_rng(self._seed)
        decks: dict[str, list[int]] = defaultdict(list)
        families = max((self._axes[parent].size for parent in self._parents), default=0)
        for _ in range(max(_COARSE_POINTS, 3 * families)):
            params: Params = {}
            for name, axis in self._axes.items():
                if self._space[name].is_active(params):
                    decks[name] = decks[name] or rng.permutation(axis.size).tolist()
                    params[name] = axis.value_at(decks[name].pop())
            yield params

    def _interleaved(self, points: Iterator[Params]) -> Grid:
        """Shuffled, with families taking turns, so that a short budget still sees everything."""
        families: dict[str, list[Params]] = defaultdict(list)
        roots = sorted(name for name in self._parents if not self._space[name].when)
        for params in points:
            families[canonical([params[name] for name in roots])].append(params)
        rng = np.random.default_rng(self._seed)
        hands = [[each[i] for i in rng.permutation(len(each))] for each in families.values()]
        return {canonical(p): p for p in chain(*zip_longest(*hands)) if p is not None}

    def _around(self, centre: Params, level: int, rng: np.random.Generator) -> Grid:
        """The centre's neighbours at a spacing halved `level` times; some of them, if many."""
        options = {
            name: self._neighbours(name, value, self._axes[name], level)
            for name, value in centre.items()
            if name in self._ranges and name not in self._parents
        }
        combinations: Iterator[tuple[object, ...]] = product(*options.values())
        if math.prod(map(len, options.values())) > _FINE_POINTS + 1:
            combinations = (
                tuple(values[rng.integers(len(values))] for values in options.values())
                for _ in range(_FINE_POINTS)
            )
        points = (centre | dict(zip(options, values, strict=True)) for values in combinations)
        return {canonical(params): params for params in points}

    def _neighbours(self, name: str, value: float, axis: LatticeAxis, level: int) -> list[float]:
        scale, parameter = self._ranges[name], self._space[name]
        assert not isinstance(parameter, CategoricalParameter)
        centre = scale.coordinate(value)
        assert centre is not None
        spacing = 0.5**level / max(axis.size - 1, 1)
        if scale.size:
            spacing = max(spacing, 1 / scale.size)
            return sorted({value, scale.value(centre - spacing), scale.value(centre + spacing)})
        # Counted in whole spacings, two routes to a grid point arrive at the same float.
        places = [(round(centre / spacing) + way) * spacing for way in (-1, 1)]
        return sorted({value, *(round_off(scale.value(place), parameter) for place in places)})


def _rank(trial: Observation) -> tuple[float, float, float, int]:
    """Orders trials by how far they break constraints, then by how far they got, then by loss."""
    if trial.loss is not None:
        return trial.excess, -math.inf, trial.loss, trial.number
    if trial.state == "pruned" and trial.curve:
        return trial.excess, -trial.curve[-1][0], trial.curve[-1][1], trial.number
    return math.inf, math.inf, 0.0, trial.number


class _Progress:
    """Which grid a history has reached."""

    def __init__(self, refinement: _Refinement) -> None:
        self._refinement = refinement
        self._trials: dict[str, Observation] = {}
        self._grids = refinement.grids(self._trials)
        self._open: Grid = {}

    def record(self, trial: Observation) -> None:
        key = canonical(trial.params)
        known = self._trials.get(key, trial)
        if known.number != trial.number:
            return
        self._trials[key] = trial
        if known.state != "pending" and known != trial:
            # A late result may change which point was best.
            self._grids, self._open = self._refinement.grids(self._trials), {}
        elif trial.state != "pending":
            self._open.pop(key, None)

    def unfinished(self) -> Grid:
        """The current grid's points that have not ended; none once all grids are done."""
        while not self._open and (grid := next(self._grids, None)) is not None:
            self._open = {
                key: params
                for key, params in grid.items()
                if key not in self._trials or self._trials[key].state == "pending"
            }
        return self._open


class CoarseToFineSampler:
    """A sampler that halves a grid's spacing six times around the best point, then the next best.

    A finer grid waits for the one before it. When all are done, the search goes on at random.
    """

    adaptive = True
    quick = False

    def __init__(self, space: Space, points: int | None, seed: tuple[int, int]) -> None:
        refinement = _Refinement(space, points, seed)
        self._progress = IncrementalView(lambda: _Progress(refinement))
        self._tried = IncrementalView(lambda: whole_space(space))
        self._draws = RandomDraws(space, seed)

    def describe(self, history: History) -> str:
        """The method's name."""
        return "coarse_to_fine"

    def propose(self, history: History, count: int) -> Proposal:
        """Points of the current grid; fewer than `count` if the rest must wait for results."""
        batch = ProposalBuilder(self._tried.of(history))
        if unfinished := self._progress.of(history).unfinished():
            for params in unfinished.values():
                if len(batch.params) == count:
                    break
                batch.add(dict(params))
        else:
            self._draws.fill(batch, len(history.trials), count)
        return Proposal(batch.params, exhausted=batch.next_untried() is None)

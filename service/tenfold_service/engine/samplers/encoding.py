"""Configurations as rows of numbers, for models to work on."""

from typing import Any

import numpy as np

from tenfold.space import Space
from tenfold.wire import Params
from tenfold_service.engine.samplers.dimensions import (
    Array,
    CategoricalDimension,
    Mask,
    NumericDimension,
    dimension,
)

_SAME = 1e-13
"""Coordinates this close are the same value, computed in two ways."""


class Encoding:
    """A mapping of configurations to rows: a column for each parameter, NaN if it is inactive."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.names = list(space)
        self.dimensions = [dimension(parameter) for parameter in space.values()]
        self.width = len(space)
        self.choices = np.array(
            [d.size if isinstance(d, CategoricalDimension) else 0 for d in self.dimensions]
        )
        """How many choices each column has; 0 for a range."""
        self.categorical: Mask = self.choices > 0
        self.varying: Mask = np.array([d.size != 1 for d in self.dimensions], dtype=bool)
        self.ranges = np.flatnonzero(~self.categorical & self.varying)
        """The numeric columns that have more than one value."""
        self.cells = np.array([1 / d.size if d.size else 0.0 for d in self.dimensions])
        """The mean distance between neighbouring values of each range."""
        self._stepped = [
            (column, d)
            for column, d in enumerate(self.dimensions)
            if isinstance(d, NumericDimension) and d.size
        ]
        self.branches: dict[tuple[tuple[int, tuple[float, ...]], ...], list[int]] = {}
        """The columns under each distinct condition: (parent's column, its coordinates) pairs."""
        columns = {name: column for column, name in enumerate(space)}
        for column, parameter in enumerate(space.values()):
            condition = tuple(
                (columns[parent], self._coordinates(columns[parent], values))
                for parent, values in parameter.when.items()
            )
            self.branches.setdefault(condition, []).append(column)
        self.parents = sorted({parent for condition in self.branches for parent, _ in condition})

    def _coordinates(self, column: int, values: list[Any]) -> tuple[float, ...]:
        found = map(self.dimensions[column].coordinate, values)
        return tuple(sorted(coordinate for coordinate in found if coordinate is not None))

    def encode(self, params: Params, rng_key: int = 0) -> Array | None:
        """A trial's row, or None if it lies outside the space.

        A parameter that the trial lacks gets an arbitrary value, fixed by `rng_key`, so that the
        trial still teaches about the others.
        """
        row = [np.nan] * self.width
        active: Params = {}
        for column, (name, parameter) in enumerate(self.space.items()):
            if parameter.when and not parameter.is_active(active):
                continue
            axis = self.dimensions[column]
            if name in params:
                active[name] = params[name]
            else:
                active[name] = axis.draw(np.random.default_rng([rng_key, column]).random())
            coordinate = axis.coordinate(active[name])
            if coordinate is None:
                return None
            row[column] = coordinate
        return np.array(row, dtype=float)

    def decode(self, row: Array) -> Params:
        """The configuration of a valid row."""
        return {
            name: axis.value(coordinate)
            for name, axis, coordinate in zip(
                self.names, self.dimensions, row.tolist(), strict=True
            )
            if coordinate == coordinate
        }

    def from_unit(self, units: Array) -> Array:
        """Rows for points of the unit cube, which `repair` has yet to make valid."""
        positions = np.minimum(np.floor(units * self.choices), self.choices - 1)
        return np.where(self.categorical, positions, units)

    def fill(self, rows: Array, rng: np.random.Generator) -> Array:
        """The rows with random values in place of the inactive ones."""
        if not self.parents:
            return rows.copy()
        return np.where(np.isnan(rows), self.from_unit(rng.random(rows.shape)), rows)

    def repair(self, rows: Array) -> Array:
        """Rows without gaps made into real configurations: in bounds, rounded, inactive blanked."""
        rows = np.clip(rows, 0.0, np.maximum(self.choices - 1, 1))
        for column, axis in self._stepped:
            rows[:, column] = axis.snap(rows[:, column])
        # A branch first appears after its parents' branches, so those are blanked before it.
        for condition, columns in self.branches.items():
            for parent, allowed in condition:
                met = (np.abs(rows[:, parent, None] - allowed) < _SAME).any(axis=1)
                rows[np.flatnonzero(~met)[:, None], columns] = np.nan
        return rows

    def random(self, count: int, rng: np.random.Generator) -> Array:
        """Valid rows drawn at random."""
        return self.repair(self.from_unit(rng.random((count, self.width))))

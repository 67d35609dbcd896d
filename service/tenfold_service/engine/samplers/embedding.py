"""Rows as vectors, for models that need distances or linear terms."""

import math
from dataclasses import dataclass

import numpy as np

from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.encoding import Encoding

_CODE_LENGTH = 16
_CURVE = 0.7 * math.sqrt(5)
_BEND = 0.3 * math.sqrt(7)
"""The quadratic and cubic Legendre polynomials, at 0.7 and 0.3 of the linear one's size."""


@dataclass(frozen=True)
class EmbeddedRows:
    """Two views of some rows."""

    places: Array
    """Coordinates between which distances are taken."""
    effects: Array
    """Functions of one parameter each, whose weighted sum is a trend."""


class Embedding:
    """Turns rows into points. An inactive parameter sits at the origin and has no effect."""

    def __init__(self, encoding: Encoding) -> None:
        self.width = encoding.width
        self._ranges = encoding.ranges
        self.range_count = len(encoding.ranges)
        """So many coordinates come from ranges. They are the first, and run from -0.5 to 0.5."""
        self._codes = {
            int(column): _codes(encoding.choices[column])
            for column in np.flatnonzero(encoding.choices > 1)
        }
        coded = [np.full(codes.shape[1], column) for column, codes in self._codes.items()]
        self.place_owners = np.concatenate([self._ranges, *coded])
        """The column from which each coordinate comes."""
        self.effect_owners = np.concatenate([np.tile(self._ranges, 3), *coded])

    def __call__(self, rows: Array) -> EmbeddedRows:
        """The points for some rows."""
        centred = rows[:, self._ranges] - 0.5
        active = centred == centred
        centred = np.where(active, centred, 0.0)
        # NaN, for inactive, picks the last code, which is zero.
        coded = [
            codes[np.fmin(rows[:, column], len(codes) - 1).astype(np.intp)]
            for column, codes in self._codes.items()
        ]
        squares = centred * centred
        polynomials = [
            math.sqrt(12) * centred,
            _CURVE * (6 * squares - 0.5 * active),
            _BEND * centred * (20 * squares - 3),
        ]
        return EmbeddedRows(np.hstack([centred, *coded]), np.hstack([*polynomials, *coded]))


def _codes(size: int) -> Array:
    """Vectors one apart for each choice (roughly so if there are many), then zero for inactive."""
    codes: Array
    if size <= _CODE_LENGTH:
        codes = np.eye(size) - 1 / size
    else:
        codes = np.random.default_rng(size).standard_normal((size, _CODE_LENGTH))
        codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    return np.vstack([codes / math.sqrt(2), np.zeros(codes.shape[1])])

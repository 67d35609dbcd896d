"""Out-of-fold predictions as they are kept: for which rows, and in what bytes."""

import json
import math
from collections.abc import Iterable, Sequence

import numpy as np

from tenfold.plan import Plan
from tenfold_ml.metrics.catalog import metric_of
from tenfold_ml.metrics.forms import Array
from tenfold_ml.metrics.scorer import Responses

MAX_ROWS = 20_000
MIN_ROWS = 200
STUDY_BYTES = 200 * 10**6

_ROWS = "rows"


def rows_to_keep(rows: int, metrics: Iterable[str], classes: int, passes: int) -> int:
    """How many rows' predictions fit in STUDY_BYTES, if each row is predicted `passes` times."""
    methods = {metric_of(name).methods for name in metrics}
    row_bytes = 4 + sum(8 if each == ("predict",) else 8 * classes for each in methods)
    return min(rows, MAX_ROWS, max(MIN_ROWS, STUDY_BYTES // (row_bytes * passes)))


def kept_rows(plan: Plan) -> Array:
    """A mask of the rows whose predictions are kept: the same for every candidate and worker."""
    if plan.prediction_rows >= plan.rows:
        return np.ones(plan.rows, dtype=bool)
    # Unlike a Generator's methods, a bit generator's stream is the same in every numpy version.
    draws = np.random.PCG64(plan.seed).random_raw(plan.rows)
    return np.asarray(draws < np.partition(draws, plan.prediction_rows)[plan.prediction_rows])


def at(responses: Responses, positions: Array) -> Responses:
    """The responses at some positions."""
    return {method: values[positions] for method, values in responses.items()}


def joined(parts: Sequence[Responses]) -> Responses:
    """Responses one after another, by the methods that all of them have."""
    methods = [method for method in parts[0] if all(method in part for part in parts)]
    return {method: np.concatenate([part[method] for part in parts]) for method in methods}


def pack(rows: Array, responses: Responses) -> bytes:
    """Row numbers and responses: a line of JSON that describes the arrays, then their bytes."""
    arrays = {name: _narrowed(each) for name, each in {_ROWS: rows, **responses}.items()}
    header = json.dumps([(name, each.dtype.str, each.shape) for name, each in arrays.items()])
    return b"".join([header.encode(), b"\n", *(each.tobytes() for each in arrays.values())])


def _narrowed(values: Array) -> Array:
    """Integers, which are row numbers or class indices, in as few bytes as hold them."""
    if values.dtype.kind not in "iu":
        return values
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def unpack(packed: bytes) -> tuple[Array, Responses]:
    """The inverse of `pack`. The responses may be read-only."""
    start, arrays = packed.index(b"\n") + 1, {}
    for name, dtype, shape in json.loads(packed[:start]):
        values = np.frombuffer(packed, dtype, math.prod(shape), start).reshape(shape)
        arrays[name] = values.astype(np.intp) if values.dtype.kind == "u" else values
        start += values.nbytes
    return arrays.pop(_ROWS), arrays

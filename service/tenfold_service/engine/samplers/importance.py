"""How much each parameter matters."""

from collections.abc import Sequence

import numpy as np

from tenfold.space import Space
from tenfold_service.engine.samplers.base import Observation
from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.encoding import Encoding

_MIN_TRIALS = 4
_MAX_TRIALS = 1_000
_MAX_CELLS = 50_000
_PROBES = 256


def importances(space: Space, trials: Sequence[Observation]) -> dict[str, float]:
    """Each parameter's share of the variation in the loss, largest first.

    A share is the total effect, interactions included: the mean squared change in a forest's
    prediction when that parameter alone is shuffled. The result is empty with fewer than four
    complete trials, or if nothing explains their losses.
    """
    if not space:
        return {}
    from sklearn.ensemble import ExtraTreesRegressor

    encoding, rng = Encoding(space), np.random.default_rng(0)
    rows, losses = _sample(encoding, trials)
    if len(losses) < _MIN_TRIALS or losses.min() == losses.max():
        return {}
    # Several copies of a small study show that the values of `_filled` are noise.
    copies = max(1, _PROBES // len(rows))
    rows, losses = np.tile(rows, (copies, 1)), np.tile(_capped(losses), copies)
    inputs = _filled(rows, rng)
    forest = ExtraTreesRegressor(32, min_samples_leaf=2, random_state=0).fit(inputs, losses)
    picked = rng.permutation(len(rows))[:_PROBES]
    probes, active = inputs[picked].astype(np.float32), ~np.isnan(rows[picked])
    effects = np.zeros(encoding.width)

    def predict(points: np.ndarray) -> Array:
        return np.asarray(sum(t.predict(points, check_input=False) for t in forest.estimators_))

    predicted = predict(probes)
    for column in np.flatnonzero(forest.feature_importances_):
        shuffled = probes.copy()
        shuffled[:, column] = rng.permutation(probes[:, column])
        effects[column] = np.mean((predict(shuffled) - predicted) ** 2 * active[:, column])
    if not effects.any():
        return {}
    shares = effects / effects.sum()
    return {encoding.names[c]: float(shares[c]) for c in np.argsort(-shares, kind="stable")}


def _sample(encoding: Encoding, trials: Sequence[Observation]) -> tuple[Array, Array]:
    complete = [trial for trial in trials if trial.loss is not None]
    most = min(_MAX_TRIALS, max(_PROBES, _MAX_CELLS // max(encoding.width, 1)))
    rows, losses = [], []
    for index in np.random.default_rng(0).permutation(len(complete))[:most]:
        trial = complete[index]
        if (row := encoding.encode(trial.params, trial.number)) is not None:
            rows.append(row)
            losses.append(trial.loss)
    return np.array(rows), np.array(losses, dtype=float)


def _filled(rows: Array, rng: np.random.Generator) -> Array:
    """The rows with each inactive value drawn from those that its parameter had in other trials.

    Gaps, or values from the whole range, would show which trials a parameter applies to. The forest
    would then credit it with its parent's effect.
    """
    filled = rows.copy()
    for column in filled.T:
        inactive = np.isnan(column)
        tried = np.zeros(1) if inactive.all() else column[~inactive]
        column[inactive] = rng.choice(tried, inactive.sum())
    return filled


def _capped(losses: Array) -> Array:
    """Losses from 0 to 1, capped so that one diverged run does not decide everything."""
    losses = losses / np.abs(losses).max()
    losses = losses - losses.min()
    cap = 3 * np.quantile(losses, 0.75, method="lower")
    if cap > 0:
        losses = np.minimum(losses, cap)
    return np.asarray(losses / losses.max())

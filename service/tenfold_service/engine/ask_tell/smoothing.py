"""How much of the best value is luck, judged from the search's own runs.

A Gaussian process is fitted to the trials' values. Its posterior at the best trial is not biased by
that trial's having been chosen, as far as the model is right (Dawid, 1994).
"""

import math
from typing import NamedTuple

import numpy as np

from tenfold_ml.answer.paired import t_quantile
from tenfold_service.engine.ask_tell.search import AskTellSearch
from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.embedding import Embedding
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.gaussian_process import Posterior, fit_kernel

_LATEST = 200
"""How many trials the process sees beside the best. The latest, since the best were lucky."""
_LEAST_TRIALS = 20
_VISIBLE = 0.1
"""Without folds, the least share of the variance of the better values that must be noise."""


class Smoothed(NamedTuple):
    """What the best trial should score."""

    value: float
    reach: float
    """Half the width of a 95% interval."""
    noise: float
    """The standard deviation of one run's value."""


def smoothed_best(search: AskTellSearch, best: Trial) -> Smoothed | None:
    """None if there are too few trials or, without folds, no sign of noise."""
    if not search.space:
        return None
    encoding, trials, rows = Encoding(search.space), [], []
    for trial in (best, *(t for t in search.trials[-_LATEST:] if t is not best)):
        if (
            _values(search, trial)
            and (row := encoding.encode(trial.params, trial.number)) is not None
        ):
            trials.append(trial)
            rows.append(row)
    if not trials or trials[0] is not best:
        return None
    losses = np.full((len(trials), len(search.folds)), np.nan)
    for row, trial in zip(losses, trials, strict=True):
        values = _values(search, trial)
        row[: len(values)] = [search.objective.loss(value) for value in values]
    if np.nanmax(np.abs(losses[0])) > 1e100:
        return None
    smooth = _over_folds if search.spec.folds else _of_single_runs
    found = smooth(Embedding(encoding), np.array(rows), np.clip(losses, -1e100, 1e100))
    return found and found._replace(value=search.objective.loss(found.value))


def _values(search: AskTellSearch, trial: Trial) -> list[float]:
    if search.spec.folds:
        return trial.fold_scores or [] if trial.state in ("complete", "pruned") else []
    return [] if trial.value is None else [trial.value]


def _over_folds(embedding: Embedding, rows: Array, losses: Array) -> Smoothed:
    """`losses` has a row for each trial, the best first, and NaN for folds that it did not run."""
    folds, ran = losses.shape[1], ~np.isnan(losses)
    full = losses[ran.all(axis=1)]
    full = full[np.argsort(full.mean(axis=1))[: max(2, (len(full) + 1) // 2)]]
    effects = full.mean(axis=0) - full.mean()
    means = np.nanmean(losses - effects, axis=1)
    mean, noise = float(means[0]), 0.0
    if len(full) > 1:
        rests = full - effects - full.mean(axis=1, keepdims=True)
        noise = math.sqrt((rests**2).sum() / ((len(full) - 1) * (folds - 1)))
    if noise and len(rows) > 2:
        near = means <= max(np.median(means), mean + 4 * noise)
        variances = noise**2 / ran.sum(axis=1)[near]
        fitted, _ = _fit(embedding, rows[near], means[near], variances)
        # The luckiest of n values is about √(2 ln n) errors off. More is the model's misfit.
        most_luck = math.sqrt(2 * math.log(ran.all(axis=1).sum()) / folds) * noise
        mean += min(max(fitted - mean, 0.0), most_luck)
    # The trial's own scatter holds both the noise and the differences between the folds.
    error = max(float(losses[0].std(ddof=1)), noise) / math.sqrt(folds)
    return Smoothed(mean, t_quantile(folds - 1) * error, noise)


def _of_single_runs(embedding: Embedding, rows: Array, losses: Array) -> Smoothed | None:
    values = losses[:, 0]
    near = values <= max(np.quantile(values, 0.75), values[0])  # infeasible trials may beat it
    if len(values) < _LEAST_TRIALS or not (spread := float(values[near].std())):
        return None
    mean, noise = _fit(embedding, rows[near], values[near], np.zeros(near.sum()))
    if noise**2 < _VISIBLE * spread**2 or mean - values[0] < noise / 2:
        return None
    return Smoothed(mean, 2 * noise, noise)


def _fit(embedding: Embedding, rows: Array, losses: Array, variances: Array) -> tuple[float, float]:
    """The posterior mean at the first row, and the deviation of the noise beyond `variances`."""
    centre, scale = float(losses.mean()), float(losses.std()) or 1.0
    values, noises = (losses - centre) / scale, variances / scale**2
    kernel = fit_kernel(embedding, rows, values, noises)
    fitted = Posterior(kernel, rows, values, noises).fitted
    return centre + scale * float(fitted[0]), scale * math.sqrt(kernel.noise)

"""Gaussian-process regression over a mixed, conditional space."""

import math

import numpy as np
import scipy

from tenfold_service.engine.samplers.dimensions import Array
from tenfold_service.engine.samplers.embedding import EmbeddedRows, Embedding

_LENGTH = 0.3
"""The likeliest length scale, over the root of the number of active parameters."""
_VARIANCES = np.log([[1e-2, 1e-9, 1e-6], [1.0, 0.3, 1e-3], [1e2, 1e1, 2.0]])
"""The least, likeliest and greatest variance of the Matérn part, the trend and the noise."""
_VARIANCE_SPREADS = [1.0, 1.5, 2.5]
_SHAPES = [-1.8, 0.0, 1.2]
"""The same for the logs of a stretch's two shapes, which at 0 leave the range as it is."""
_SHAPE_SPREAD = 0.6
_FIT_EVALUATIONS = 20


class Kernel:
    """Matérn 5/2 with a length scale for each parameter, plus a cubic trend in each.

    Distances are taken after each range is stretched by a Kumaraswamy distribution function (Snoek
    et al., 2014), since a loss often changes much faster in one part of a range than in another.
    """

    def __init__(self, embedding: Embedding, logs: Array, dimensions: float) -> None:
        """`logs`: of the length scales, the shapes, then the variances (Matérn, trend, noise)."""
        self.embedding = embedding
        self.scales = np.exp(-logs[: embedding.width])
        self._shapes = np.exp(logs[embedding.width : -3]).reshape(2, embedding.range_count)
        self.signal, trend, self.noise = np.exp(logs[-3:]).tolist()
        self._place_scales = self.scales[embedding.place_owners]
        # A parameter with a short length scale matters, so it gets more of the trend as well.
        trends = trend * self.scales * _LENGTH / math.sqrt(dimensions)
        self._effect_scales = np.sqrt(trends)[embedding.effect_owners]

    def scaled(self, points: EmbeddedRows) -> EmbeddedRows:
        """Points in the units that the other methods take."""
        places, (first, second) = points.places.copy(), self._shapes
        places[:, : len(first)] = 0.5 - (1 - self._units(points) ** first) ** second
        return EmbeddedRows(places * self._place_scales, points.effects * self._effect_scales)

    def _units(self, points: EmbeddedRows) -> Array:
        """Places in the ranges, kept off 0 and 1, where a stretch can be infinitely steep."""
        return 0.5 + 0.98 * points.places[:, : self.embedding.range_count]

    def _by_shape(self, points: EmbeddedRows, by_place: Array) -> Array:
        """A gradient by the shapes' logs, from that by the scaled places of unscaled `points`."""
        units, (first, second) = self._units(points), self._shapes
        powers = units**first
        common = (by_place * self._place_scales)[:, : len(first)] * second * (1 - powers) ** second
        by_first = common * first * np.log(units) * powers / (1 - powers)
        return np.append(by_first.sum(axis=0), -(common * np.log1p(-powers)).sum(axis=0))

    def between(self, left: EmbeddedRows, right: EmbeddedRows) -> Array:
        """Covariances of scaled points."""
        distance = _distances(left.places, right.places)
        matern = (1 + distance * (1 + distance / 3)) * np.exp(-distance)
        return np.asarray(self.signal * matern + left.effects @ right.effects.T)

    def variance(self, points: EmbeddedRows) -> Array:
        """Prior variances of scaled points."""
        return np.asarray(self.signal + np.einsum("ij,ij->i", points.effects, points.effects))

    def neg_log_likelihood(
        self, points: EmbeddedRows, values: Array, noises: Array
    ) -> tuple[float, Array]:
        """The negative log marginal likelihood, with the best constant mean, and its gradient."""
        scaled = self.scaled(points)
        places, effects = scaled.places, scaled.effects
        distance = _distances(places, places)
        decay = self.signal * np.exp(-distance)
        slope = (1 + distance) * decay
        matern = slope + distance * distance * decay / 3
        root = _inverse_root(matern + effects @ effects.T, self.noise + noises)
        precision = root.T @ root
        totals = precision.sum(axis=0)
        residuals = values - totals @ values / totals.sum()
        weights = precision @ residuals
        neg_log_likelihood = 0.5 * residuals @ weights - np.log(root.diagonal()).sum()
        pull = precision - np.outer(weights, weights)
        pulled = pull * slope
        by_place = 5 / 3 * (pulled @ places - pulled.sum(axis=0)[:, None] * places)
        by_scale = np.einsum("ij,ij->j", places, by_place)
        by_effect = np.einsum("ij,ij->j", effects, pull @ effects)
        embedding = self.embedding
        by_length = -1.0 * np.bincount(embedding.place_owners, by_scale, embedding.width)
        by_length -= 0.5 * np.bincount(embedding.effect_owners, by_effect, embedding.width)
        by_variance = [np.vdot(pull, matern), by_effect.sum(), self.noise * pull.trace()]
        gradient = [by_length, self._by_shape(points, by_place), 0.5 * np.array(by_variance)]
        return float(neg_log_likelihood), np.concatenate(gradient)


def _distances(left: Array, right: Array) -> Array:
    """Distances times √5."""
    squares = left @ (-10 * right.T)
    squares += 5 * np.einsum("ij,ij->i", left, left)[:, None]
    squares += 5 * np.einsum("ij,ij->i", right, right)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _inverse_root(covariance: Array, noises: Array) -> Array:
    """The inverse of the Cholesky factor. The floor on the noise keeps the matrix definite."""
    covariance.flat[:: len(covariance) + 1] += noises
    factor, _ = scipy.linalg.lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)
    return np.asarray(scipy.linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])


def fit_kernel(embedding: Embedding, rows: Array, values: Array, noises: Array) -> Kernel:
    """The most probable kernel for standardised values, always found from the same start.

    The prior on length scales grows with the root of the dimension (Hvarfner et al., 2024).
    """
    points = embedding(rows)
    dimensions = max(1.0, float((~np.isnan(rows)).sum(axis=1).mean()))
    length = np.full(embedding.width, math.log(_LENGTH * math.sqrt(dimensions)))
    shapes = np.ones(2 * embedding.range_count)
    lengths = np.array([length - 4, length, length + 5])
    low, centre, high = np.hstack([lengths, np.outer(_SHAPES, shapes), _VARIANCES])
    spread = np.concatenate([np.ones(embedding.width), _SHAPE_SPREAD * shapes, _VARIANCE_SPREADS])

    def objective(steps: Array) -> tuple[float, Array]:
        kernel = Kernel(embedding, centre + spread * steps, dimensions)
        neg_log_likelihood, gradient = kernel.neg_log_likelihood(points, values, noises)
        return neg_log_likelihood + 0.5 * float(steps @ steps), gradient * spread + steps

    start = np.zeros(len(centre))
    start[-1] = 1  # From too little noise, the fit can end up interpolating the noise.
    bounds = scipy.optimize.Bounds((low - centre) / spread, (high - centre) / spread)
    found = scipy.optimize.minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxfun": _FIT_EVALUATIONS, "ftol": 1e-3},
    )
    return Kernel(embedding, centre + spread * found.x, dimensions)


class Posterior:
    """A Gaussian process conditioned on values at some rows."""

    def __init__(
        self, kernel: Kernel, rows: Array, values: Array, noises: Array, mean: float | None = None
    ) -> None:
        self.kernel, self.rows, self._values, self._noises = kernel, rows, values, noises
        self._points = kernel.scaled(kernel.embedding(rows))
        root = _inverse_root(kernel.between(self._points, self._points), kernel.noise + noises)
        if mean is None:
            totals = root.T @ root.sum(axis=1)
            mean = float(totals @ values / totals.sum())
        self._root, self._mean = root, mean
        self._weights = root.T @ (root @ (values - mean))
        self.fitted = values - (kernel.noise + noises) * self._weights
        """The mean at each of its own rows."""

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """The mean and variance of the noise-free function at each row."""
        points = self.kernel.scaled(self.kernel.embedding(rows))
        covariance = self.kernel.between(points, self._points)
        explained = covariance @ self._root.T
        variance = self.kernel.variance(points) - np.einsum("ij,ij->i", explained, explained)
        return self._mean + covariance @ self._weights, np.maximum(variance, 1e-12)

    def as_predicted(self, rows: Array) -> "Posterior":
        """The process if these rows turn out as it predicts."""
        return self.given(rows, self.predict(rows)[0]) if len(rows) else self

    def given(self, rows: Array, values: Array) -> "Posterior":
        """The process with further values."""
        return Posterior(
            self.kernel,
            np.vstack([self.rows, rows]),
            np.append(self._values, values),
            np.append(self._noises, np.zeros(len(rows))),
            self._mean,
        )

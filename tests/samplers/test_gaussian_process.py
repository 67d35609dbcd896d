"""The Gaussian process's arithmetic, against independent calculations."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import approx_fprime

from tenfold_service.engine.samplers.acquisition import log_improvement, warped
from tenfold_service.engine.samplers.embedding import Embedding
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.gaussian_process import Kernel, Posterior, fit_kernel
from tests.support.sampling import choice, real, space_of, whole

ENCODING = Encoding(
    space_of({"k": choice(*"abc"), "x": real(), "n": whole(1, 9, when={"k": ["a", "b"]})})
)
EMBEDDING = Embedding(ENCODING)
LOGS = np.array([0.3, -0.8, -0.2, -0.7, 0.2, 0.4, -0.3, 0.1, -1.0, -3.0])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return ENCODING.random(15, rng), rng.normal(size=15), 0.1 * rng.random(15)


def test_the_likelihoods_gradient(data):
    rows, values, noises = data

    def neg_log_likelihood(logs):
        return Kernel(EMBEDDING, logs, 3).neg_log_likelihood(EMBEDDING(rows), values, noises)

    numeric = approx_fprime(LOGS, lambda logs: neg_log_likelihood(logs)[0], 1e-6)
    assert neg_log_likelihood(LOGS)[1] == pytest.approx(numeric, abs=1e-4)


def test_the_posterior(data):
    rows, values, noises = data
    kernel = Kernel(EMBEDDING, LOGS, 3)
    points = kernel.scaled(EMBEDDING(rows))
    full = kernel.between(points, points)
    gain = full[10:, :10] @ np.linalg.inv(full[:10, :10] + np.diag(kernel.noise + noises[:10]))
    mean, variance = Posterior(kernel, rows[:10], values[:10], noises[:10], 0.0).predict(rows[10:])
    assert mean == pytest.approx(gain @ values[:10])
    assert variance == pytest.approx(np.diag(full[10:, 10:] - gain @ full[:10, 10:]))


@pytest.mark.parametrize("mean", [-30.0, -1.0, 0.0, 2.0, 20.0])
def test_expected_improvement(mean):
    density = stats.norm(mean, 2).pdf
    expected, _ = integrate.quad(lambda y: -y * density(y), -60, 0, epsabs=0)
    assert log_improvement(np.array([mean]), np.array([4.0]), 0.0) == pytest.approx(
        np.log(expected)
    )


def test_improvement_keeps_its_slope_where_it_underflows():
    assert (np.diff(log_improvement(np.array([50.0, 500.0, 5000.0]), np.ones(3), 0.0)) < 0).all()


def test_an_outlier_does_not_flatten_the_other_values():
    values, _ = warped(np.array([*range(20), 1e100]), np.zeros(21))
    assert (np.diff(values) > 0).all()
    assert values[19] - values[0] > 2


def test_a_stretched_range_fits_a_loss_that_changes_fast_at_one_end(monkeypatch):
    embedding = Embedding(Encoding(space_of({"x": real(), "y": real()})))
    rows = np.random.default_rng(0).random((240, 2)) ** [2, 1]
    values = np.sin(2 * np.log(rows[:, 0] + 0.01)) + rows[:, 1]

    def error():
        known = rows[:40], values[:40], np.zeros(40)
        predicted, _ = Posterior(fit_kernel(embedding, *known), *known).predict(rows[40:])
        return np.abs(predicted - values[40:]).mean()

    stretched = error()
    monkeypatch.setattr("tenfold_service.engine.samplers.gaussian_process._SHAPE_SPREAD", 1e-9)
    assert stretched < error() / 2

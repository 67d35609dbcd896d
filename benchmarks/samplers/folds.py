"""What halving over ten folds saves and loses, replayed on fully cross-validated candidates."""

from bisect import insort
from collections import defaultdict

import numpy as np
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tenfold.spec import PrunerSpec
from tenfold_service.pruners import make_pruner

FOLDS = 10
POOL = 120
CANDIDATES = 80
REPLAYS = 200
TABLES = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "breast_cancer": datasets.load_breast_cancer,
    "digits (400 rows)": datasets.load_digits,
}


def fold_errors(table: str) -> np.ndarray:
    """The error of each of a pool of random SVMs on each fold."""
    X, y = TABLES[table](return_X_y=True)
    if table.startswith("digits"):
        X, y = X[:400], y[:400]
    settings = 10 ** np.random.default_rng(0).uniform([-2, -4], [3, 1], (POOL, 2))
    errors = np.empty((POOL, FOLDS))
    for fold, (train, test) in enumerate(
        StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y)
    ):
        scaled = StandardScaler().fit(X[train]).transform(X)
        for row, (c, gamma) in enumerate(settings):
            model = SVC(C=c, gamma=gamma).fit(scaled[train], y[train])
            errors[row, fold] = np.mean(model.predict(scaled[test]) != y[test])
    return errors


def replay(errors: np.ndarray) -> tuple[int, float]:
    """The fits that the default pruner needs, and how much worse its winner is than the best."""
    pruner = make_pruner(PrunerSpec(type="halving", min_step=1, max_step=FOLDS), {})
    peers, fits, best = defaultdict(list), 0, np.inf
    for number, losses in enumerate(errors):
        for step in pruner.rungs(number):
            loss = losses[:step].mean()
            stopped = pruner.judge(loss, peers[step])
            insort(peers[step], loss)
            if stopped:
                fits += step
                break
        else:
            fits, best = fits + FOLDS, min(best, losses.mean())
    return fits, best - errors.mean(axis=1).min()


def summary(errors: np.ndarray) -> tuple[float, float, float]:
    """Savings overall and in the worst tenth, and the mean loss, over many shuffles."""
    rng = np.random.default_rng(0)
    draws = (
        errors[rng.permutation(POOL)[:CANDIDATES]][:, rng.permutation(FOLDS)]
        for _ in range(REPLAYS)
    )
    fits, lost = np.array([replay(draw) for draw in draws]).T
    return (
        CANDIDATES * FOLDS / fits.mean(),
        CANDIDATES * FOLDS / np.quantile(fits, 0.9),
        lost.mean(),
    )


def report() -> None:
    """Print a line for each table."""
    print("| Table | times fewer fits (goal 3) | in the worst tenth | accuracy lost |")
    print("|---|---|---|---|")
    for table in TABLES:
        saved, worst, lost = summary(fold_errors(table))
        print(f"| {table} | {saved:.2f} | {worst:.2f} | {lost:.4f} |", flush=True)

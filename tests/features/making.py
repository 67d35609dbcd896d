"""Default studies of small tables, whose families are fitted one at a time."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from tenfold.spec import StudySpec
from tenfold.wire import parse
from tenfold_ml.folds import FoldSet
from tenfold_ml.metrics import Scorer
from tenfold_ml.model_file import save_model
from tenfold_ml.pipelines import build_pipeline, weighted
from tenfold_ml.pipelines.preprocess import preprocessor
from tenfold_ml.planning import plan_study
from tenfold_ml.problem import make_problem
from tenfold_ml.tables import save_table

FORECAST = {"model": "forecast", "forecast__alpha": 1.0, "forecast__log": False}
LOG_FORECAST = FORECAST | {"forecast__log": True}


class Study:
    """The target is `y`. `params` of None stand for a linear model after the preprocessing."""

    def __init__(self, table, spec=None, **data):
        self.table = table = table.reset_index(drop=True)
        spec = {"data": {"dataset": "t", "target": "y", **data}, "outer_cv": "none", **(spec or {})}
        self.plan, folds = plan_study(parse(StudySpec, spec), table, "0" * 64)
        self.problem = make_problem(table, self.plan)
        self.splits = FoldSet.from_bytes(folds).inner(0)

    def prepare(self):
        return preprocessor(self.plan, "prepare", {}, self.plan.features)

    def fit(self, params=None, rows=None):
        problem = self.problem
        rows = problem.rows if rows is None else rows
        if params is None:
            linear = LogisticRegression() if self.plan.classes else Ridge()
            model = make_pipeline(self.prepare(), linear)
        else:
            model = build_pipeline(self.plan, params)
        X, weights = problem.X.iloc[rows], problem.weights
        for _, step in model.steps:
            with weighted(step, None if weights is None else weights[rows]) as keywords:
                fit = step.fit if step is model[-1] else step.fit_transform
                X = fit(X, problem.y[rows], **keywords)
        return model

    def score(self, params=None):
        """The metric on the last fold."""
        train, test = self.splits[len(self.splits) - 1]
        scorer = Scorer(self.plan)
        responses = scorer.respond(self.fit(params, train), self.problem.X.iloc[test])
        return scorer.score(self.problem.y[test], responses)[self.plan.metric]

    def save(self, folder, params=None):
        model = self.fit(params)
        save_table(self.table, folder / "table")
        save_model(model, self.plan, folder / "model.skops", folder / "table")
        return model, folder / "model.skops"


def shops(count=40, months=48, seed=0):
    """Monthly sales of shops of very different sizes, which all peak in summer."""
    rng = np.random.default_rng(seed)
    month, shop = np.tile(np.arange(months), count), np.repeat(np.arange(count), months)
    season = 1 + 0.4 * np.cos((month - 6) * np.pi / 6)
    return pd.DataFrame(
        {
            "month": pd.date_range("2019-01-01", periods=months, freq="ME")[month],
            "shop": [f"shop{number}" for number in shop],
            "y": rng.lognormal(4, 1, count)[shop] * season * rng.lognormal(0, 0.03, len(shop)),
        }
    )


def comments(good, bad, filler, length=10, rows=300, space=" "):
    """Texts of random words, and one word that gives the class away."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=rows)
    words = ([*rng.choice(filler, length), rng.choice(good if y else bad)] for y in labels)
    return pd.DataFrame({"text": [space.join(rng.permutation(w)) for w in words], "y": labels})

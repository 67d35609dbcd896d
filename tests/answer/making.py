"""Plans, candidates and evidence, made without fitting."""

import numpy as np

from tenfold.jobs import Evidence, KeptPredictions, UnitKey
from tenfold.plan import Plan
from tenfold.spec import CvSpec
from tenfold_ml import answer
from tenfold_ml.folds import draw_folds
from tenfold_ml.metrics import Scorer, pack
from tenfold_ml.problem import Problem


def family(path, params=None, **space):
    """One step, named `m`. A list in the space is short for its choices."""
    return {
        "steps": [{"name": "m", "class": path, "params": params or {}}],
        "space": {
            f"m__{name}": {"type": "categorical", "choices": v} if isinstance(v, list) else v
            for name, v in space.items()
        },
    }


MODELS = {
    "baseline": family("sklearn.dummy.DummyClassifier"),
    "linear": family("sklearn.linear_model.LogisticRegression", C=[1e-4, 1e-2, 1.0, 100.0]),
    "tree": family("sklearn.tree.DecisionTreeClassifier", max_depth=[1, 2, 4, 8, None]),
    "forest": family("sklearn.ensemble.RandomForestClassifier"),
}


def make_plan(**fields):
    defaults = {
        "table_file": "",
        "folds_file": "",
        "rows": 500,
        "task": "binary",
        "target": "y",
        "features": ["a", "b", "c"],
        "classes": [0, 1],
        "positive": 1,
        "metric": "accuracy",
        "models": MODELS,
        "cv": {"type": "stratified", "folds": 5},
        "units": [5],
        "prediction_rows": 20_000,
    }
    return Plan.model_validate(defaults | fields)


def candidate(trial, model, scores, complete=True, **params):
    """`scores` is a list of fold scores, or one number for five equal ones."""
    scores = [scores] * 5 if np.isscalar(scores) else list(scores)
    params = {"model": model} | {f"m__{name}": value for name, value in params.items()}
    return answer.Candidate(trial, params, complete, float(np.mean(scores)), scores)


def labels(rows, **fields):
    """A balanced binary problem."""
    return Problem(None, np.arange(rows) % 2, "binary", [0, 1], 1, **fields)


class Bench:
    """Folds for a problem, and the evidence of candidates whose predictions are given."""

    def __init__(self, problem, metric, cv=None, outer=None, seed=0, **fields):
        self.problem = problem
        self.folds = draw_folds(problem, CvSpec(**cv or {}), outer and CvSpec(**outer), seed, False)
        self.plan = make_plan(
            rows=len(problem.y),
            task=problem.task,
            classes=list(problem.classes),
            positive=problem.positive,
            metric=metric,
            cv=self.folds.cv,
            outer_cv=self.folds.outer_cv,
            seed=seed,
            **fields,
        )
        splits = self.folds.outer or self.folds.inner(0)
        pooled = splits.leave_one_out and not outer
        self.tests = [splits.rows] if pooled else [test for _, test in splits]
        self.units, self.params, self.complete = [], {}, []

    def add(self, values, method="predict", folds=None, step=0, trial=None, params=None):
        """A candidate that says `values[row]` of each row. Gives its mean score."""
        trial = len(self.params) if trial is None else trial
        self.params[trial] = params or {"model": "forest"}
        if folds is None and not step:
            self.complete.append(trial)
        scorer, scores, weights = Scorer(self.plan), [], self.problem.weights
        for fold, test in enumerate(self.tests[:folds]):
            responses = {method: values[test]}
            own = None if weights is None else weights[test]
            scores.append(scorer.score(self.problem.y[test], responses, own)[self.plan.metric])
            self.units.append(
                KeptPredictions(
                    key=UnitKey("outer" if self.folds.outer else "search", 0, trial, fold, step),
                    score=scores[-1] if np.isfinite(scores[-1]) else None,
                    predictions=pack(test, responses),
                )
            )
        return float(np.mean(scores))

    def estimate(self, only=None):
        params = {t: p for t, p in self.params.items() if only is None or t in only}
        evidence = Evidence(units=self.units, params=params, complete=self.complete)
        return answer.estimate(self.plan, self.problem, self.folds, evidence)

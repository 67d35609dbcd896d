"""Small tables, and short ways to plan and fit a study on them."""

import numpy as np
import pandas as pd

from tenfold.spec import StudySpec
from tenfold.wire import parse
from tenfold_ml.pipelines import build_pipeline, weighted
from tenfold_ml.planning import plan_study
from tenfold_ml.problem import make_problem

TARGETS = ("outcome", "grade", "cost")
ROLES = ("patient", "day", "weight")


def make_table(rows=120, seed=0):
    """Two numbers and a text column, a target of each kind, and groups, time and weights."""
    rng = np.random.default_rng(seed)
    age, dose = rng.normal(50, 10, rows), rng.normal(size=rows)
    ward = rng.choice(["east", "west", "north"], rows)
    signal = (age - 50) / 10 + dose + (ward == "east") + rng.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "age": age,
            "dose": dose,
            "ward": ward,
            "outcome": np.where(signal > 0.3, "well", "ill"),
            "grade": np.array(["low", "mid", "top"])[np.digitize(signal, [-0.4, 1])],
            "cost": 50_000 + 5_000 * signal,
            "patient": rng.permutation(rows) // 4,
            "day": np.arange(rows) // 2,
            "weight": rng.integers(1, 4, rows).astype(float),
        }
    )


def make_plan(frame=None, target="outcome", data=None, numbers_only=False, **study):
    """The plan of a study whose features are the columns that are no target and have no role."""
    frame = make_table() if frame is None else frame
    data = {"dataset": "table", "target": target, **(data or {})}
    unused = (*TARGETS, *ROLES, *["ward"] * numbers_only)
    data["drop"] = [name for name in unused if name in frame and name not in data.values()]
    spec = parse(StudySpec, {"data": data, "outer_cv": "none", **study})
    return plan_study(spec, frame, "0" * 64)[0]


def node(path, **params):
    """An estimator as JSON. A path that starts with a dot is scikit-learn's."""
    return {"class": f"sklearn{path}" if path.startswith(".") else path, "params": params}


def family(space=None, **steps):
    """`models` with the one family `m`."""
    listed = [{"name": name, **step} for name, step in steps.items()]
    return {"m": {"steps": listed, "space": space or {}}}


def choices(*values, **rest):
    return {"type": "categorical", "choices": list(values), **rest}


def fit(plan, frame=None, params=None, allow=()):
    """A trial's pipeline, fitted on every row one step at a time, as workers do it."""
    problem = make_problem(make_table() if frame is None else frame, plan)
    pipeline, X = build_pipeline(plan, {"model": "m", **(params or {})}, allow), problem.X
    for index, (_, step) in enumerate(pipeline.steps):
        with weighted(step, problem.weights) as keywords:
            if index == len(pipeline) - 1:
                step.fit(X, problem.y, **keywords)
            elif step != "passthrough":
                X = step.fit_transform(X, problem.y, **keywords)
    return pipeline


def corner(plan, name, end):
    """The parameters at the `low` or `high` end of each of a default family's ranges."""
    params = {"model": name}
    for key, each in plan.models[name].space.items():
        listed = each.type == "categorical"
        params[key] = each.choices[-(end == "high")] if listed else getattr(each, end)
    return params


PREPARE = node("tenfold.Preprocess")
LOGISTIC = node(".linear_model.LogisticRegression")
SCALER = node(".preprocessing.StandardScaler")

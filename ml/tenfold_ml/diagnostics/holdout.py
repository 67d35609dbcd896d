"""A saved model's score on a labelled table, with a 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tenfold.datasets import ReadOptions
from tenfold.diagnostics import HoldoutScore
from tenfold.errors import InvalidInput
from tenfold.plan import Plan, Task
from tenfold_ml.adjustments.conformal import conformal_of
from tenfold_ml.answer.blocks import clusterings
from tenfold_ml.answer.intervals import score_interval
from tenfold_ml.answer.paired import t_quantile
from tenfold_ml.diagnostics.measuring import interval_coverage
from tenfold_ml.metrics import COST, Responses, Scorer, find_metric
from tenfold_ml.metrics.own import load_own, own_paths
from tenfold_ml.model_file import SavedModel, SavedStudy
from tenfold_ml.pipelines.classes import within
from tenfold_ml.planning import DEFAULT_METRICS
from tenfold_ml.problem import Problem, conventional_positive
from tenfold_ml.tables import KnownType, TrainingFormat, find_column
from tenfold_ml.tables.cells import shown_list
from tenfold_ml.tables.columns import name_key
from tenfold_ml.tables.new_rows import NewRowsReader, log_notes, open_new_rows

_BLOCKS = 100
_MIN_BLOCKS = 3
_TRAINING_TABLE = (
    "This is the table that the model was trained on, so these figures say little about new data. "
    "Go by the study's estimate, or score rows that the model has not seen."
)


def score_holdout(
    saved: SavedModel,
    source: pd.DataFrame | Path,
    options: ReadOptions,
    metric: str | None,
    target: str | None,
    allow: Sequence[str],
) -> HoldoutScore:
    """A model's score on `source`."""
    plan, types = saved.study or _guessed_study(saved, metric)
    plan = _with_metric(plan, metric, allow)
    with open_new_rows(source, saved.training, options) as reader:
        new = reader.read(saved.training)
        log_notes(new.notes)
        column = target or plan.target or _guessed_target(saved, reader.names)
        types[column], plan.target = types.pop(plan.target), column
        roles = _read_roles(SavedStudy(plan, types), saved.training, reader)
    del reader  # It holds the source's text.
    problem, notes = _problem(plan, roles)
    if saved.was_trained_on(new.frame, roles[plan.target]):
        notes.insert(0, _TRAINING_TABLE)
    inputs = saved.inputs(new.frame)[roles[plan.target].notna()]
    try:
        responses = Scorer(plan).respond(saved.pipeline, inputs)
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidInput(f"The model cannot be scored: {error}") from None
    found = _score(plan, problem, responses)
    if conformal := conformal_of(saved.pipeline):
        found.coverage = interval_coverage(conformal, problem, problem.rows, responses["predict"])
    if saved.study is None and target is None:
        notes.append(
            f"The target is taken to be {plan.target!r}, the one column that is no feature."
        )
    found.notes = notes
    return found


def _read_roles(study: SavedStudy, training: TrainingFormat, reader: NewRowsReader) -> pd.DataFrame:
    """The target, and whichever of the study's groups, time and weights the source has."""
    plan = study.plan
    find_column(plan.target, reader.names, "the table needs the target")
    present = set(map(name_key, reader.names))
    types = {name: kind for name, kind in study.types.items() if name_key(name) in present}
    # As written, since new groups need not look like the old ones.
    groups = [plan.groups] if plan.groups and name_key(plan.groups) in present else []
    is_text = types[plan.target] in ("text", "verbatim")
    labels = {plan.target: list(map(str, plan.classes))} if is_text else {}
    categories = {**training.categories, **labels}
    read = reader.read(replace(training, types=types, categories=categories), groups)
    return pd.concat(
        [read.frame[[name for name in types if name not in groups]], read.kept], axis=1
    )


def _guessed_target(saved: SavedModel, columns: list[str]) -> str:
    """For a file that does not describe its study: the one column that is no feature."""
    features = set(map(name_key, saved.pipeline.column_types_))
    if len(others := [name for name in columns if name_key(name) not in features]) != 1:
        raise InvalidInput("the model's file does not name its target. Give `--target COLUMN`.")
    return others[0]


def _guessed_study(saved: SavedModel, metric: str | None) -> SavedStudy:
    """For a file that does not describe its study: what its pipeline tells. The target is ""."""
    classes = np.asarray(getattr(saved.pipeline, "classes_", [])).tolist()
    kinds: dict[type, KnownType] = {str: "text", bool: "boolean"}
    task: Task = "multiclass" if len(classes) > 2 else "binary" if classes else "regression"
    metric = metric or DEFAULT_METRICS[task]
    positive = conventional_positive(classes) if task == "binary" else None
    if task == "binary" and positive is None:
        if find_metric(metric, "--metric").favours_positive:
            raise InvalidInput(
                f"This model's file does not name its positive class, on which {metric} depends."
            )
        positive = classes[-1]
    known: dict[str, Any] = {"task": task, "classes": classes, "positive": positive}
    plan = Plan.model_construct(target="", metric=metric, **known)
    return SavedStudy(plan, {"": kinds.get(type(next(iter(classes), 0)), "number")})


def _with_metric(plan: Plan, metric: str | None, allow: Sequence[str]) -> Plan:
    """A copy with the metrics to give. Further ones of the user's own need `allow` too."""
    if metric is not None:
        find_metric(metric, "--metric", plan.task)
    if metric == COST and not plan.costs:
        raise InvalidInput(f"--metric: {COST} needs a study with `costs`.")
    main = metric or plan.metric
    further = [
        name
        for name in (plan.metric, *plan.metrics)
        if name != main and all(within(path, allow) for path in own_paths([name]))
    ]
    load_own([main, *further], allow)
    return plan.model_copy(update={"metric": main, "metrics": further})


def _problem(plan: Plan, roles: pd.DataFrame) -> tuple[Problem, list[str]]:
    """The holdout's target, groups, time and weights, and notes on those that it lacks."""
    target = roles[plan.target]
    labelled, notes = target.notna().to_numpy(), []
    if not labelled.any():
        raise InvalidInput(f"column {plan.target!r} has no values, so there is nothing to score.")
    if gaps := int((~labelled).sum()):
        notes.append(f"{gaps:,} of {len(roles):,} rows have no {plan.target!r} and are left out.")
    given = {}
    for role, instead in (
        ("groups", "the interval takes no account of groups"),
        ("time", "the interval takes no account of time"),
        ("weights", "every row counts the same"),
    ):
        if (name := getattr(plan, role)) in roles:
            given[role] = _role_values(role, roles[name][labelled])
        elif name:
            notes.append(f"The table has no column {name!r}, so {instead}.")
    known = target[labelled]
    y = _labels(plan, known) if plan.classes else known.to_numpy(float)
    return Problem(None, y, plan.task, plan.classes, plan.positive, **given), notes


def _score(plan: Plan, problem: Problem, responses: Responses) -> HoldoutScore:
    """The plan's metrics for a model's responses to all of `problem`'s rows."""
    scorer = Scorer(plan)
    try:
        scores = scorer.score(problem.y, responses, problem.weights)
    except ValueError as error:
        raise InvalidInput(f"{plan.metric} cannot score this table: {error}") from None
    if not math.isfinite(value := scores.pop(plan.metric)):
        raise InvalidInput(
            f"{plan.metric} has no value on these {len(problem.y):,} rows. They may be too few, or "
            "lack a class. `--metric` names another."
        )
    low, high = _interval(plan, problem, scorer, responses, value) or (None, None)
    return HoldoutScore(
        metric=plan.metric,
        value=value,
        low=low,
        high=high,
        rows=len(problem.y),
        metrics={name: score for name, score in scores.items() if math.isfinite(score)},
    )


def _role_values(role: str, column: pd.Series) -> np.ndarray:
    if column.isna().any() or (role == "weights" and (column < 0).any()):
        needs = "a weight of 0 or more" if role == "weights" else "a value"
        raise InvalidInput(f"column {column.name!r} must have {needs} in every labelled row.")
    return column.to_numpy(float) if role == "weights" else pd.factorize(column, sort=True)[0]


def _labels(plan: Plan, target: pd.Series) -> np.ndarray:
    """The target as the study's labels, among which a fraction is text."""
    codes, values = pd.factorize(target)
    known = {label: label for label in plan.classes}
    found = [known.get(value, known.get(repr(value))) for value in values.tolist()]
    if unseen := [v for v, label in zip(values.tolist(), found, strict=True) if label is None]:
        raise InvalidInput(
            f"column {plan.target!r} has {shown_list(unseen)}, and the model knows only "
            f"{shown_list(plan.classes)}. Correct those rows, or leave their labels empty."
        )
    return np.asarray(np.array(found)[codes])


def _interval(
    plan: Plan, problem: Problem, scorer: Scorer, responses: Responses, value: float
) -> tuple[float, float] | None:
    """By the jackknife over blocks of rows, whole groups or spans of time, whichever is widest."""
    rng = np.random.default_rng(plan.seed)
    weights = problem.weights_or_ones(problem.rows)
    half_width, fewest = 0.0, len(weights)
    for clustering in clusterings(problem):
        blocks = clustering.cut(problem.rows, _BLOCKS, rng)
        without = scorer.score_without_blocks(problem.y, responses, weights, blocks)
        if len(without) < _MIN_BLOCKS or not np.isfinite(without).all():
            return None
        freedom = len(without) - 1
        half_width = max(half_width, t_quantile(freedom) * math.sqrt(freedom * without.var()))
        fewest = min(fewest, int(np.count_nonzero(np.bincount(clustering.codes))))
    worst, perfect = scorer.metric.bounds
    if half_width > 1e-9 * abs(value):
        return score_interval(value, half_width, (worst, perfect))
    if not math.isfinite(perfect - worst):
        return None
    # Every block scored alike. By the rule of three, 3 cases in n may still differ.
    if problem.classes and scorer.metric.per_row is None:
        fewest = min(fewest, int(np.unique(problem.codes, return_counts=True)[1].min()))
    share = 1 - 0.05 ** (1 / fewest)
    return value - share * (value - worst), value + share * (perfect - value)

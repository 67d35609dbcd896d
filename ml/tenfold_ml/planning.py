"""From a study as the user wrote it to a Plan, with every default filled in and checked."""

import hashlib
import math
from dataclasses import replace

import numpy as np
import pandas as pd

from tenfold import limits
from tenfold.errors import InvalidInput
from tenfold.objectives import MODEL_COSTS
from tenfold.plan import Plan, Task
from tenfold.spec import DEFAULT_TRIALS, CvSpec, ModelSpec, StudySpec
from tenfold_ml.answer import needs_outer_loop
from tenfold_ml.dependence import find_dependence, require_choice_of_split
from tenfold_ml.folds import FoldSet, draw_folds
from tenfold_ml.leaks import find_leaks
from tenfold_ml.metrics import COST, Metric, find_metric, metric_of, rows_to_keep
from tenfold_ml.metrics.costs import cost_matrix
from tenfold_ml.pipelines.checking import check_family, check_parameter
from tenfold_ml.pipelines.derived import derive_features, derived_notes
from tenfold_ml.pipelines.families import default_families
from tenfold_ml.pipelines.portfolio import make_portfolio
from tenfold_ml.pipelines.preprocess import columns_to_target_encode
from tenfold_ml.problem import Problem, Roles, assign_roles, conventional_positive, make_problem
from tenfold_ml.tables import column_types

DEFAULT_METRICS: dict[Task, str] = {
    "binary": "roc_auc",
    "multiclass": "accuracy",
    "regression": "r2",
}
_DEFAULT_POINTS = 5


def plan_study(spec: StudySpec, frame: pd.DataFrame, table_file: str) -> tuple[Plan, bytes]:
    """The plan of a cross-validated study and its stored folds, or InvalidInput with the fix."""
    assert spec.data is not None
    if spec.metric is not None:
        find_metric(spec.metric, "metric")
    is_default = spec.models is None
    roles, notes = assign_roles(
        frame, spec.data, spec.metric, drop_ids=is_default, keep_time=is_default
    )
    problem = make_problem(frame, roles)
    metric, further = _resolve_metrics(spec, roles, problem, notes)
    if spec.data.positive is None and _depends_on_positive(spec, [metric, *further]):
        roles = _with_rarer_class_positive(roles, problem, notes)
        problem = replace(problem, positive=roles.positive)
    signs = find_dependence(frame, roles, problem)
    require_choice_of_split(spec, roles, signs, list(frame.columns))
    folds = _draw(spec, problem, metric)
    stored = folds.to_bytes()
    searches = [folds.inner(search) for search in range(folds.searches)]
    types = column_types(problem.X)
    derived = derive_features(frame, roles, folds.cv) if is_default else None
    plan = Plan(
        **vars(roles),
        table_file=table_file,
        folds_file=hashlib.sha256(stored).hexdigest(),
        rows=len(frame),
        feature_types={name: kind for name, kind in types.items() if kind != "number"},
        target_encoded=columns_to_target_encode(frame, roles, derived),
        derived=derived,
        metric=metric,
        metrics=further,
        constraints=spec.constraints,
        models=spec.models or {},
        cv=folds.cv,
        outer_cv=folds.outer_cv,
        units=[1 if splits.leave_one_out else len(splits) for splits in searches],
        prediction_rows=0,
        select="simplest" if spec.select == "simplest" else "best",
        ensemble=spec.select == "ensemble" or (spec.select == "best" and spec.models is None),
        learns_selection=spec.select == "ensemble" or spec.models is None,
        seed=spec.seed,
        fit_timeout=spec.fit_timeout,
        notes=notes + list(folds.notes),
    )
    _settle_adjustments(spec, plan)
    for family, model in plan.models.items():
        check_family(plan, family, model)
    if not plan.models:
        weights = problem.weights
        mean_weight = 1.0 if weights is None else float(weights[weights > 0].mean())
        families, left_out = default_families(plan, mean_weight)
        plan.models = {name: family.model for name, family in families.items()}
        plan.portfolio = None if spec.sampler.type == "grid" else make_portfolio(families)
        plan.notes += derived_notes(plan) + left_out
    plan.prediction_rows = _prediction_rows(spec, plan)
    plan.findings = find_leaks(frame, problem, folds, signs, roles.time)
    return plan, stored


def add_families(plan: Plan, models: dict[str, ModelSpec]) -> Plan:
    """The plan with these families too, checked as at creation. A known name is replaced."""
    merged = plan.models | models
    if len(merged) > limits.FAMILIES:
        raise InvalidInput(f"models: a study has at most {limits.FAMILIES} families.")
    for family, model in models.items():
        check_family(plan, family, model)
    return plan.model_copy(update={"models": merged})


def check_resource(plan: Plan, parameter: str) -> None:
    """Raise InvalidInput unless a pruner can set this `step__parameter` in every family."""
    field = "pruner.resource"
    if "__" not in parameter:
        raise InvalidInput(
            f"{field}: give `folds`, `rows`, or a step__parameter such as forest__n_estimators; "
            f"got {parameter!r}."
        )
    for family, model in plan.models.items():
        if parameter in model.space:
            raise InvalidInput(
                f"{field}: the pruner sets {parameter}, so take it out of models.{family}.space."
            )
        check_parameter(plan, family, parameter, field)


def _resolve_metrics(
    spec: StudySpec, roles: Roles, problem: Problem, notes: list[str]
) -> tuple[str, list[str]]:
    """The main metric, and the further ones."""
    loops = {"cv": spec.cv, "outer_cv": spec.outer_cv}
    # With groups, leave-one-out leaves out whole groups, and those are ordinary folds.
    row_by_row = [k for k, cv in loops.items() if cv and cv.type == "loo" and not roles.groups]
    default = "neg_brier_score" if row_by_row and roles.classes else DEFAULT_METRICS[roles.task]
    metric = spec.metric or (COST if spec.costs else default)
    limited = {f"constraints.{name}": name for name in spec.constraints if name not in MODEL_COSTS}
    further = [*spec.metrics, *([COST] if spec.costs else []), *limited.values()]
    if spec.metric is None:
        notes.append(f"The metric is {metric}; `metric` names another.")
    fields = {"metric": metric} | {f"metrics.{i}": name for i, name in enumerate(spec.metrics)}
    for field, name in limited.items():
        _check_constrained(field, name)
    for field, name in (fields | limited).items():
        if name == COST and not (spec.costs and roles.classes):
            raise InvalidInput(f"{field}: {COST} needs `costs`, and a target that has classes.")
        found = find_metric(name, field, roles.task)
        if roles.weights and not found.takes_weights:
            raise InvalidInput(f"{field}: {name} cannot take `data.weights`. Use another metric.")
        if not roles.classes:
            _check_domain(found, problem, field)
        if row_by_row and found.ranks:
            raise InvalidInput(
                f"{field}: {name} ranks rows against each other, and under leave-one-out each "
                f"row is scored by another model, which biases it. Set `{row_by_row[0]}` to "
                "`stratified` (with `repeats` on a small table), or use neg_brier_score."
            )
    return metric, [name for name in dict.fromkeys(further) if name != metric]


def _check_constrained(field: str, name: str) -> None:
    try:
        find_metric(name, field)
    except InvalidInput as error:
        raise InvalidInput(
            f"{error} A constraint may also be on {' or '.join(MODEL_COSTS)}."
        ) from None


def _depends_on_positive(spec: StudySpec, metrics: list[str]) -> bool:
    """Whether a score depends on which class is positive."""
    asked = any(not isinstance(cost, dict) for cost in (spec.costs or {}).values())
    return asked or any(metric_of(name).favours_positive for name in metrics)


def _settle_adjustments(spec: StudySpec, plan: Plan) -> None:
    """Fill in the plan's costs, and what is learned and measured besides the model."""
    if spec.costs:
        plan.costs = cost_matrix(spec.costs, plan.classes, plan.positive)
    is_default = plan.learns_selection and spec.models is None
    plan.adjusts = (is_default or bool(spec.costs)) if spec.adjust is None else spec.adjust
    plan.learns_selection |= plan.adjusts
    asked, by_row = spec.feature_importance, (plan.outer_cv or plan.cv).type == "loo"
    wanted = (spec.models is None or plan.outer_cv is not None) if asked is None else asked
    plan.feature_importance = wanted and not (by_row and not plan.groups)


def _with_rarer_class_positive(roles: Roles, problem: Problem, notes: list[str]) -> Roles:
    """The roles for a metric such as F1, which a constant wins if the common class is positive."""
    if roles.task != "binary" or conventional_positive(roles.classes) is not None:
        return roles
    first, last = np.bincount(problem.codes[problem.rows], problem.weights_of(problem.rows))
    if math.isclose(first, last):
        return roles
    rarer = roles.classes[0 if first < last else 1]
    notes.append(
        f"The positive class is {rarer!r}, the rarer one; `data.positive` names the other."
    )
    return replace(roles, positive=rarer)


def _check_domain(metric: Metric, problem: Problem, field: str) -> None:
    lowest = problem.y[problem.rows].min(keepdims=True)
    try:
        metric.form(lowest, np.ones(1))
    except ValueError as error:
        raise InvalidInput(
            f"{field}: {error}, and the target goes down to {lowest[0]:g}. Use another metric."
        ) from None


def _draw(spec: StudySpec, problem: Problem, metric: str) -> FoldSet:
    outer = spec.outer_cv or (CvSpec() if needs_outer_loop(spec) else None)
    needs_every_class = metric_of(metric).ranks or metric_of(metric).needs_spread
    return draw_folds(problem, spec.cv, outer, spec.seed, needs_every_class)


def _prediction_rows(spec: StudySpec, plan: Plan) -> int:
    candidates = spec.budget.trials or DEFAULT_TRIALS
    if spec.sampler.type == "grid":
        points = spec.sampler.points or _DEFAULT_POINTS
        most = sum(_grid_bound(model, points) for model in plan.models.values())
        candidates = min(most, spec.budget.trials or limits.GRID_POINTS)
    # A nested study's estimate needs the outer folds' predictions alone.
    passes = plan.outer_cv.repeats if plan.outer_cv else candidates * plan.cv.repeats
    metrics = [plan.metric, *plan.metrics]
    if plan.learns_selection:
        passes = candidates * plan.cv.repeats * len(plan.units)
        metrics += ["neg_log_loss"] if plan.classes else []  # for the probabilities
    return rows_to_keep(plan.rows, metrics, len(plan.classes), passes)


def _grid_bound(model: ModelSpec, points: int) -> int:
    """At least as many points as a family's grid has; conditions make them fewer."""
    return math.prod(
        getattr(parameter, "points", None) or parameter.size or points
        for parameter in model.space.values()
    )

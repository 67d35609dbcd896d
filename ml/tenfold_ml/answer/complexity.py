"""The order of complexity among candidates. docs/methods.md states it for users."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tenfold.plan import Plan
from tenfold.spec import ModelSpec
from tenfold.wire import Params
from tenfold_ml.answer.metric_scale import metric_scale
from tenfold_ml.answer.model_kinds import (
    UNLIMITED,
    FlexibilityEffect,
    ModelKind,
    effect_of,
    kind_of,
)

_TINY = 1e-12


class PipelinePart(NamedTuple):
    """One estimator of a pipeline, with the constructor arguments that are set."""

    prefix: str
    """What its parameters' names start with in a space."""
    path: str
    settings: Mapping[str, Any]


class Complexity(NamedTuple):
    """How complex a candidate is, as a tuple that sorts from the simplest."""

    overshrunk: float
    """Above 0 for a classifier so regularised that its probabilities or labels are of no use,
    although the metric does not show it."""
    kind: ModelKind
    flexibility: float


def parts(model: ModelSpec, params: Params) -> list[PipelinePart]:
    """Every estimator in a candidate's pipeline, nested ones included."""
    given: dict[str, Params] = {}
    for name, value in params.items():
        prefix, _, short_name = name.rpartition("__")
        given.setdefault(prefix, {})[short_name] = value
    found: list[PipelinePart] = []
    for step in model.steps:
        fixed = {"class": step.class_, "params": step.params}
        # `model` holds the family's name, even if a step is called that too.
        own = fixed if step.name == "model" else params.get(step.name, fixed)
        found.extend(_nested(step.name, own, given))
    return found


def _nested(prefix: str, value: Any, given: Mapping[str, Params]) -> Iterator[PipelinePart]:
    if isinstance(value, dict) and isinstance(value.get("class"), str):
        settings = {**value.get("params", {}), **given.get(prefix, {})}
        yield PipelinePart(prefix, value["class"], settings)
        for name, setting in settings.items():
            if isinstance(setting, dict | list):
                yield from _nested(f"{prefix}__{name}", setting, given)
    elif isinstance(value, list):
        # Pipelines, unions and ensembles list their members as [name, estimator, ...].
        owner = prefix.rpartition("__")[0]
        for member in value:
            if isinstance(member, list) and len(member) > 1 and isinstance(member[0], str):
                yield from _nested(f"{owner}__{member[0]}", member[1], given)


def owner_of(model: ModelSpec, params: Params, parameter: str) -> str | None:
    """The path of the class that takes a parameter of the family's space, if that is known."""
    prefix = parameter.rpartition("__")[0]
    return next((part.path for part in parts(model, params) if part.prefix == prefix), None)


def complexity(plan: Plan, params: Params) -> Complexity:
    """A candidate's place in the order. Unknown parameters do not count."""
    model = plan.models[params["model"]]
    found = parts(model, params)
    flexibility = sum(
        effect.sign * math.log(_size(effect, name, value) / max(effect.usual, _TINY))
        for part in found
        for name, value in part.settings.items()
        if (effect := effect_of(part.path, name))
    )
    overshrunk = 0.0
    if plan.task != "regression" and not metric_scale(plan).sees_probabilities:
        overshrunk = max((_overshrunk(plan, part) for part in found), default=0.0)
    # Rounded, so that settings which offset each other tie exactly.
    return Complexity(overshrunk, _kind(found, model.steps[-1].name), round(flexibility, 9))


def _kind(found: list[PipelinePart], last: str) -> ModelKind:
    """A pipeline's kind: its predictor's, or a feature-expanding step's if that is more complex."""
    predictors, expanders = [], []
    for part in found:
        kind = kind_of(part.path)
        if kind == ModelKind.KERNEL and part.settings.get("kernel") == "linear":
            kind = ModelKind.LINEAR
        if kind is None or (kind == ModelKind.CURVED and part.settings.get("degree") == 1):
            continue
        if part.prefix == last or part.prefix.startswith(f"{last}__"):
            predictors.append(kind)
        elif "__" not in part.prefix or kind in (ModelKind.CURVED, ModelKind.KERNEL):
            expanders.append(kind)
    return max(predictors + expanders) if predictors else ModelKind.OTHER


def _size(effect: FlexibilityEffect, name: str, value: Any) -> float:
    if isinstance(value, list) and all(isinstance(item, int) for item in value):
        value = sum(value)
    if not isinstance(value, int | float):
        return max(effect.usual, _TINY)
    # LightGBM and XGBoost write "no limit" as -1 or 0.
    if value <= 0 and name in ("max_depth", "max_leaves"):
        return UNLIMITED
    return max(value, _TINY)


def _overshrunk(plan: Plan, part: PipelinePart) -> float:
    """The log of the factor by which a classifier is shrunk too far to be of use.

    With standardised features, logistic regression keeps about Cn / (Cn + 4) of its coefficients,
    and boosting covers about 1 - exp(-rate × rounds) of the way from the class shares.
    """
    name = part.path.rpartition(".")[2]
    if name == "LogisticRegression":
        strength = _number(part, "C", 1 / _number(part, "alpha", 1)) * plan.rows / 20
    elif name == "SGDClassifier":
        strength = 1 / (20 * _number(part, "alpha", 1e-4))
    elif kind_of(part.path) == ModelKind.BOOSTING:
        rounds = _number(part, "n_estimators", _number(part, "max_iter", 100))
        strength = _number(part, "learning_rate", 0.1) * rounds / 2
    elif name == "SVC" and metric_scale(plan).sees_only_order:
        # Its ranking survives a small C, while its labels all turn to the larger class.
        strength = _number(part, "C", 1)
    else:
        return 0.0
    return max(0.0, round(-math.log(strength), 9))


def _number(part: PipelinePart, name: str, default: float) -> float:
    value = part.settings.get(name)
    return max(value, _TINY) if isinstance(value, int | float) else default

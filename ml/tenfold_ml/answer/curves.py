"""Validation and learning curves: the fits that they need, and what they show."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tenfold.formatting import score_text, value_text
from tenfold.plan import FINAL, Plan
from tenfold.result import Curve, CurveScore, Side
from tenfold_ml.answer.complexity import owner_of
from tenfold_ml.answer.inputs import (
    Candidate,
    CurveConfiguration,
    ScoredCurveConfiguration,
    StudyScores,
)
from tenfold_ml.answer.model_kinds import (
    FLEXIBILITY_EFFECTS,
    ModelKind,
    effect_of,
    is_known_library,
    kind_of,
)
from tenfold_ml.answer.paired import margins
from tenfold_ml.answer.ranges import is_log, is_ordered, position, short_name, values_along
from tenfold_ml.answer.selection import ROUNDING

_FOLDS = 3
_VALUES = 5
_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
_MIN_ROWS = 20
_MAX_POINTS = 100
_UNPAIRED_MARGIN = 0.02
"""The share of a score that counts as a clear difference, where there are no folds to pair."""
_MOVES_DECISIONS = re.compile("thresh|cut_?off|class_weight|pos_weight|quantile", re.IGNORECASE)
_VERBS: dict[Side | None, str] = {
    "underfitting": "underfits",
    "overfitting": "overfits",
    None: "scores lower",
}


class _Sample(NamedTuple):
    """The scores at one value of a curve's x axis."""

    x: Any
    value: float
    fold_scores: Sequence[float]
    training: float | None


def curve_points(
    plan: Plan, chosen: Candidate, kind: Literal["validation", "learning"]
) -> list[CurveConfiguration]:
    """The extra configurations that a curve needs, always in the same order."""
    folds = min(_FOLDS, plan.units[FINAL])
    if kind == "learning":
        shares = [s for s in _SHARES if s >= 0.5 or s * plan.rows >= _MIN_ROWS]
        return [CurveConfiguration(None, share, chosen.params, share, folds) for share in shares]
    space = plan.models[chosen.family].space
    return [
        CurveConfiguration(name, value, {**chosen.params, name: value}, 1.0, folds)
        # A unit of leave-one-out is a fit for every row.
        for name in _axes(plan, chosen)[: 1 if plan.cv.type == "loo" else 2]
        for value in values_along(name, space[name], chosen.params[name], _VALUES)
    ]


def _axes(plan: Plan, chosen: Candidate) -> list[str]:
    """The chosen candidate's parameters that can be varied alone, the most influential first."""
    model = plan.models[chosen.family]
    parents = {parent for parameter in model.space.values() for parent in parameter.when}
    names = [
        name
        for name, parameter in model.space.items()
        if name not in parents
        and position(name, chosen.params.get(name, "")) is not None
        and is_ordered(name, parameter)
    ]
    order = list(FLEXIBILITY_EFFECTS)

    def place(name: str) -> int:
        owner = owner_of(model, chosen.params, name)
        known = owner and effect_of(owner, short_name(name))
        return order.index(short_name(name)) if known else len(order)

    return sorted(names, key=place)


def curves(plan: Plan, scores: StudyScores, chosen: Candidate) -> list[Curve]:
    """The curves through `chosen`: from points scored for them, or else from the trials."""
    axes = _axes(plan, chosen)
    measured = _measured(scores.curves)
    free = _through(scores.candidates, chosen, axes)
    found = [
        _validation_curve(plan, chosen, name, samples)
        for name in axes
        if len(samples := measured.get(name) or free[name]) >= 3
    ]
    if len(samples := measured.get(None, [])) >= 2:
        found.append(_learning_curve(plan, samples))
    return found


def _measured(runs: Sequence[ScoredCurveConfiguration]) -> dict[str | None, list[_Sample]]:
    """The scored points by parameter, without those that lack a fold and so do not compare."""
    samples: dict[str | None, list[_Sample]] = {}
    for point, validation, training in runs:
        if len(validation) >= point.folds:
            fitted = float(np.mean(training)) if len(training) else None
            sample = _Sample(point.x, float(np.mean(validation)), validation, fitted)
            samples.setdefault(point.parameter, []).append(sample)
    return samples


def _through(
    candidates: Sequence[Candidate], chosen: Candidate, axes: list[str]
) -> dict[str, list[_Sample]]:
    """For each parameter, `chosen` and the complete trials that differ from it in that alone."""
    own = chosen.params
    samples = {
        name: {own[name]: _Sample(own[name], chosen.value, chosen.fold_scores, None)}
        for name in axes
    }
    for candidate in candidates:
        if not candidate.complete or candidate.params.keys() != own.keys():
            continue
        changed = [name for name, value in candidate.params.items() if value != own[name]]
        if len(changed) == 1 and (name := changed[0]) in samples:
            x = candidate.params[name]
            if position(name, x) is not None:
                samples[name].setdefault(
                    x, _Sample(x, candidate.value, candidate.fold_scores, None)
                )
    return {name: list(by_value.values()) for name, by_value in samples.items()}


def _clearly_below(plan: Plan, sample: _Sample, other: _Sample) -> bool:
    """Whether `sample` is behind `other` by more than the margin that `simplest` uses."""
    margin = _UNPAIRED_MARGIN * abs(other.value)
    if len(other.fold_scores) > 1:
        folds = plan.rows if plan.cv.type == "loo" else plan.units[FINAL] // plan.cv.repeats
        scores = np.array([sample.fold_scores], dtype=float)
        margin = float(margins(scores, np.array(other.fold_scores, dtype=float), folds)[0])
    return other.value - sample.value > margin + ROUNDING * abs(other.value)


def _score(plan: Plan, sample: _Sample, chosen: bool, side: Side | None = None) -> CurveScore:
    by_fold = plan.cv.type != "loo" and len(sample.fold_scores) > 0
    return CurveScore(
        x=sample.x,
        validation=sample.value,
        spread=float(np.std(sample.fold_scores)) if by_fold else 0.0,
        training=sample.training,
        chosen=chosen,
        side=side,
    )


def _validation_curve(plan: Plan, chosen: Candidate, name: str, samples: list[_Sample]) -> Curve:
    model, own = plan.models[chosen.family], chosen.params[name]
    samples = sorted(samples, key=lambda sample: position(name, sample.x) or 0)
    stride = -(-len(samples) // _MAX_POINTS)
    samples = [sample for i, sample in enumerate(samples) if i % stride == 0 or sample.x == own]
    peak = int(np.argmax([sample.value for sample in samples]))
    # The search saw more folds than the curve may have, so its choice is the point of reference.
    home = next((index for index, sample in enumerate(samples) if sample.x == own), peak)
    reference = samples[home]
    below = [_clearly_below(plan, sample, reference) for sample in samples]
    above = [sample for sample in samples if _clearly_below(plan, reference, sample)]
    sign = _flexible_direction(plan, chosen, name, samples)
    points = []
    for index, sample in enumerate(samples):
        # A dip on the way to a higher score is neither underfitting nor overfitting.
        marked = below[index] and not min(home, peak) < index < max(home, peak)
        side = _side(sample, reference, sign * (index - home)) if marked else None
        points.append(_score(plan, sample, sample.x == own, side))
    sentences = [_describe(chosen.family, name, points, below, home)] if any(below) else []
    if above:
        rival, kept = max(above, key=lambda sample: sample.value).x, reference.x
        fewer = plan.cv.type != "loo" and len(reference.fold_scores) < len(chosen.fold_scores)
        sentences.append(
            ("On the curve's folds alone, " if fewer else "In cross-validation, ")
            + f"{name} = {value_text(rival)} scores higher than {value_text(kept)}."
        )
    ends = f"{value_text(samples[0].x)} to {value_text(samples[-1].x)}"
    return Curve(
        kind="validation",
        parameter=name,
        log=is_log(name, model.space[name]),
        simpler=("low" if sign > 0 else "high") if sign else None,
        folds=len(reference.fold_scores),
        points=points,
        flat=not sentences,
        message=" ".join(sentences) or f"{name} makes no clear difference from {ends}.",
    )


def _flexible_direction(plan: Plan, chosen: Candidate, name: str, samples: list[_Sample]) -> int:
    """1 if larger values make the model more flexible, -1 if smaller ones do, and 0 if neither.

    A decision threshold or a class weight moves the score without changing the model's flexibility.
    """
    owner = owner_of(plan.models[chosen.family], chosen.params, name)
    if owner and is_known_library(owner):
        # More trees make a forest steadier, not more flexible.
        averaged = kind_of(owner) == ModelKind.FOREST and short_name(name) == "n_estimators"
        effect = None if averaged else effect_of(owner, short_name(name))
        return effect.sign if effect else 0
    training = [sample.training for sample in samples if sample.training is not None]
    if len(training) < len(samples) or _MOVES_DECISIONS.search(short_name(name)):
        return 0
    # For any other class the curve must show it: the training score moves one way throughout,
    # and somewhere the validation score moves the other way.
    steps = np.sign(np.diff(training))
    trades_off = (steps * np.diff([sample.value for sample in samples]) < 0).any()
    return int(np.sign(steps.max() + steps.min())) if trades_off else 0


def _side(sample: _Sample, reference: _Sample, flexibility: int) -> Side | None:
    """Why `sample` scores lower. `flexibility` is above 0 if it is the more flexible of the two."""
    if not flexibility:
        return None
    # A model that overfits does no worse on its training rows, and one that underfits no better.
    if sample.training is not None and reference.training is not None:
        gain = (sample.training - reference.training) * np.sign(flexibility)
        if gain < -ROUNDING * abs(reference.training):
            return None
    return "overfitting" if flexibility > 0 else "underfitting"


def _describe(
    family: str, name: str, points: list[CurveScore], below: list[bool], home: int
) -> str:
    """Says where the score is clearly lower than at `home`, on each side, and why if known."""
    clauses = []
    for flank, onwards in ((range(home)[::-1], "below"), (range(home + 1, len(points)), "above")):
        lower = [at for at in flank if points[at].side] or [at for at in flank if below[at]]
        if lower:
            nearest = points[lower[0]]
            tail = f" and {onwards}" if len(lower) > 1 and flank[-len(lower)] == lower[0] else ""
            clauses.append(f"{_VERBS[nearest.side]} at {value_text(nearest.x)}{tail}")
    reference = f"{name} = {value_text(points[home].x)}"
    return f"Compared with {reference}, {family} {', and '.join(clauses)}."


def _learning_curve(plan: Plan, samples: list[_Sample]) -> Curve:
    samples = sorted(samples, key=lambda sample: sample.x)
    last = samples[-1]
    earlier = min(samples[:-1], key=lambda sample: abs(sample.x - last.x / 2))
    span = f"From {earlier.x:.0%} to {last.x:.0%} of the training rows the score"
    if rises := _clearly_below(plan, earlier, last):
        gain = score_text(last.value - earlier.value, beside=last.value)
        message = f"{span} rises by {gain}: more rows should help."
    else:
        message = f"{span} does not clearly rise: more rows may not help this model."
    return Curve(
        kind="learning",
        folds=len(last.fold_scores),
        points=[_score(plan, sample, sample.x == 1) for sample in samples],
        flat=not rises,
        message=message,
    )

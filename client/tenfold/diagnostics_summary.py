"""The captions of a study's diagnostics, worded once for the terminal and the dashboard.

Viewers read them, so none names a class of a multiclass target.
"""

from tenfold.diagnostics import USUAL_LEVEL, Coverage, DecisionRule, Diagnostics
from tenfold.formatting import count_text, score_text, value_text
from tenfold.plan import Plan

_FAR_FROM_LEVEL = 0.05
_FEW_ROWS = 400


def captions(plan: Plan, found: Diagnostics, *, one_sided: bool) -> dict[str, str]:
    """The captions of the parts that a study has.

    `one_sided` says that its metric counts one kind of error alone, as recall does.
    """
    words = {
        "source": _source(plan, found),
        "probabilities": _probabilities(plan, found),
        "decision": _decision(plan, found.decision)
        if found.decision
        else _untuned(plan, found, one_sided),
        "intervals": _intervals(plan, found),
        "confusion": _confusion(plan, found),
        "curves": _curves(plan, found),
        "residuals": _residuals(found),
        "features": _features(plan, found),
    }
    return {part: text for part, text in words.items() if text}


def coverage_text(coverage: Coverage) -> str:
    """How intervals of one level did, as a sentence without its full stop."""
    return (
        f"{coverage.level}% intervals held {coverage.covered:.1%} of "
        f"{count_text(coverage.rows, 'held-out value')}, with a mean width of "
        f"{float(f'{coverage.mean_width:.3g}'):,.10g}"
    )


def _source(plan: Plan, found: Diagnostics) -> str:
    rows = count_text(found.rows, "row")
    if not found.rows:
        return ""
    if plan.outer_cv:
        return f"From {rows} of the outer folds, each predicted by the model that its fold chose."
    return (
        f"From the out-of-fold predictions for {rows}. Any choice among candidates was made on "
        "the same rows, so these figures may be a little optimistic."
    )


def _probabilities(plan: Plan, found: Diagnostics) -> str:
    if not (plan.adjusts and plan.classes):
        return ""
    if found.lacks_probabilities:
        return "The model gives no probabilities, so it is not calibrated and has no threshold."
    if (calibration := found.calibration) is None:
        return "Probabilities are left as they are: calibrating them showed no clear gain."
    method = "Platt scaling" if plan.task == "binary" else "temperature scaling"
    return (
        f"Probabilities are calibrated by {method}, which lowered the log loss by "
        f"{score_text(calibration.gain)} on out-of-fold rows that it was not fitted to."
    )


def _decision(plan: Plan, decision: DecisionRule) -> str:
    goal = "the least cost" if plan.costs else decision.metric
    if decision.threshold is not None:
        return (
            f"The model predicts {value_text(plan.positive)} from a probability of "
            f"{decision.threshold:.3g} up. That threshold was tuned for {goal}."
        )
    if decision.costs:
        return "The model predicts the class with the least expected cost."
    if set(decision.class_weights) == {1}:
        return f"The model predicts the likeliest class: favouring rare ones did not raise {goal}."
    return f"The model favours rare classes over the likeliest one, by weights tuned for {goal}."


def _untuned(plan: Plan, found: Diagnostics, one_sided: bool) -> str:
    if not (plan.adjusts and plan.classes) or found.lacks_probabilities:
        return ""
    plain = "The model predicts the likeliest class."
    if one_sided:
        return (
            f"{plain} No threshold is tuned for {plan.metric}, which an extreme one would win. "
            "Give `costs`, or a metric that weighs both kinds of error."
        )
    if plan.task == "binary":
        return f"{plain} `costs`, or a metric such as f1, would tune the threshold."
    return plain


def _intervals(plan: Plan, found: Diagnostics) -> str:
    if not plan.adjusts or plan.classes:
        return ""
    if not (levels := found.interval_levels):
        return "The rows are too few for prediction intervals."
    level = USUAL_LEVEL if USUAL_LEVEL in levels else levels[-1]
    words = f"`tenfold predict --interval {level / 100}` adds conformal prediction intervals."
    if measured := next((each for each in found.coverage if each.level == level), None):
        words += f" {coverage_text(measured)}."
        if measured.covered < level / 100 - _FAR_FROM_LEVEL:
            words += " That falls short, so take them as too narrow."
    return words


def _confusion(plan: Plan, found: Diagnostics) -> str:
    if not found.confusion:
        return ""
    words = "Rows by their actual class, and by what they were predicted as."
    if found.by_highest_score:
        words += " Only scores were kept, so the class with the highest counts as predicted."
    if plan.weights:
        words += " A row counts by its weight, and one of the mean weight counts as 1."
    return words


def _curves(plan: Plan, found: Diagnostics) -> str:
    if not found.confusion:
        return ""
    if (plan.outer_cv or plan.cv).type == "loo" and not plan.groups:
        return "There are no curves: under leave-one-out, each row has another model's score."
    if not found.curves:
        return (
            "There are no curves. They need scores or probabilities, which a study keeps if its "
            "model gives them and it is nested or has a metric that reads them."
        )
    if plan.task == "binary":
        return f"For the class {value_text(plan.positive)}, averaged over the folds."
    drawn, classes = len(found.curves), len(found.classes)
    which = "each class" if drawn == classes else f"{drawn} of the {classes:,} classes, each"
    return f"For {which} against all others, averaged over the folds."


def _residuals(found: Diagnostics) -> str:
    if (residuals := found.residuals) is None:
        return ""
    figures = residuals.mean, residuals.mean_absolute, residuals.root_mean_squared
    mean, absolute, root = (score_text(each, beside=residuals.mean_absolute) for each in figures)
    return (
        f"A residual is the actual value minus the prediction. Their mean is {mean}, their mean "
        f"size {absolute}, and their root mean square {root}."
    )


def _features(plan: Plan, found: Diagnostics) -> str:
    if (plan.outer_cv or plan.cv).type == "loo" and not plan.groups:
        return "Not measured: under leave-one-out, a fold has no rows to shuffle a column among."
    if not plan.feature_importance:
        return "Not measured. A new study with `feature_importance: true` measures it."
    if not found.features:
        return "Not measured: the model could not be scored on shuffled rows."
    first, where = found.features[0], "the held-out rows of one fold"
    if first.error is not None:
        where = "held-out rows, ± its standard error over the outer folds"
    words = f"How far {plan.metric} falls when a column is shuffled among {where}."
    if all(each.drop <= 2 * (each.error or 0) for each in found.features):
        return f"{words} It falls clearly for no column."
    if first.error is None and plan.rows < _FEW_ROWS:
        return f"{words} With so few rows, the order may be chance."
    return f"{words} Columns that repeat each other can each look unimportant."

"""The verdict on the chosen model's fit. docs/methods.md lists the rules in their order."""

import math
from collections.abc import Mapping

from tenfold.formatting import list_text, score_text
from tenfold.plan import Plan
from tenfold.result import Curve, Diagnosis, Estimate, Result, Verdict
from tenfold_ml.answer.complexity import complexity
from tenfold_ml.answer.inputs import Candidate
from tenfold_ml.answer.leaderboard import had_full_budget
from tenfold_ml.answer.metric_scale import metric_scale
from tenfold_ml.answer.model_kinds import ModelKind, naive_strategy
from tenfold_ml.answer.ranges import is_natural_limit
from tenfold_ml.answer.selection import compare, is_ahead

# These are measured in skill: the share of the way from chance to a perfect score.
_WIDE_GAP = 0.15
_WEAK_FIT = 0.5
_FULL_FIT = 0.98
_SLIGHT_ESTIMATE = 0.15
_SLIGHT_UPPER_END = 1 / 3
"""With more room than this in the estimate's interval, the signal is uncertain, not absent."""

_WIDE_LOSS_GAP = 0.5
"""As a share of the estimate, where the metric has no known chance level."""
_FIT_CLOSELY = (ModelKind.NEIGHBOURS, ModelKind.FOREST, ModelKind.BOOSTING)

_Ruling = tuple[Verdict, str]


def diagnose(
    plan: Plan,
    result: Result,
    chosen: Candidate,
    leaders: Mapping[str, Candidate],
    training: float | None,
) -> Diagnosis | None:
    """The verdict on `chosen`, from the result's estimate, leaderboard and curves.

    None until there is both an estimate and a training score.
    """
    if result.estimate is None or training is None:
        return None
    fit = _Fit(plan, result, result.estimate, chosen, leaders, training)
    verdict, message = (
        fit.without_rivals()
        or fit.naive()
        or fit.uncertain()
        or fit.overfitting()
        or fit.no_signal()
        or fit.in_doubt()
        or fit.underfitting()
        or fit.balanced()
    )
    return Diagnosis(verdict=verdict, training=training, validation=fit.held_out, message=message)


class _Fit:
    """The facts about a fit, each derived once, and one method for each rule that reads them."""

    def __init__(
        self,
        plan: Plan,
        result: Result,
        estimate: Estimate,
        chosen: Candidate,
        leaders: Mapping[str, Candidate],
        training: float,
    ) -> None:
        self._plan, self._result, self._estimate, self._training = plan, result, estimate, training
        self.held_out = estimate.value - estimate.adjustment
        """The score on held-out rows. No rows were scored for the estimate's adjustment."""
        self._kind = complexity(plan, chosen.params).kind
        self._naive = naive_strategy(plan.models[chosen.family])
        self._scores = (
            f"it scores {score_text(training)} on its training rows "
            f"and {score_text(self.held_out)} on held-out rows"
        )
        if self._kind == ModelKind.CONSTANT:
            # The estimate is of the whole search, which may choose other models on other rows.
            level = score_text(estimate.value)
            self._scores = f"the chosen model ignores the features, and the estimate is {level}"
        kinds = {name: complexity(plan, leader.params).kind for name, leader in leaders.items()}
        rivals = {name: kinds[name] for name, c in leaders.items() if had_full_budget(c, chosen)}
        self._has_rivals = any(kind > ModelKind.NAIVE for kind in rivals.values())
        self._more_flexible = [
            name for name, kind in rivals.items() if self._kind < kind < ModelKind.OTHER
        ]
        self._better = [
            name
            for name in self._more_flexible
            if is_ahead(compare(plan, leaders[name], chosen), chosen.value)
        ]
        self._tried_flexibility = (
            bool(self._more_flexible)
            or (self._kind >= ModelKind.NEIGHBOURS and len(rivals) > 2)
            or (self._kind >= ModelKind.TREE and any(map(_shows_overfitting, result.curves)))
        )
        self._find_chance(kinds)

    def _find_chance(self, kinds: Mapping[str, ModelKind]) -> None:
        """Set the score of a model that ignores the features, and whether this one is near it."""
        plan, result, estimate = self._plan, self._result, self._estimate
        scale = metric_scale(plan)
        constant = next(
            (r for r in result.leaderboard if r.complete and kinds[r.model] == ModelKind.CONSTANT),
            None,
        )
        self._chance, self._perfect = scale.chance, scale.perfect
        if self._chance is None and constant:
            self._chance = constant.value
        if self._kind == ModelKind.CONSTANT:
            self._near_chance = True
        elif constant and constant.baseline:
            self._near_chance = constant.standing != "worse"
        else:
            self._near_chance = self._chance is not None and estimate.low <= self._chance
        self._chance_is_known = self._chance is not None
        if self._chance is None and scale.worst == 0 and plan.classes:
            self._chance = 1 / len(plan.classes)  # a guess, which only sets the scale of a gap

    def _skill(self, score: float) -> float:
        """0 at chance and 1 at a perfect score; NaN, which fails every comparison, if unknown."""
        if self._chance is None or not self._chance < self._perfect < math.inf:
            return math.nan
        return (score - self._chance) / (self._perfect - self._chance)

    def _is_far_ahead(self, score: float, other: float) -> bool:
        if math.isnan(gap := self._skill(score) - self._skill(other)):
            return score - other > _WIDE_LOSS_GAP * abs(other)
        return gap > _WIDE_GAP

    def _no_better(self) -> str:
        if not self._more_flexible or self._better:
            return ""
        return f" More flexible families ({list_text(self._more_flexible)}) are not clearly better."

    def without_rivals(self) -> _Ruling | None:
        if self._has_rivals:
            return None
        return (
            "underfitting",
            "It ignores the features, and no model that uses them was compared with it in full. "
            "This study does not show what they are worth.",
        )

    def naive(self) -> _Ruling | None:
        if self._naive is None or self._better:
            return None
        repeated = "value one season before" if self._naive == "season" else "last value"
        rival = "feasible model" if self._plan.constraints else "model"
        return (
            "no_signal",
            f"A naive forecast wins: no single {rival} scores clearly higher than repeating each "
            f"series' {repeated}.",
        )

    def uncertain(self) -> _Ruling | None:
        estimate = self._estimate
        skewed = estimate.skewness is not None
        room = _SLIGHT_ESTIMATE if skewed else _SLIGHT_UPPER_END
        is_slight = self._skill(self.held_out) <= _SLIGHT_ESTIMATE
        ruled_out = is_slight and self._skill(estimate.high) <= room
        if not self._near_chance or ruled_out:
            return None
        cause = (
            "The target is skewed, so a few rows sway the score: try a metric from the "
            "estimate's note."
            if skewed
            else "More rows would narrow the interval."
        )
        return (
            "uncertain",
            f"Uncertain: {self._scores}, with an interval up to {score_text(estimate.high)}. "
            f"These rows neither show nor rule out that the features predict the target. {cause}",
        )

    def overfitting(self) -> _Ruling | None:
        is_constant = self._kind == ModelKind.CONSTANT
        if is_constant or not self._is_far_ahead(self._training, self.held_out):
            return None
        sentences = [f"Overfitting: {self._scores}."]
        if self._near_chance:
            return "overfitting", f"{sentences[0]} What it learned may be noise."
        if self._kind in _FIT_CLOSELY and not self._result.ensemble:
            sentences.append("Such a gap is usual for this kind of model.")
        if not self._plan.findings:
            sentences.append("The estimate allows for the gap.")
        # Where a curve has measured a remedy, its own message says what that does.
        curves, remedies = self._result.curves, []
        if not any(curve.kind == "learning" and curve.flat for curve in curves):
            remedies.append("more rows")
        if not any(curve.simpler for curve in curves):
            remedies.append("stronger regularisation")
        if remedies:
            sentences.append(f"{' or '.join(remedies).capitalize()} may help.")
        return "overfitting", " ".join(sentences)

    def no_signal(self) -> _Ruling | None:
        if not self._near_chance or self._better:
            return None
        scores = f"{self._scores}, which is not clearly better than ignoring the features"
        if self._kind == ModelKind.CONSTANT:
            scores = self._scores
        elif not self._tried_flexibility:
            return "underfitting", f"Perhaps underfitting: {scores}. Try a more flexible model."
        return "no_signal", f"No clear signal: {scores}.{self._no_better()}"

    def in_doubt(self) -> _Ruling | None:
        if self._plan.findings:
            why = "the findings about the data put both scores in doubt"
        elif self._is_far_ahead(self.held_out, self._training):
            why = "a model seldom does so much better on rows that it has not seen"
        elif self._chance_is_known and self._skill(self.held_out) <= 0:
            why = "the second is no better than chance"
        else:
            return None
        return "uncertain", f"No verdict on the fit: {self._scores}, but {why}."

    def underfitting(self) -> _Ruling | None:
        skill = self._skill(self._training)
        rising = next(filter(self._rises_to_its_flexible_end, self._result.curves), None)
        if rising and not skill >= _FULL_FIT:
            cause = f"the score still rises as {rising.parameter} makes it more flexible"
        elif self._better:
            cause = f"a more flexible family scores clearly higher: {list_text(self._better)}"
        elif skill < _WEAK_FIT and not self._tried_flexibility:
            advice = "Try a more flexible model, or more telling features."
            return "underfitting", f"Perhaps underfitting: {self._scores}. {advice}"
        else:
            return None
        return "underfitting", f"Underfitting: {self._scores}, and {cause}."

    def balanced(self) -> _Ruling:
        is_weak = self._skill(self._training) < _WEAK_FIT
        return "balanced", f"A balanced fit: {self._scores}.{self._no_better() if is_weak else ''}"

    def _rises_to_its_flexible_end(self, curve: Curve) -> bool:
        """Whether the chosen value is the curve's most flexible, and could go further."""
        if curve.parameter is None or curve.simpler is None:
            return False
        before, end = curve.points[-2:] if curve.simpler == "low" else curve.points[1::-1]
        at_limit = is_natural_limit(
            self._plan, curve.parameter, end.x, "high" if curve.simpler == "low" else "low"
        )
        return end.chosen and before.side == "underfitting" and not at_limit


def _shows_overfitting(curve: Curve) -> bool:
    return any(point.side == "overfitting" for point in curve.points)

"""Whether the chosen model beats the baseline. Every verdict on a baseline comes from here."""

from collections.abc import Mapping

from tenfold.formatting import score_text
from tenfold.plan import Plan
from tenfold.result import BaselineCheck, Difference, Estimate
from tenfold.summary import IN_DOUBT
from tenfold_ml.answer.inputs import Candidate
from tenfold_ml.answer.model_kinds import ModelKind, kind_of, naive_strategy
from tenfold_ml.answer.selection import Winners, best_first, compare, is_ahead

_NAMES = {"last": "last-value baseline", "season": "same-season baseline"}


def is_baseline(plan: Plan, family: str) -> bool:
    """Whether a family ignores the features, is a naive forecast, or is named `baseline`."""
    last = plan.models[family].steps[-1]
    return family == "baseline" or kind_of(last.class_) in (ModelKind.CONSTANT, ModelKind.NAIVE)


class Baselines:
    """A study's baselines, each compared with the chosen candidate.

    `leaders` holds each family's best candidate. `estimate` is None until the study completes.
    """

    def __init__(
        self,
        plan: Plan,
        leaders: Mapping[str, Candidate],
        choice: Winners,
        estimate: Estimate | None,
    ) -> None:
        self._plan, self._choice, self._estimate = plan, choice, estimate
        self._rivals = [c for name, c in leaders.items() if not is_baseline(plan, name)]
        self._baselines = sorted(
            (c for name, c in leaders.items() if c.complete and is_baseline(plan, name)),
            key=best_first,
        )
        self.beaten: dict[str, bool] = {}
        """For each baseline family with a complete candidate, whether it is clearly beaten."""
        for baseline in self._baselines:
            # To beat a stronger baseline is to beat the weaker ones.
            self.beaten[baseline.family] = any(self.beaten.values()) or self._beats(baseline)

    def check(self) -> BaselineCheck | None:
        """The verdict against the strongest baseline, or the chosen one; None if there is none."""
        chosen = self._choice.chosen
        baseline = chosen if chosen.family in self.beaten else next(iter(self._baselines), None)
        if baseline is None:
            return None
        gap, beaten = compare(self._plan, chosen, baseline), self.beaten[baseline.family]
        if baseline is chosen:
            message = self._why_it_leads()
        else:
            message = self._verdict(baseline, gap, beaten)
        if beaten and baseline.value == 0 and self._plan.metric in ("precision", "recall"):
            message += " That says little, since random guesses would score above 0 too."
        return BaselineCheck(
            model=baseline.family,
            value=baseline.value,
            difference=gap,
            beaten=beaten,
            message=f"{message} {IN_DOUBT}" if beaten and self._plan.findings else message,
        )

    def _beats(self, baseline: Candidate) -> bool:
        chosen, estimate = self._choice.chosen, self._estimate
        simplest = self._choice.simplest
        # Where `simplest` has found a baseline to be as good as the best, that verdict stands.
        as_good = is_baseline(self._plan, simplest.family) and simplest.value <= baseline.value
        if chosen.value <= baseline.value or as_good:
            return False
        # The chosen one's scores are flattered by its having been chosen; the baseline's are not.
        # Nor do they have the estimate's adjustment, so that is taken off.
        adjustment = estimate.adjustment if estimate else 0.0
        optimism = max(0.0, chosen.value - estimate.value + adjustment) if estimate else 0.0
        if is_ahead(compare(self._plan, chosen, baseline), baseline.value, by=optimism):
            return True
        # A baseline whose score swings from fold to fold widens the paired interval, however far
        # behind it is on each.
        return estimate is not None and estimate.low - max(adjustment, 0) > baseline.value

    def _name(self, baseline: Candidate) -> str:
        return _NAMES.get(naive_strategy(self._plan.models[baseline.family]) or "", "baseline")

    def _verdict(self, baseline: Candidate, gap: Difference, beaten: bool) -> str:
        named = f"the {self._name(baseline)}, which scores {score_text(baseline.value)}"
        ahead_on_folds = is_ahead(gap, baseline.value)
        if self._estimate is None:
            return f"So far it is {'' if beaten else 'not '}clearly ahead of {named}."
        if beaten and not ahead_on_folds:
            return f"It beats {named}: the estimate's whole interval is above that."
        if beaten and self._estimate.low <= baseline.value:
            return f"It beats {named}, when the two are compared fold by fold."
        if beaten:
            return f"It beats {named}."
        if ahead_on_folds:
            return (
                f"It does not clearly beat {named}: the estimate takes back too much of its lead "
                "in cross-validation."
            )
        return f"It does not clearly beat {named}."

    def _why_it_leads(self) -> str:
        chosen = self._choice.chosen
        named = f"The {self._name(chosen)} ({score_text(chosen.value)})"
        if not self._rivals:
            yet = " yet" if self._estimate is None else ""
            return f"{named} has no other kind of model to be compared with{yet}."
        all_pruned = not any(rival.complete for rival in self._rivals)
        # The rivals are the feasible candidates. Another may have run in full, and scored higher.
        constrained = bool(self._plan.constraints)
        if self._estimate is None:
            rival = "feasible model" if constrained else "model"
            why = f", because no other {rival} has run in full" if all_pruned else ""
            return f"{named} leads so far{why}."
        if chosen is not self._choice.best:
            return f"{named} was chosen as the simplest candidate that is as good as the best."
        # An ensemble may mix it with others, and is then what was chosen.
        won = "is the best single model" if self._plan.ensemble else "was chosen"
        if all_pruned:
            fate = "was pruned or is infeasible" if constrained else "was pruned"
            return f"{named} {won}: every other model {fate}."
        eligible = "complete, feasible" if constrained else "complete"
        return f"{named} {won}: no other {eligible} candidate scores higher."

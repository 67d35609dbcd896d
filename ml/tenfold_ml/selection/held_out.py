"""The out-of-fold predictions of a search's complete trials, lined up row by row."""

from collections import defaultdict

import numpy as np

from tenfold.jobs import Evidence
from tenfold.plan import Plan
from tenfold.result import Difference
from tenfold_ml.adjustments import fair_predictions
from tenfold_ml.answer.paired import Floats, difference
from tenfold_ml.metrics import Responses, Scorer, at, joined, unpack
from tenfold_ml.metrics.forms import Weighed
from tenfold_ml.problem import Problem

Weights = dict[int, float]
"""The members of a model, as trial numbers with weights that add up to 1."""

_PARTS_OF_LEAVE_ONE_OUT = 5


class HeldOut:
    """Predictions for the test rows of every fold, one fold after another.

    A *position* is a place in that sequence; under repeated folds a row has several. Methods that
    take `counts` use each position that many times, which leaves out a fold or draws a resample.

    Attributes:
        rows: The table's row at each position.
        folds: The positions of each fold. Leave-one-out's single unit is dealt into five.
        is_pooled: Whether they were dealt so.
        responses: What each complete trial says at each position, by the trial's number.
    """

    def __init__(self, plan: Plan, problem: Problem, evidence: Evidence) -> None:
        self.plan, self.problem, self.params = plan, problem, evidence.params
        self.scorer, self.metrics = Scorer(plan), evidence.metrics
        complete, by_trial = set(evidence.complete), defaultdict(list)
        for unit in sorted(evidence.units, key=lambda unit: unit.key):
            if unit.key.trial in complete and not unit.key.step and unit.predictions:
                by_trial[unit.key.trial].append(unpack(unit.predictions))
        fold_rows = [rows for rows, _ in next(iter(by_trial.values()))]
        self.rows = np.concatenate(fold_rows)
        positions = np.arange(len(self.rows))
        folds = np.split(positions, np.cumsum([len(rows) for rows in fold_rows[:-1]], dtype=int))
        self.is_pooled = len(folds) == 1
        if self.is_pooled:
            folds = [positions[i::_PARTS_OF_LEAVE_ONE_OUT] for i in range(_PARTS_OF_LEAVE_ONE_OUT)]
        self.folds = [fold for fold in folds if len(fold)]
        self.responses = {t: joined([each for _, each in parts]) for t, parts in by_trial.items()}
        self.y = problem.y[self.rows]
        self.row_weights = problem.weights_or_ones(self.rows)
        self.method = "predict_proba" if plan.classes else "predict"
        """The response that an ensemble averages."""
        self._scores: dict[int, list[Weighed]] = {}

    def mixed(self, weights: Weights) -> Responses:
        """What the model with these members says at each position."""
        if len(weights) == 1:
            return self.responses[next(iter(weights))]
        parts = [self.responses[trial][self.method] for trial in weights]
        mean = np.tensordot(list(weights.values()), parts, axes=1)
        if not self.plan.classes:
            return {"predict": mean}
        mean /= mean.sum(axis=1, keepdims=True)
        return fair_predictions(self.plan, {"predict_proba": mean, "predict": mean.argmax(axis=1)})

    def fold_scores(self, weights: Weights, counts: Floats) -> Floats:
        """That model's score on each fold; NaN where the counted rows give it none."""
        if len(weights) > 1:
            return self._evaluated(self._forms(self.mixed(weights)), counts)
        if (trial := next(iter(weights))) not in self._scores:
            self._scores[trial] = self._forms(self.responses[trial])
        return self._evaluated(self._scores[trial], counts)

    def scores_of(self, responses: Responses) -> Floats:
        """The score on each fold of any responses, given for every position."""
        return self._evaluated(self._forms(responses), np.ones(len(self.rows)))

    def difference(self, scores: Floats, reference: Floats) -> Difference | None:
        """`scores` minus `reference`, on the folds that have both; None if no fold has."""
        if not (both := ~np.isnan(scores - reference)).any():
            return None
        return difference(scores[both].tolist(), reference[both].tolist(), self.plan.cv)

    def without(self, fold: int) -> Floats:
        """The counts that leave out a fold's rows, wherever else they are tested too."""
        return np.isin(self.rows, self.rows[self.folds[fold]], invert=True).astype(float)

    def _forms(self, responses: Responses) -> list[Weighed]:
        return [self.scorer.reweigh(self.y[fold], at(responses, fold)) for fold in self.folds]

    def _evaluated(self, forms: list[Weighed], counts: Floats) -> Floats:
        weights = counts * self.row_weights
        with np.errstate(all="ignore"):
            scores = np.array(
                [
                    form(weights[fold]) if weights[fold].any() else np.nan
                    for form, fold in zip(forms, self.folds, strict=True)
                ]
            )
        return np.where(np.isfinite(scores), scores, np.nan)

"""How a SearchCV's candidates are built, fitted and reported."""

import json
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from tenfold.errors import InvalidInput
from tenfold.jobs import Evidence, FoldUnit, RefitUnit, UnitResult
from tenfold.plan import FINAL, Plan
from tenfold.result import Estimate
from tenfold.search_cv import FoldScores
from tenfold_ml.folds import FoldSet, Rows
from tenfold_ml.pipelines import Unbuildable, weighted
from tenfold_ml.pipelines.weights import check_takes_weights
from tenfold_ml.search_cv.callbacks import has_callbacks
from tenfold_ml.search_cv.code import check_forbidden_settings
from tenfold_ml.search_cv.estimating import estimate_search_cv
from tenfold_ml.search_cv.serialization import load_setup
from tenfold_ml.search_cv.setup import WEIGHT, SearchCVSetup, last_step, plain_target, take_rows
from tenfold_worker.evaluation.cache import Cache
from tenfold_worker.evaluation.candidates import UnfittedCandidate, steps_of
from tenfold_worker.evaluation.meter import CostMeter, describe_error, describe_frames
from tenfold_worker.evaluation.search_cv.scoring import FoldScorer, NotAScore, ScoredPredictions
from tenfold_worker.evaluation.workload import (
    FitContext,
    FitOutput,
    Predictions,
    Workload,
    fit_transform,
)
from tenfold_worker.sharing.base import Estimator, Matrix
from tenfold_worker.tasks import JobFiles


class SearchCVWorkload(Workload):
    """The user's own data, in their own containers, with the user's own scorers.

    It raises what scikit-learn's searches raise: for a parameter that does not exist, for a score
    that is no number, and with `error_score="raise"` for any error of a fit or a scorer.
    """

    raises_errors = True

    def __init__(
        self, name: str, setup: SearchCVSetup, plan: Plan, folds: FoldSet, remote: bool = False
    ) -> None:
        """`remote` says that the setup came over the network, so each candidate is checked."""
        super().__init__(name, plan, setup.problem(plan), folds)
        self._setup, self._remote = setup, remote
        self._fold_scorer = FoldScorer(setup, plan, self.problem.y)
        self._has_callbacks = setup.around_fit is not None or has_callbacks(setup.estimator)
        # Only weights are known to mean the same to a lone step or a shortcut as to the whole.
        self._shares_work = (
            (not setup.fit_params or _has_only_weights(setup))
            and plain_target(setup.y) is not None
            and not self._fold_scorer.needs_whole_model
        )

    def settings(self) -> AbstractContextManager[object]:
        return cast(AbstractContextManager[object], config_context(**self._setup.config))

    def candidate(self, unit: FoldUnit) -> UnfittedCandidate:
        settings = self._setup.settings(unit.params)
        estimator = self._setup.build(settings)
        if self._remote:
            check_forbidden_settings(estimator)
        if pairwise := get_tags(estimator).input_tags.pairwise:
            shape: Sequence[int] = getattr(self._setup.X, "shape", ())
            if len(shape) != 2 or shape[0] != shape[1]:
                raise InvalidInput("X must be a square array or sparse matrix: it is precomputed.")
        # Callbacks must see every fit, and `clone` keeps the user's own objects.
        if self._has_callbacks or any(map(has_callbacks, settings.values())):
            return UnfittedCandidate(unit, estimator, pairwise=pairwise, copy=clone)
        if pairwise or not self._shares_work:
            return UnfittedCandidate(unit, estimator, pairwise=pairwise)
        return replace(UnfittedCandidate.in_steps(unit, estimator), pipeline=estimator)

    def target(self, rows: Rows) -> Any:
        return None if self._setup.y is None else take_rows(self._setup.y, rows)

    def fitting(self, step: Estimator, rows: Rows) -> FitContext:
        return _fitting(self._setup, step, rows)

    def fit(self, step: Estimator, X: Matrix, rows: Rows) -> None:
        with self._setup.around_fit(step, rows) if self._setup.around_fit else nullcontext():
            fit_estimator(self._setup, step, X, self.target(rows), rows)

    def training_rows(self, unit: FoldUnit, train: Rows) -> Rows | None:
        in_cv_results = unit.key.purpose != "outer" and unit.key.search == FINAL
        return train if self._setup.score_training and in_cv_results else None

    def predict(self, fitted: Estimator, X: Matrix, rows: Rows) -> Predictions:
        return self._fold_scorer.score(fitted, X, rows)

    def result(self, unit: FoldUnit, output: FitOutput, meter: CostMeter) -> UnitResult:
        """The unit's result, with its FoldScores as `details`."""
        scored = [] if isinstance(output, Exception) else cast(list[ScoredPredictions], output)
        errors = [output] if isinstance(output, Exception) else []
        errors += [error for each in scored for error in each.errors]
        for error in errors:
            if self._setup.error_score == "raise" or isinstance(error, NotAScore):
                raise error
        scores = FoldScores(traceback=describe_frames(errors[0]) if errors else "")
        if scored:
            scores.test, scores.gave_dict = scored[0].scores, scored[0].gave_dict
            scores.train = scored[1].scores if len(scored) > 1 else {}
            scores.score_seconds = scored[0].seconds
            scores.score_errors = list(map(describe_error, errors))
        else:
            scores.fit_error = describe_error(errors[0])
        main = self._main_score(scores)
        fields: dict[str, Any] = {}
        if scored and unit.keep_predictions and self._agrees(scored[0], main):
            fields["predictions"] = self.packed(unit, scored[0])
        if math.isfinite(main):
            fields["scores"] = {self.plan.metric: main}
        elif unit.key.purpose != "outer":  # The estimate leaves out an outer fold without a score.
            fields["error"] = describe_error(errors[0]) if errors else f"Its score is {main}."
        result = meter.result(unit, **fields)
        scores.fit_seconds = max(0.0, result.seconds - sum(each.seconds for each in scored))
        return result.model_copy(update={"details": json.loads(scores.model_dump_json())})

    def refit(self, unit: RefitUnit, meter: CostMeter) -> UnitResult:
        return meter.result(unit, error="SearchCV keeps the model, as `best_estimator_`.")

    def estimate(self, evidence: Evidence) -> Estimate | None:
        with suppress(InvalidInput):  # Too few folds for one, which is no fault of the search.
            return estimate_search_cv(self.plan, self.problem, self.folds, evidence)
        return None

    def _main_score(self, scores: FoldScores) -> float:
        setup, test = self._setup, scores.test
        name = setup.main or next(iter(test), "") if scores.gave_dict else setup.main_scorer
        if scores.gave_dict and name not in test:
            raise InvalidInput(f"refit: scoring gives {', '.join(test)}, and no {name!r}.")
        return test.get(name, math.nan if setup.error_score == "raise" else setup.error_score)

    def _agrees(self, predicted: Predictions, score: float) -> bool:
        """Whether the plan's metric, on these predictions, is what the user's scorer measured."""
        with suppress(Exception), np.errstate(all="ignore"):
            ours = self.plan_scores(predicted)[self.plan.metric]
            return math.isclose(ours, score, rel_tol=1e-4, abs_tol=1e-6)
        return False


def load_search_cv(plan: Plan, inputs: JobFiles, allow: Sequence[str], cache: Cache) -> Workload:
    """The workload of a SearchCV that was sent to a cluster."""
    name = plan.model_dump_json(exclude={"listed", "models"})

    def read() -> Workload:
        folds = FoldSet.from_bytes(inputs.folds.read_bytes())
        return SearchCVWorkload(name, load_setup(inputs.table, allow), plan, folds, remote=True)

    return cache.get_data(name, read, lambda _: inputs.table.stat().st_size)


def fit_estimator(
    setup: SearchCVSetup, estimator: Estimator, X: Matrix, y: Any, rows: Rows | None
) -> None:
    """Fit an estimator with the search's fit parameters. X and y hold `rows`; None means all."""
    if _spreads_weights(setup):
        try:
            check_takes_weights(estimator, WEIGHT)
        except Unbuildable:
            name = type(last_step(estimator)).__name__
            raise InvalidInput(f"{WEIGHT}: {name} cannot take weights.") from None
        # Step by step, because each may take its weights in another way.
        *prefix, estimator = steps_of(estimator)
        for step in prefix:
            X = fit_transform(step, X, y, _fitting(setup, step, rows))
    with _fitting(setup, estimator, rows) as params:
        estimator.fit(*((X,) if y is None else (X, y)), **params)


def _has_only_weights(setup: SearchCVSetup) -> bool:
    return setup.fit_params.keys() == {WEIGHT} and not setup.config.get("enable_metadata_routing")


def _spreads_weights(setup: SearchCVSetup) -> bool:
    """Whether `sample_weight` must be carried to each step, because a Pipeline would refuse it."""
    return type(setup.estimator) is Pipeline and _has_only_weights(setup)


def _fitting(setup: SearchCVSetup, step: Estimator, rows: Rows | None) -> FitContext:
    params = setup.fit_params if rows is None else setup.of_rows(setup.fit_params, rows)
    return weighted(step, params[WEIGHT]) if _spreads_weights(setup) else nullcontext(params)

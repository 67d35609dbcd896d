"""The workload of a study of a table, whose pipelines and metrics come from its plan."""

import hashlib
import logging
import math
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from sklearn.pipeline import Pipeline

from tenfold.diagnostics import Adjustments
from tenfold.jobs import Evidence, FoldUnit, OuterUnit, RefitUnit, Selection, Unit, UnitResult
from tenfold.objectives import MODEL_BYTES, PREDICT_SECONDS
from tenfold.plan import FINAL, Plan
from tenfold.result import Estimate, Member, ModelCost
from tenfold.wire import Json
from tenfold_ml import answer
from tenfold_ml.adjustments import adjust_model, fair_predictions
from tenfold_ml.diagnostics.importance import score_drops
from tenfold_ml.diagnostics.measuring import interval_coverage, measure
from tenfold_ml.folds import FoldSet, Rows
from tenfold_ml.metrics.own import load_own
from tenfold_ml.model_file import save_model
from tenfold_ml.pipelines import build_pipeline, weighted
from tenfold_ml.problem import Problem, make_problem
from tenfold_ml.tables import load_table
from tenfold_ml.tables.stored import is_large
from tenfold_worker.evaluation.cache import Cache, size_of
from tenfold_worker.evaluation.candidates import UnfittedCandidate
from tenfold_worker.evaluation.members import as_one_model, fit_members
from tenfold_worker.evaluation.meter import CostMeter
from tenfold_worker.evaluation.model_costs import TIMED_ROWS, predict_seconds
from tenfold_worker.evaluation.saving import Unsavable, save_checked
from tenfold_worker.evaluation.workload import FitContext, FitOutput, Predictions, Workload
from tenfold_worker.sharing.base import Estimator, Matrix
from tenfold_worker.tasks import JobFiles

TRAINING_SAMPLE = 10_000
"""A training score is taken on at most this many rows."""
_SIZE_MARGIN, _SPARE_BYTES = 1.01, 256
"""Two saves of one model differ a little in size, so a candidate counts as this much larger."""
_DATA_FIELDS = {
    *("table_file", "folds_file", "task", "classes", "positive"),
    *("target", "features", "derived", "groups", "time", "weights"),
}
"""All of a plan that decides its problem and folds, which studies may have in common."""
_ROW_BYTES = 128
"""An allowance for the target, groups, time, weights and folds."""
_DETAILS: TypeAdapter[dict[str, Json]] = TypeAdapter(dict[str, Json])

_log = logging.getLogger("tenfold.worker")


class UndefinedScore(ValueError):
    """The main metric has no finite value."""


class TableWorkload(Workload):
    """A stored table and its folds. Warnings are ignored, and an error fails its own unit."""

    def __init__(self, plan: Plan, inputs: JobFiles, allow: Sequence[str], cache: Cache) -> None:
        def read() -> tuple[Problem, FoldSet]:
            with self.settings():
                table = load_table(inputs.table)
                # A copy holds the columns of each type in one array, whose rows are quick to take.
                problem = make_problem(table if is_large(*table.shape) else table.copy(), plan)
            return problem, FoldSet.from_bytes(inputs.folds.read_bytes())

        load_own([plan.metric, *plan.metrics], allow)
        key = plan.model_dump_json(include=_DATA_FIELDS)
        data = cache.get_data(key, read, lambda data: size_of(data[0].X) + _ROW_BYTES * plan.rows)
        super().__init__(plan.model_dump_json(), plan, *data)
        self._inputs, self._allow = inputs, tuple(allow)

    @contextmanager
    def settings(self) -> Iterator[None]:
        with warnings.catch_warnings():
            # A forest installs every filter again for each tree, so one filter is faster than ten.
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
            yield

    def candidate(self, unit: FoldUnit) -> UnfittedCandidate:
        return UnfittedCandidate.in_steps(
            unit, build_pipeline(self.plan, unit.params, allow=self._allow)
        )

    def fitting(self, step: Estimator, rows: Rows) -> FitContext:
        return weighted(step, self.problem.weights_of(rows))

    def training_rows(self, unit: FoldUnit, train: Rows) -> Rows | None:
        return self._sample(train) if unit.score_training else None

    def predict(self, fitted: Estimator, X: Matrix, rows: Rows) -> Predictions:
        return Predictions(rows, self.scorer.respond(fitted, X))

    def result(self, unit: FoldUnit, output: FitOutput, meter: CostMeter) -> UnitResult:
        if isinstance(output, Exception):
            return meter.failure(unit, output)
        fair = (
            Predictions(each.rows, fair_predictions(self.plan, each.responses)) for each in output
        )
        return self._result(unit, list(fair), meter)

    def _result(
        self, unit: FoldUnit, output: list[Predictions], meter: CostMeter, **more: Any
    ) -> UnitResult:
        test, *training = output
        scored = self._scores(unit, test)
        if params := unit.measure_costs_of:
            alone = Selection(members=[Member(trial=unit.key.trial, weight=1.0, params=params)])
            scored["scores"] |= self.measure_costs(unit, alone, meter)
        return meter.result(
            unit,
            **scored,
            predictions=self.packed(unit, test) if unit.keep_predictions else None,
            training_score=self._training_score(training),
            **more,
        )

    def score_selection(self, unit: OuterUnit, meter: CostMeter) -> UnitResult:
        """Fit a search's selection on the training rows of its outer fold, and score it."""
        train, test = self.splits(unit)[unit.key.fold]
        model = self.fit_selection(unit, unit.selection, train, meter)
        responses = self.scorer.respond_fully(model, self.features(test))
        details: dict[str, Any] = {}
        conformal = Adjustments.model_validate(unit.selection.adjustments).conformal
        if conformal and unit.key.purpose == "outer":
            covered = interval_coverage(conformal, self.problem, test, responses["predict"])
            details["coverage"] = [level.model_dump() for level in covered]
        if self.plan.feature_importance:
            meter.begin([unit], fits=0)
            folds = len(self.folds.outer or ()) or 1
            with _only_informing("The features' importance"):
                details["drops"] = score_drops(self.plan, self.problem, model, test, folds)
        return self._result(unit, [Predictions(test, responses)], meter, details=details or None)

    def diagnostics(self, evidence: Evidence, trial: int) -> dict[str, Any] | None:
        """The `details` of the estimate's unit, whose single pick is `trial`."""
        with _only_informing("The diagnostics"):
            found = measure(self.plan, self.problem, self.folds, evidence, trial)
            return _DETAILS.validate_python({"diagnostics": found.model_dump(mode="json")})
        return None

    def refit(self, unit: RefitUnit, meter: CostMeter) -> UnitResult:
        rows = self.folds.inner(FINAL).rows
        sample, score, details = self._sample(rows), None, dict[str, Any]()
        single = Member(trial=unit.key.trial, weight=1.0, params=unit.params)
        selection = unit.selection or Selection(members=[single])
        # The single trial is fitted even if it is no member, to measure what the ensemble costs.
        fitted = self._fit_pipeline(unit, [*selection.members, single], rows, meter)
        model = self._assemble(selection, fitted)

        meter.begin([unit], fits=0)
        model_file, costs = None, {}
        try:
            model_file = self._save(model, sample)
        except Unsavable as reason:
            details["no_model"] = str(reason)
        with suppress(Exception):  # These only inform, so they fail no unit.
            score = self._training_score([self.predict(model, self.features(sample), sample)])
            costs = self._constrained_costs(model, sample, model_file)
            if model_file and len(selection.members) > 1:
                details["costs"] = [
                    self._cost(model, model_file, sample),
                    self._cost(alone := fitted[single.trial], self._save(alone, sample), sample),
                ]
        return meter.result(
            unit, scores=costs, training_score=score, model_file=model_file, details=details or None
        )

    def fit_selection(
        self, unit: Unit, selection: Selection, rows: Rows, meter: CostMeter
    ) -> Pipeline:
        """A selection's model, fitted on these rows."""
        return self._assemble(selection, self._fit_pipeline(unit, selection.members, rows, meter))

    def _fit_pipeline(
        self, unit: Unit, members: list[Member], rows: Rows, meter: CostMeter
    ) -> dict[int, Pipeline]:
        """Each member's fitted pipeline, by trial."""
        built = {m.trial: build_pipeline(self.plan, m.params, allow=self._allow) for m in members}
        fit_members(self, list(built.values()), rows, partial(meter.begin, [unit]))
        return built

    def _assemble(self, selection: Selection, fitted: dict[int, Pipeline]) -> Pipeline:
        pipelines, weights = zip(
            *((fitted[member.trial], member.weight) for member in selection.members), strict=True
        )
        model = as_one_model(pipelines, weights, classifies=bool(self.plan.classes))
        return adjust_model(self.plan, selection.adjustments, model)

    def _cost(self, model: Pipeline, file: str, sample: Rows) -> dict[str, Any]:
        size = (self._inputs.scratch / file).stat().st_size
        return ModelCost(bytes=size, seconds=self._seconds(model, sample)).model_dump()

    def _seconds(self, model: Pipeline, sample: Rows) -> float:
        return predict_seconds(model, self.features(np.resize(sample, TIMED_ROWS)))

    def measure_costs(self, unit: Unit, selection: Selection, meter: CostMeter) -> dict[str, float]:
        """The constrained costs of a selection, fitted on all the rows of the unit's search."""
        rows, file = self.folds.inner(unit.key.search).rows, None
        model, sample = self.fit_selection(unit, selection, rows, meter), self._sample(rows)
        meter.begin([unit], fits=0)
        if MODEL_BYTES in self.plan.constraints:
            with suppress(Unsavable):
                file = self._save(model, sample)
        costs = self._constrained_costs(model, sample, file)
        if file:
            (self._inputs.scratch / file).unlink()
            costs[MODEL_BYTES] = math.ceil(_SIZE_MARGIN * costs[MODEL_BYTES]) + _SPARE_BYTES
        return costs

    def _constrained_costs(
        self, model: Pipeline, sample: Rows, file: str | None
    ) -> dict[str, float]:
        costs: dict[str, float] = {}
        if file and MODEL_BYTES in self.plan.constraints:
            costs[MODEL_BYTES] = (self._inputs.scratch / file).stat().st_size
        if PREDICT_SECONDS in self.plan.constraints:
            costs[PREDICT_SECONDS] = self._seconds(model, sample)
        return costs

    def estimate(self, evidence: Evidence) -> Estimate:
        return answer.estimate(self.plan, self.problem, self.folds, evidence)

    def _save(self, model: Estimator, sample: Rows) -> str:
        """Write the model into the scratch folder, named by its hash, and give that name."""

        def probe(fitted: Estimator) -> list[Any]:
            return list(self.scorer.respond(fitted, self.features(sample)).values())

        save = partial(save_model, model, self.plan, table=self._inputs.table)
        with tempfile.TemporaryDirectory(dir=self._inputs.scratch) as folder:
            path = Path(folder, "model")
            save_checked(model, save, path, self._allow, probe)
            with path.open("rb") as file:
                name = hashlib.file_digest(file, "sha256").hexdigest()
            path.replace(self._inputs.scratch / name)
        return name

    def _sample(self, train: Rows) -> Rows:
        if len(train) <= TRAINING_SAMPLE:
            return train
        rng = np.random.default_rng(self.plan.seed)
        return np.sort(rng.choice(train, TRAINING_SAMPLE, replace=False))

    def _training_score(self, training: list[Predictions]) -> float | None:
        """The mean of the main metric over those sets of rows that have one."""
        scores = []
        for predicted in training:
            with suppress(Exception):  # A training score only informs, so it fails no unit.
                scores.append(_finite(self.plan_scores(predicted))[self.plan.metric])
        return float(np.mean(scores)) if scores else None

    def _scores(self, unit: FoldUnit, test: Predictions) -> dict[str, Any]:
        metric, by_row = self.plan.metric, None
        if self.splits(unit).leave_one_out:
            by_row = self.scorer.score_rows(self.target(test.rows), test.responses)
            if unit.key.purpose == "outer":
                # The estimate pools the outer predictions, so this one row need not have a score.
                return {"scores": {} if by_row is None else _finite({metric: by_row[0]})}
        scores = self.plan_scores(test)
        if by_row is not None:
            scores[metric] = float(np.average(by_row, weights=self.problem.weights_of(test.rows)))
        if metric not in (kept := _finite(scores)):
            raise UndefinedScore(
                f"{metric} is {scores[metric]} on these {len(test.rows):,} test rows. They may "
                "lack a class or any weight, or the predictions may be too large to score."
            )
        return {"scores": kept, "row_scores": None if by_row is None else by_row.tolist()}


@contextmanager
def _only_informing(what: str) -> Iterator[None]:
    """Log an error's kind, since its message may quote the table, and let the unit go on."""
    try:
        yield
    except Exception as error:
        _log.warning("%s could not be worked out: %s", what, type(error).__name__)


def _finite(scores: dict[str, float]) -> dict[str, float]:
    return {name: float(score) for name, score in scores.items() if math.isfinite(score)}

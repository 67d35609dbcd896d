"""Evaluates the units that fit on some rows and score on others."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.jobs import Unit, UnitResult
from tenfold_ml.folds import Splits, subsample
from tenfold_ml.metrics import Responses, pack
from tenfold_worker.evaluation.candidates import Candidate, fingerprint
from tenfold_worker.evaluation.fitting import Outcome, by_shortcut, grouped, respond
from tenfold_worker.evaluation.ledger import Ledger, finite
from tenfold_worker.evaluation.stages import Cache, Split
from tenfold_worker.evaluation.workload import Rows, Workload
from tenfold_worker.sharing import shortcut_for

TRAINING_SAMPLE = 10_000
"""A training score is taken on at most this many rows."""
_TRAINING_SCORES = 20
"""Under leave-one-out, the training score is the mean over at most this many of the fits."""


class UndefinedScore(ValueError):
    """The main metric has no finite value."""


def training_sample(train: Rows, seed: int) -> Rows:
    """The training rows that a training score is taken on."""
    if len(train) <= TRAINING_SAMPLE:
        return train
    return np.sort(np.random.default_rng(seed).choice(train, TRAINING_SAMPLE, replace=False))


def training_score(workload: Workload, rows: Rows, responses: Responses) -> float | None:
    """The main metric on training rows, or None: it only informs, so it fails no unit."""
    with suppress(Exception):
        scores = workload.scorer.score(workload.problem.y[rows], responses, workload.weights(rows))
        return finite(scores).get(workload.metric)
    return None


def _split_key(unit: Unit) -> Hashable:
    search = None if unit.key.purpose == "outer" else unit.key.search
    return search, unit.key.fold, unit.fraction, unit.score_training


class Batch:
    """Units of one workload, evaluated together."""

    def __init__(self, workload: Workload, cache: Cache, ledger: Ledger) -> None:
        self._workload = workload
        self._cache = cache
        self._ledger = ledger

    def results(self, units: Sequence[Unit]) -> Iterator[UnitResult]:
        """One result for each unit."""
        for alike in grouped(units, _split_key):
            candidates = []
            for unit in alike:
                try:
                    candidates.append(self._candidate(unit))
                except Exception as error:
                    yield self._ledger.failure(unit, error)
            waiting = {candidate.unit.key: candidate.unit for candidate in candidates}
            try:
                for result in self._on_one_split(candidates) if candidates else ():
                    del waiting[result.key]
                    yield result
            except Exception as error:  # the split itself cannot be made
                yield from (self._ledger.failure(unit, error) for unit in waiting.values())

    def _candidate(self, unit: Unit) -> Candidate:
        """Built once for all folds: beside a shared fit, building is much of a unit's cost."""
        workload = self._workload
        built = self._cache.get(
            (workload.key, "candidate", fingerprint(unit.params)),
            lambda: Candidate.of(unit, workload.build(unit.params)),
            Candidate.size,
        )
        return replace(built, unit=unit)

    def _on_one_split(self, candidates: list[Candidate]) -> Iterator[UnitResult]:
        unit, folds = candidates[0].unit, self._workload.folds
        splits = folds.outer if unit.key.purpose == "outer" else folds.inner(unit.key.search)
        if splits is None:
            raise ValueError("the study has no outer folds")
        if splits.leave_one_out and unit.key.purpose != "outer":
            yield from self._leave_one_out(splits, candidates)
            return
        split = self._split(unit, splits, unit.key.fold, self._cache)
        for candidate, outcome in respond(split, candidates, self._ledger):
            training = self._training_score(split, outcome)
            first = outcome if isinstance(outcome, Exception) else outcome[0]
            yield self._result(candidate.unit, split.scored[0], first, splits, training)

    def _split(self, unit: Unit, splits: Splits, fold: int, cache: Cache) -> Split:
        workload = self._workload
        train, test = splits[fold]
        if unit.fraction < 1:
            train = subsample(workload.problem, train, unit.fraction, workload.seed)
        training = (training_sample(train, workload.seed),) if unit.score_training else ()
        return Split(workload, cache, (_split_key(unit), fold), train, (test, *training))

    def _training_score(self, split: Split, outcome: Outcome) -> float | None:
        if isinstance(outcome, Exception) or len(outcome) < 2:
            return None
        return training_score(self._workload, split.scored[1], outcome[1])

    def _leave_one_out(self, splits: Splits, candidates: list[Candidate]) -> Iterator[UnitResult]:
        unit, waiting = candidates[0].unit, dict.fromkeys(candidates)
        if unit.fraction == 1 and not unit.score_training:
            for candidate, responses in self._closed_forms(splits.rows, candidates):
                del waiting[candidate]
                yield self._result(candidate.unit, splits.rows, responses, splits)
        if waiting:
            yield from self._row_by_row(splits, list(waiting))

    def _closed_forms(
        self, rows: Rows, candidates: list[Candidate]
    ) -> Iterator[tuple[Candidate, Responses]]:
        # A fitted prefix would be fitted anew without each row, which no closed form here covers.
        bare = [c for c in candidates if not c.prefix]
        for group in grouped(bare, lambda c: c.final_key):
            if shortcut := shortcut_for(type(group[0].final), leave_one_out=True):
                key = "every row", group[0].unit.key.search
                split = Split(self._workload, self._cache, key, rows, (rows,))
                stage = split.stage(group[0], before_fit=lambda: None)
                yield from by_shortcut(shortcut, split, stage, group, self._ledger)

    def _row_by_row(self, splits: Splits, candidates: list[Candidate]) -> Iterator[UnitResult]:
        unit = candidates[0].unit
        parts: dict[Candidate, list[Responses]] = {candidate: [] for candidate in candidates}
        training: dict[Candidate, list[float]] = {candidate: [] for candidate in candidates}
        scoring_training = set(np.linspace(0, len(splits) - 1, _TRAINING_SCORES).astype(int))
        plain, tested = unit.model_copy(update={"score_training": False}), []
        for fold in range(len(splits)):
            split = self._split(
                unit if fold in scoring_training else plain, splits, fold, self._cache
            )
            tested.append(split.scored[0])
            for candidate, outcome in respond(split, list(parts), self._ledger):
                if isinstance(outcome, Exception):
                    del parts[candidate]
                    yield self._ledger.failure(candidate.unit, outcome)
                    continue
                parts[candidate].append(outcome[0])
                if (score := self._training_score(split, outcome)) is not None:
                    training[candidate].append(score)
            if not parts:
                return
        for candidate, rows in parts.items():
            pooled = {method: np.concatenate([row[method] for row in rows]) for method in rows[0]}
            mean = float(np.mean(training[candidate])) if training[candidate] else None
            yield self._result(candidate.unit, np.concatenate(tested), pooled, splits, mean)

    def _result(
        self,
        unit: Unit,
        rows: Rows,
        responses: Responses | Exception,
        splits: Splits,
        training: float | None = None,
    ) -> UnitResult:
        if isinstance(responses, Exception):
            return self._ledger.failure(unit, responses)
        try:
            fields = self._scores(unit, rows, responses, splits.leave_one_out)
            if unit.keep_predictions:
                fields["predictions"] = self._predictions(unit, rows, responses)
            return self._ledger.result(unit, training_score=training, **fields)
        except Exception as error:
            return self._ledger.failure(unit, error)

    def _scores(
        self, unit: Unit, rows: Rows, responses: Responses, leave_one_out: bool
    ) -> dict[str, Any]:
        workload = self._workload
        scorer, metric = workload.scorer, workload.metric
        y, weights = workload.problem.y[rows], workload.weights(rows)
        by_row = scorer.score_rows(y, responses) if leave_one_out else None
        if leave_one_out and unit.key.purpose == "outer":
            # The estimate pools the outer predictions, so this one row need not have a score.
            return {"scores": {} if by_row is None else finite({metric: by_row[0]})}
        scores = scorer.score(y, responses, weights)
        if by_row is not None:
            scores[metric] = float(np.average(by_row, weights=weights))
        if metric not in (kept := finite(scores)):
            raise UndefinedScore(
                f"{metric} is {scores[metric]} on these {len(rows):,} test rows. They may lack a "
                "class or any weight, or the predictions may be too large to score."
            )
        return {"scores": kept, "row_scores": None if by_row is None else by_row.tolist()}

    def _predictions(self, unit: Unit, rows: Rows, responses: Responses) -> bytes:
        if unit.key.purpose == "outer" or self._workload.kept_rows is None:
            return pack(rows, responses)
        kept = self._workload.kept_rows[rows]
        return pack(rows[kept], {method: values[kept] for method, values in responses.items()})

"""A study's kept predictions, arranged by fold with each row once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tenfold.plan import Plan
from tenfold_ml.metrics import Responses, at, joined, unpack
from tenfold_ml.metrics.forms import Array

if TYPE_CHECKING:
    from tenfold_ml.folds import Splits


class FoldPredictions(NamedTuple):
    """Rows, and what a model that was not fitted on them says of them."""

    rows: Array
    folds: Array
    """The fold that tested each row."""
    responses: Responses

    def take(self, which: Array) -> FoldPredictions:
        """Some of the rows."""
        return FoldPredictions(self.rows[which], self.folds[which], at(self.responses, which))


def held_out_folds(
    plan: Plan, splits: Splits, kept: Iterable[bytes | None]
) -> list[FoldPredictions]:
    """The predictions of each fold of the first repeat, from packed ones in the order of folds.

    Under leave-one-out they are pooled into one.
    """
    fold_of, seen = _first_folds(plan, splits), np.zeros(plan.rows, dtype=bool)
    parts = []
    for packed in filter(None, kept):
        rows, responses = unpack(packed)
        first = np.unique(rows, return_index=True)[1]
        part = FoldPredictions(rows, fold_of[rows], responses).take(first[~seen[rows[first]]])
        seen[rows] = True
        if splits.leave_one_out:
            parts.append(part)
        else:
            parts += [part.take(part.folds == fold) for fold in np.unique(part.folds)]
    return [pooled(parts)] if parts and splits.leave_one_out else parts


def pooled(parts: list[FoldPredictions]) -> FoldPredictions:
    """Several folds as one, with the predicted classes and what else all their models gave."""
    return FoldPredictions(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.folds for part in parts]),
        joined([{"predict": predictions_of(part.responses)} | part.responses for part in parts]),
    )


def class_scores(responses: Responses) -> Array | None:
    """A score for each row and class, which rises with the class's chance, if there are any."""
    scores = responses.get("decision_function", responses.get("predict_proba"))
    return np.column_stack([-scores, scores]) if scores is not None and scores.ndim == 1 else scores


def predictions_of(responses: Responses) -> Array:
    """What `predict` gave or, if only scores were kept, the class with the highest."""
    if "predict" in responses or (scores := class_scores(responses)) is None:
        return responses["predict"]
    return np.asarray(scores.argmax(axis=1))


def _first_folds(plan: Plan, splits: Splits) -> Array:
    """For each row of the table, the first fold that tests it."""
    fold_of = np.full(plan.rows, -1)
    if splits.leave_one_out:
        fold_of[splits.rows] = np.arange(len(splits))
        return fold_of
    for fold, (_, test) in enumerate(splits):
        if not len(new := test[fold_of[test] < 0]):
            break
        fold_of[new] = fold
    return fold_of

"""Fits candidates on one split, with as few fits as give exactly their own answers."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from tenfold_ml.metrics import Responses
from tenfold_worker.evaluation.candidates import Candidate
from tenfold_worker.evaluation.ledger import Ledger
from tenfold_worker.evaluation.stages import Split, Stage, private, size_of
from tenfold_worker.sharing import Fold, Shortcut, shortcut_for
from tenfold_worker.sharing.base import Floats

Outcome = list[Responses] | Exception
"""The responses on each of a split's scored sets, or why there are none on the first.

The later sets are training rows, which are left out if they cannot be predicted.
"""

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Items with equal keys together, in the order in which each key first appears."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def respond(
    split: Split, candidates: Sequence[Candidate], ledger: Ledger
) -> Iterator[tuple[Candidate, Outcome]]:
    """Each candidate once, with its outcome."""
    for branch in grouped(candidates, lambda c: (c.takes_array, c.prefix_key)):
        try:
            stage = split.stage(branch[0], partial(ledger.begin, [c.unit for c in branch], 0))
        except Exception as error:
            yield from ((candidate, error) for candidate in branch)
            continue
        for group in grouped(branch, lambda c: c.final_key):
            waiting = dict.fromkeys(group)
            shortcut = shortcut_for(type(group[0].final))
            if shortcut and split.workload.share and len(split.scored) == 1:
                for candidate, responses in by_shortcut(shortcut, split, stage, group, ledger):
                    del waiting[candidate]
                    yield candidate, [responses]
            for candidate in waiting:
                yield candidate, _alone(split, stage, candidate, ledger)


def by_shortcut(
    shortcut: Shortcut, split: Split, stage: Stage, group: Sequence[Candidate], ledger: Ledger
) -> Iterator[tuple[Candidate, Responses]]:
    """The candidates that the shortcut answers. After a fault, the rest are left to fit alone."""
    workload, estimators = split.workload, [candidate.final for candidate in group]

    def begin(members: Sequence[int], fits: int = 1) -> None:
        ledger.begin([group[member].unit for member in members], fits)

    def remember(name: str, make: Callable[[], Floats]) -> Floats:
        return split.cache.get((stage.key, name), make, size_of)

    with suppress(Exception):
        y = workload.problem.y[split.train]
        with workload.fitting(estimators[0], split.train) as params:
            fold = Fold(stage.train, y, params, stage.scored[0], begin, remember)
        for member, stand_in in shortcut(estimators, fold):
            yield group[member], workload.respond(stand_in, fold.X_test, split.scored[0])


def _alone(split: Split, stage: Stage, candidate: Candidate, ledger: Ledger) -> Outcome:
    ledger.begin([candidate.unit])
    workload = split.workload
    (test, rows), *training = zip(stage.scored, split.scored, strict=True)
    try:
        model = copy.deepcopy(candidate.final)
        workload.fit(model, private(stage.train), split.train)
        responses = [workload.respond(model, private(test), rows)]
    except Exception as error:
        return error
    with suppress(Exception):
        responses.extend(workload.respond(model, private(X), rows) for X, rows in training)
    return responses

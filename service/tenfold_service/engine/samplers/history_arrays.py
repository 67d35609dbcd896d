"""A history as NumPy arrays, with a measured or extrapolated loss for each trial."""

from dataclasses import dataclass

import numpy as np

from tenfold_service.engine.samplers.base import Observation
from tenfold_service.engine.samplers.dimensions import Array, Indices, Mask
from tenfold_service.engine.samplers.embedding import Embedding
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.extrapolation import Extrapolation

_IGNORED, _PENDING, _COMPLETE, _PRUNED, _FAILED = range(5)
_STATES = {
    "lost": _IGNORED,
    "pending": _PENDING,
    "complete": _COMPLETE,
    "pruned": _PRUNED,
    "failed": _FAILED,
}
_LARGEST = 1e150
"""Losses are capped here, so that their differences and squares stay finite."""
_REFERENCES = 24
_MAX_CORRECTED = 200


@dataclass(frozen=True)
class TrialLosses:
    """The trials that have a loss, measured or estimated, and those that failed."""

    numbers: Indices
    losses: Array
    errors: Array
    """The standard error of each loss that is an estimate; 0 for a complete trial."""
    complete: int
    """How many are complete; those come first."""
    failed: Indices

    def sample(self, size: int) -> Indices:
        """At most `size` positions, best first: the best half, and the rest evenly by rank."""
        order = np.argsort(self.losses, kind="stable")
        if len(order) <= size:
            return order
        return np.concatenate([order[: size // 2], thinned(order[size // 2 :], size - size // 2)])


def thinned(items: Indices, size: int) -> Indices:
    """At most `size` of the items, evenly spaced."""
    return items if len(items) <= size else items[np.arange(size) * len(items) // size]


class HistoryArrays:
    """A history as arrays by trial number. Lost trials, and any outside the space, are ignored."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.embedding = Embedding(encoding)
        self.rows = np.empty((0, encoding.width))
        self.tried = {
            column: np.zeros(size, dtype=np.intp)
            for column, size in enumerate(encoding.choices.tolist())
            if size > 1
        }
        """For each categorical column, how many trials have each choice."""
        self._trials: list[Observation] = []
        self._outside: set[int] = set()
        self._states = np.empty(0, dtype=np.int8)
        self._losses = np.empty(0)
        self._steps = np.empty(0)
        self._seconds = np.empty(0)

    def record(self, trial: Observation) -> None:
        """Take in a new or changed trial."""
        number = trial.number
        if number == len(self._trials):
            self._append(trial)
        if number in self._outside:
            return
        self._trials[number] = trial
        state = _STATES[trial.state]
        step, loss = trial.curve[-1] if trial.curve else (0, 0.0)
        if state == _PRUNED and not trial.curve:
            state = _FAILED
        if change := (state != _IGNORED) - bool(self._states[number] != _IGNORED):
            for column, counts in self.tried.items():
                if (choice := self.rows[number, column]) == choice:
                    counts[int(choice)] += change
        self._states[number], self._steps[number] = state, step
        self._seconds[number] = trial.seconds or 0.0
        loss = loss if trial.loss is None else trial.loss
        self._losses[number] = min(max(loss, -_LARGEST), _LARGEST)

    def _append(self, trial: Observation) -> None:
        if trial.number == len(self._states):
            more = max(64, trial.number // 2)
            self.rows = np.pad(self.rows, ((0, more), (0, 0)))
            self._states = np.pad(self._states, (0, more))
            self._losses = np.pad(self._losses, (0, more))
            self._steps = np.pad(self._steps, (0, more))
            self._seconds = np.pad(self._seconds, (0, more))
        self._trials.append(trial)
        if (row := self.encoding.encode(trial.params, trial.number)) is None:
            self._outside.add(trial.number)
        else:
            self.rows[trial.number] = row

    def counted(self) -> Indices:
        """The numbers of the trials that are not ignored."""
        return np.flatnonzero(self._states)

    def pending(self) -> Indices:
        """The numbers of the trials that have not ended."""
        return np.flatnonzero(self._states == _PENDING)

    def are_pruned(self, numbers: Indices) -> Mask:
        """Whether each of these trials was pruned."""
        return np.asarray(self._states[numbers] == _PRUNED)

    def timed(self) -> tuple[Indices, Array]:
        """The numbers of the trials whose cost is known, and their seconds."""
        numbers = np.flatnonzero(self._seconds)
        return numbers, self._seconds[numbers]

    def stops(self) -> Array:
        """The step at which each pruned trial stopped."""
        return np.asarray(self._steps[self._states == _PRUNED])

    def saving(self) -> float:
        """The share of a full training that stopping a trial has saved on average, below 1."""
        stops, full = self.stops(), self._steps[self._states == _COMPLETE].max(initial=1)
        return 1 - float(np.clip(stops, 1, full).mean() / full) if len(stops) else 0.0

    def results(self) -> TrialLosses:
        """Complete trials with their losses, then pruned ones with an estimate of theirs."""
        complete = np.flatnonzero(self._states == _COMPLETE)
        pruned = np.flatnonzero(self._states == _PRUNED)
        numbers = np.concatenate([complete, pruned])
        losses, errors = self._losses[numbers], np.zeros(len(numbers))
        if len(pruned) and len(complete):
            losses[len(complete) :], errors[len(complete) :] = self._extrapolate(pruned, complete)
        failed = np.flatnonzero(self._states == _FAILED)
        return TrialLosses(numbers, losses, errors, len(complete), failed)

    def losses_at(self, numbers: Indices, steps: Array) -> Array:
        """Each trial's loss at each step, interpolated; NaN past the end of its curve."""
        losses = np.full((len(numbers), len(steps)), np.nan)
        for position, number in enumerate(numbers.tolist()):
            if curve := self._trials[number].curve:
                reported, values = np.array(curve).T
                values = np.clip(values, -_LARGEST, _LARGEST)
                losses[position] = np.interp(steps, reported, values, right=np.nan)
        return losses

    def _extrapolate(self, pruned: Indices, complete: Indices) -> tuple[Array, Array]:
        """Pruned trials' final losses and their errors; the most promising get the most care."""
        steps, which = np.unique(self._steps[pruned], return_inverse=True)
        references = complete[self._steps[complete] > 0][-_REFERENCES:]
        extrapolation = Extrapolation(self.losses_at(references, steps), self._losses[references])
        losses = self._losses[pruned]
        estimates, errors = extrapolation.by_line(losses, which)
        few = np.argsort(estimates)[:_MAX_CORRECTED]
        places, known = (
            self.embedding(self.rows[each]).places for each in (pruned[few], references)
        )
        estimates[few], errors[few] = extrapolation.near(losses[few], which[few], places, known)
        best = self._losses[complete].min()
        # A partial score never leads: an estimate that beats the best is reflected behind it.
        return best + np.abs(estimates - best), errors

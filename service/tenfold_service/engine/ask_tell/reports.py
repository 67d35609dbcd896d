"""What a client's report means for its runs."""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from tenfold import limits
from tenfold.errors import Conflict, InvalidInput, NotFound, TenfoldError
from tenfold.plan import search_index
from tenfold.trials import Entry, NewTrial, Report, Verdict
from tenfold.wire import Params, canonical
from tenfold_service.engine.ask_tell.leases import own_run
from tenfold_service.engine.ask_tell.named_values import with_one_value
from tenfold_service.engine.ask_tell.search import AskTellSearch
from tenfold_service.engine.growing import GrowingSpace, why_values_differ
from tenfold_service.engine.records import Log, Run, StepValue, Trial

_LOST = "The database has no record of this run, as after a failover. Nothing was stored."
_SAME_MOMENT_SECONDS = 0.001
"""A client may keep a time to the millisecond only, as JavaScript does."""


class Reported(NamedTuple):
    """An entry, with the copies of the trial and the run that it has been applied to."""

    entry: Entry
    trial: Trial
    run: Run
    attempt: int
    params: Params | None
    """The values that the entry asked for."""

    def verdict(self) -> Verdict:
        """The reply to the entry, for the run as it now stands."""
        run, superseded = self.run, self.attempt < self.run.attempt
        is_whole = run.state == self.trial.state == "complete"
        state, reason = run.state, self.trial.reason if is_whole else run.reason
        if superseded and run.is_open:
            state, reason = "pruned", f"Attempt {run.attempt} has taken its place."
        return Verdict(
            trial=self.trial.number,
            state=state,
            reason=reason,
            superseded=superseded,
            params=self.params,
        )


class ReportEffects:
    """A report applied to copies of its trials, so that a bad entry leaves no trace."""

    def __init__(self, searches: Sequence[AskTellSearch], batch: Report, now: float) -> None:
        self._searches = searches
        self._now = now
        self.trials: dict[tuple[int, int], Trial] = {}
        """By search and number."""
        self.steps: dict[tuple[int, int, int | None, int, int], StepValue] = {}
        self.logs: list[Log] = []
        self.space = GrowingSpace(searches)
        self.entries: list[Reported] = []
        self.lost: dict[int, Verdict] = {}
        """By position in the batch: the replies to entries whose runs the database has lost."""
        for index, entry in enumerate(batch.results):
            if self._is_lost(entry):
                self.lost[index] = Verdict(
                    trial=entry.trial, state="pruned", reason=_LOST, superseded=True
                )
                continue
            try:
                self._apply(with_one_value(searches[0].objective, entry))
            except TenfoldError as error:
                raise type(error)(
                    f"results.{index} (trial {entry.trial}): {error} Nothing was stored."
                ) from None

    def _is_lost(self, entry: Entry) -> bool:
        """Whether it names a run that was handed out and is not stored.

        After a failover or a restore, another configuration may have taken the trial's number.
        """
        index = search_index(entry.outer)
        if entry.created_at is None or index >= len(self._searches):
            return False
        if entry.trial >= len(known := self._searches[index].trials):
            return True
        trial = known[entry.trial]
        if abs(trial.created_at - entry.created_at.timestamp()) > _SAME_MOMENT_SECONDS:
            return True
        run = trial if entry.fold is None else trial.run(entry.fold)
        return run is None or (entry.attempt or 0) > run.attempt

    def _apply(self, entry: Entry) -> None:
        trial = self._trial(entry)
        run = self._run(trial, entry.fold)
        attempt = entry.attempt or run.attempt
        if attempt > run.attempt:
            raise InvalidInput(f"it has no attempt {attempt}; its latest is {run.attempt}.")
        mismatch = why_values_differ(trial, entry.used or {})
        calls = {} if mismatch else entry.suggest
        params = self.space.answer(trial, calls, is_last=entry.used is not None)
        self.entries.append(Reported(entry, trial, run, attempt, params or None))
        counts = attempt == run.attempt
        final = run.metrics if run.state == "complete" else None
        is_partial = entry.step is not None or entry.pruned or attempt in (run.stopped or ())
        if final and not is_partial:
            self._check_objectives(final, entry)
        if failure := failure_of(entry) or mismatch:
            self._fail(run, attempt, failure, at_step=entry.step is not None)
        elif entry.value is not None and entry.step is not None:
            point = StepValue(trial.search, trial.number, attempt, entry.step, entry.value)
            self._progress(point._replace(fold=run.fold), entry)
        elif entry.value is not None and not entry.pruned:
            self._finish(run, attempt, entry.value)
            counts = counts or run.state == "complete"
        if counts:
            annotate(trial, run, entry)
            if final and is_partial:  # it comes late, and must not undo the full result's
                run.metrics = (run.metrics or {}) | final
            if entry.log is not None:
                tail = entry.log[-limits.TEXT_CHARACTERS :]
                self.logs.append(Log(trial.search, trial.number, run.fold, tail))
        if attempt == run.attempt and run.is_open:
            if entry.pruned:
                run.prune(self._now, "The objective pruned it.")
                trial.protected = True  # not this study's to revive
            elif entry.release:
                run.release()
        if counts and entry.used is not None and trial.state != "complete":
            self.space.keep_used(trial, entry.used)
            if run.state in ("complete", "pruned"):
                self.space.learn_conditions(trial, ran_to_end=run.state == "complete")

    def _check_objectives(self, known: dict[str, float | None], entry: Entry) -> None:
        for name in self._searches[0].objective.signs:
            if (value := entry.metrics.get(name, known[name])) != known[name]:
                raise Conflict(f"it already has the {name} {known[name]!r}, not {value!r}.")

    def _trial(self, entry: Entry) -> Trial:
        index = search_index(entry.outer)
        if index >= len(self._searches):
            count = len(self._searches) - 1
            raise InvalidInput(f"`outer` is {entry.outer}, but the study has {count} outer folds.")
        known = self._searches[index].trials
        if entry.trial >= len(known):
            raise NotFound(f"there is no such trial; the study has {len(known)}, numbered from 0.")
        if (key := (index, entry.trial)) not in self.trials:
            self.trials[key] = trial = copy(known[entry.trial])
            trial.runs = trial.runs and [copy(run) for run in trial.runs]
        return self.trials[key]

    def _run(self, trial: Trial, fold: int | None) -> Run:
        if not self._searches[trial.search].spec.folds and not fold:
            return own_run(trial, None)
        if fold is None:
            raise InvalidInput("the study has folds, so give the `fold` that was suggested.")
        if (run := trial.run(fold)) is None:
            raise InvalidInput(
                f"its fold {fold} has not been handed out. Give `fold` and `outer` as suggested."
            )
        return run

    def _progress(self, point: StepValue, entry: Entry) -> None:
        key = point.search, point.number, point.fold, point.attempt, point.step
        curve = self._searches[point.search].curve(point.number, point.fold)
        known = self.steps.get(key) or curve.at(point.attempt, point.step)
        metrics = ((known and known.metrics) or {}) | _finite(entry.metrics)
        if (point := point._replace(metrics=metrics or None)) != known:
            self.steps[key] = point

    def _finish(self, run: Run, attempt: int, value: float) -> None:
        if attempt in (run.stopped or ()):  # so this is the score of a partial training
            run.partial_value = value if attempt == run.attempt else run.partial_value
        elif run.state == "complete":
            if run.value != value:
                raise Conflict(f"it already has the value {run.value!r}, not {value!r}.")
        elif run.state != "failed" or run.abandoned or run.overdue or attempt != run.attempt:
            run.complete(self._now, value)
        else:
            raise Conflict(f"it was already reported as failed ({run.reason}).")

    def _fail(self, run: Run, attempt: int, reason: str, *, at_step: bool) -> None:
        if attempt != run.attempt:
            return  # a later attempt may yet succeed
        if run.state == "complete" and not at_step:
            raise Conflict(f"it already has the value {run.value!r}, so it cannot fail.")
        if run.is_open or (run.abandoned and run.state == "failed"):
            run.fail(self._now, reason)


def failure_of(given: Entry | NewTrial) -> str | None:
    """Why the trial failed, if it did."""
    if given.error is not None:
        text, half = given.error or "No reason was given.", limits.TEXT_CHARACTERS // 2
        return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"
    if given.value is not None and not math.isfinite(given.value):
        return f"The value was {given.value}, which is not a finite number."
    return None


def _finite(metrics: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in metrics.items()}


def annotate(trial: Trial, measured: Run | Trial, given: Entry | NewTrial) -> None:
    """Merge further metrics into those of what was `measured`, and attributes into a trial's."""
    if given.metrics:
        measured.metrics = (measured.metrics or {}) | _finite(given.metrics)
        if len(measured.metrics) > limits.PARAMETERS:
            raise InvalidInput(f"a trial may have {limits.PARAMETERS:,} metrics.")
    if given.attributes:
        trial.attributes = (trial.attributes or {}) | given.attributes
        if len(canonical(trial.attributes)) > limits.ATTRIBUTE_BYTES:
            raise InvalidInput(f"its attributes may take {limits.ATTRIBUTE_BYTES:,} bytes as JSON.")

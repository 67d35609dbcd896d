"""Taking in what clients report."""

import math
import time
from copy import copy

from sqlalchemy import Connection

from tenfold import limits
from tenfold.errors import Conflict, InvalidInput, NotFound, TenfoldError
from tenfold.trials import Entry, NewTrial, Report, Verdict, Verdicts
from tenfold.wire import canonical
from tenfold_service.storage.records import StepValue, Trial
from tenfold_service.studies.ask_tell.study import AskTellStudy, as_ask_tell
from tenfold_service.studies.live import LiveStudy


def report(live: LiveStudy, connection: Connection, batch: Report) -> Verdicts:
    """Stage a batch whole, or refuse it and name the entry at fault."""
    study, now = as_ask_tell(live), time.time()
    draft = _Draft(study, now)
    for index, entry in enumerate(batch.results):
        try:
            draft.apply(entry)
        except TenfoldError as error:
            raise type(error)(
                f"results.{index} (trial {entry.trial}): {error} Nothing was stored."
            ) from None
    draft.stage()
    study.settle(connection, now)
    trials = [study.final.trials[entry.trial] for entry in batch.results]
    return Verdicts(
        results=[Verdict(trial=t.number, state=t.state, reason=t.reason) for t in trials]
    )


class _Draft:
    """A batch's effects on copies of its trials, so that a bad entry leaves no trace."""

    def __init__(self, study: AskTellStudy, now: float) -> None:
        self._study = study
        self._now = now
        self._trials: dict[int, Trial] = {}
        self._steps: dict[tuple[int, int, int], float] = {}
        self._heard: set[int] = set()
        """Trials whose current attempt has shown that it is alive."""

    def apply(self, entry: Entry) -> None:
        trial = self._trial(entry.trial)
        attempt = entry.attempt or trial.attempt
        if attempt > trial.attempt:
            raise InvalidInput(f"it has no attempt {attempt}; its latest is {trial.attempt}.")
        if attempt == trial.attempt:
            self._heard.add(trial.number)
        counts = attempt == trial.attempt
        if failure := failure_of(entry):
            self._fail(trial, attempt, failure, at_step=entry.step is not None)
        elif entry.value is not None and entry.step is not None:
            self._progress(trial, attempt, entry.step, entry.value)
        elif entry.value is not None:
            self._finish(trial, attempt, entry.value)
            counts = counts or trial.state == "complete"
        if counts:
            annotate(trial, entry)
        if entry.release and attempt == trial.attempt and trial.is_open:
            trial.state, trial.lease_ends = "queued", None
            self._heard.discard(trial.number)

    def stage(self) -> None:
        study, search = self._study, self._study.final
        for (number, attempt, step), value in self._steps.items():
            study.save_step(StepValue(0, number, attempt, step, value))
        with_steps = {number for number, _, _ in self._steps}
        for number, trial in self._trials.items():
            before = search.trials[number]
            alive = number in self._heard and trial.is_open and trial.lease_seconds is not None
            if alive and trial.state == "queued" and self._may_go_on(trial):
                trial.state = "running"
            changed = trial != before or number in with_steps
            if changed:
                study.save(trial)
            if alive and trial.state == "running":
                study.lease(search.trials[number], self._now)
                if not changed:
                    study.save_lease(before)
            if trial.is_open and trial.step != before.step:
                self._review(trial, -1 if before.step is None else before.step)

    def _may_go_on(self, trial: Trial) -> bool:
        """Whether a trial whose lease ran out may be left with its client after all."""
        return not trial.protected and self._study.room_to_run() > 0

    def _review(self, trial: Trial, after: int) -> None:
        pruner, search = self._study.pruner, self._study.final
        if pruner is None or trial.protected:
            return
        if reason := pruner.review(search.history(), trial.number, after):
            trial.end("pruned", self._now, reason)
            self._study.save(trial)

    def _trial(self, number: int) -> Trial:
        known = self._study.final.trials
        if number >= len(known):
            raise NotFound(f"there is no such trial; the study has {len(known)}, numbered from 0.")
        return self._trials.setdefault(number, copy(known[number]))

    def _progress(self, trial: Trial, attempt: int, step: int, value: float) -> None:
        key = trial.number, attempt, step
        known = self._steps.get(key, self._study.final.curve(trial.number, attempt).get(step))
        if known is not None:
            if known != value:
                raise Conflict(f"step {step} already has the value {known!r}, not {value!r}.")
            return
        self._steps[key] = value
        if trial.state == "pruned":  # it is now told to stop, so no final value can be a full one
            trial.abandoned = False
        if attempt == trial.attempt and (trial.step is None or step > trial.step):
            trial.step, trial.partial_value = step, value

    def _finish(self, trial: Trial, attempt: int, value: float) -> None:
        if trial.state == "complete":
            if trial.value != value:
                raise Conflict(f"it already has the value {trial.value!r}, not {value!r}.")
        elif trial.is_open or trial.abandoned or attempt != trial.attempt:
            trial.end("complete", self._now)
            trial.value = value
        elif trial.state == "failed":
            raise Conflict(f"it was already reported as failed ({trial.reason}).")
        else:  # it was told to stop, so this is the score of a partial training
            trial.partial_value = value

    def _fail(self, trial: Trial, attempt: int, reason: str, *, at_step: bool) -> None:
        if attempt != trial.attempt:
            return  # a later attempt may yet succeed
        if trial.state == "complete" and not at_step:
            raise Conflict(f"it already has the value {trial.value!r}, so it cannot fail.")
        if trial.is_open or (trial.abandoned and trial.state == "failed"):
            trial.end("failed", self._now, reason)


def failure_of(outcome: Entry | NewTrial) -> str | None:
    """Why the trial failed, if it did."""
    if outcome.error is not None:
        text, half = outcome.error or "No reason was given.", limits.TEXT_CHARACTERS // 2
        return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"
    if outcome.value is not None and not math.isfinite(outcome.value):
        return f"The value was {outcome.value}, which is not a finite number."
    return None


def annotate(trial: Trial, outcome: Entry | NewTrial) -> None:
    """Merge further metrics and attributes into a trial's."""
    if outcome.metrics:
        finite = {name: v if math.isfinite(v) else None for name, v in outcome.metrics.items()}
        trial.metrics = (trial.metrics or {}) | finite
        if len(trial.metrics) > limits.PARAMETERS:
            raise InvalidInput(f"a trial may have {limits.PARAMETERS:,} metrics.")
    if outcome.attributes:
        trial.attributes = (trial.attributes or {}) | outcome.attributes
        if len(canonical(trial.attributes)) > limits.ATTRIBUTE_BYTES:
            raise InvalidInput(f"its attributes may take {limits.ATTRIBUTE_BYTES:,} bytes as JSON.")

"""The loop behind `Study.optimize`."""

import logging
import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from tqdm import tqdm

from tenfold.client.interruptions import Interruptions
from tenfold.client.optuna_names import is_trial_pruned
from tenfold.client.trial import Pruned, Trial
from tenfold.client.values import Value
from tenfold.errors import Conflict, InvalidInput, TenfoldError, Unavailable
from tenfold.plan import search_index
from tenfold.studies import StudyInfo

if TYPE_CHECKING:
    from tenfold.client.study import Study

log = logging.getLogger("tenfold.client")

Objective = Callable[[Trial], Value | None]
Callback = Callable[["Study", Trial], object]

_WAYS_ON = {
    "complete": "To run more, raise its budget, as in study.change(budget={more}), "
    "widen its space, or give the study a new name.",
    "failed": "Mend the cause, and call study.resume(retry_failed=True).",
    "cancelled": "To search again, give the study a new name.",
}


class OptimizeLoop:
    """Asks, runs the objective and tells, and keeps the count of failures and the progress bar."""

    def __init__(
        self,
        study: "Study",
        objective: Objective,
        failures_in_a_row: int,
        callbacks: Sequence[Callback],
    ) -> None:
        self._study = study
        self._objective = objective
        self._allowed = failures_in_a_row
        self._callbacks = callbacks
        self._interruptions = Interruptions()
        self._stops = study._stops
        self._streak = 0
        self._failure: tuple[str, Exception | None] = "", None
        self._ran = 0
        searches = 1 + (study._spec.outer_folds or 0)
        self._started, self._highest = [0] * searches, [0] * searches
        self._last_trials: list[int | None] = [None] * searches
        """For each search in which this call has started all its trials, the last one's number."""

    def run(self, trials: int | None, seconds: float | None, progress: bool | None) -> None:
        """Until nothing is left to run, or this many trials or seconds are spent."""
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        info = self._study.info()
        self._study._spec = info.spec
        best, better = info.best_value, max if info.spec.maximizes else min
        values_compare = not (info.spec.has_runs or info.spec.constraints)
        with _progress_bar(info, trials, progress) as bar, self._interruptions.handled():
            while self._goes_on(trials) and (trial := self._next(deadline)):
                self._run_trial(trial)
                if trial.value is not None and values_compare:
                    best = trial.value if best is None else better(best, trial.value)
                    bar.set_postfix_str(f"best {best:.6g}", refresh=False)
                bar.update(self._count(trial, trials))
                for callback in self._callbacks:
                    callback(self._study, trial)
                if self._streak >= self._allowed:
                    self._give_up()
        if self._streak and self._streak == self._ran and not self._study.info().counts.complete:
            self._give_up()

    def _goes_on(self, trials: int | None) -> bool:
        """Trials that have all been started may still have runs to come."""
        return trials != 0 and (None in self._last_trials or self._study._spec.has_runs)

    def _count(self, run: Trial, trials: int | None) -> bool:
        """Count a run if it is the first of its trial, and say whether it is."""
        search = search_index(run.outer)
        if is_first := not run.fold and self._last_trials[search] is None:
            self._started[search] += 1
            self._highest[search] = max(self._highest[search], run.number)
            if self._started[search] == trials:
                self._last_trials[search] = self._highest[search]
        return is_first

    def _next(self, deadline: float) -> Trial | None:
        self._interruptions.exit_if_terminated()
        if (left := deadline - time.monotonic()) <= 0 or self._study._stops != self._stops:
            return None
        is_limited = any(last is not None for last in self._last_trials)
        further = {"last_trials": self._last_trials} if is_limited else {}
        try:
            trial = next(iter(self._study._ask(1, left, None, **further)), None)
        except TimeoutError:
            return None
        if trial is None and not self._ran:
            _explain_idleness(self._study.info())
        return trial

    def _run_trial(self, trial: Trial) -> None:
        error, where = None, {"study": trial.study, "trial": trial.number}
        trial._in_objective, trial._on_lost = True, self._interruptions.lost
        try:
            error = self._evaluate(trial)
        except Conflict as conflict:  # another attempt's value came first
            log.warning("%s", conflict, extra=where)
        except BaseException:
            if not trial.ended:
                trial.release()
            raise
        finally:
            trial._in_objective, trial._on_lost = False, None
            self._study._leases.drop(trial)
        self._ran += 1
        if trial.state != "failed":
            self._streak = 0
            return
        self._streak += 1
        self._failure = str(trial.reason).partition("\n")[0], error
        study = trial.study if trial.outer is None else f"outer fold {trial.outer} of {trial.study}"
        what = f"Trial {trial.number}" + ("" if trial.fold is None else f", fold {trial.fold},")
        log.warning("%s of %s failed: %s", what, study, trial.reason, extra=where)

    def _call_objective(self, trial: Trial) -> Value | None:
        try:
            self._interruptions.trial = trial
            return self._objective(trial)
        finally:
            self._interruptions.trial = None
            self._interruptions.exit_if_terminated()  # what it returns then is no full result

    def _evaluate(self, trial: Trial) -> Exception | None:
        """Runs the objective and reports how it ended. Gives the exception that failed it."""
        try:
            returned = self._call_objective(trial)
            if returned is None and trial.ended:
                return None
            if returned is None:
                raise InvalidInput("the objective returned None; return the value to optimize")
            entry = self._study._value_fields(returned, "the objective's value")
        except Unavailable:  # not the fault of the parameters
            raise
        except Exception as error:
            if trial.values is not None:  # a fault after its own `tell`, which no trial can record
                raise
            if trial.ended:  # Pruned, perhaps as wrapped by the framework whose callback raised it
                return None
            if isinstance(error, Pruned) or is_trial_pruned(error):
                trial.prune()
                return None
            trial.fail(error)
            return error
        try:
            if not trial._cut_short:
                trial._send(entry)
        except TenfoldError as error:
            value = entry.get("value", entry.get("values"))
            error.args = (f"{error}\nNot stored: the value {value!r} of trial {trial.number}.",)
            raise
        return None

    def _give_up(self) -> None:
        reason, error = self._failure
        count = "its only trial" if self._streak == 1 else f"{self._streak} trials in a row"
        raise TenfoldError(
            f"The objective failed {count}, the last time with: {reason.rstrip('.')}. "
            "Fix it, or raise `failures_in_a_row` if so many are to be expected."
        ) from error


def _explain_idleness(info: StudyInfo) -> None:
    why = "All that is left is running elsewhere. A dead client's trial comes back with its lease."
    if way_on := _WAYS_ON.get(info.state):
        why = f"It has ended: {info.reason} {way_on.format(more=_larger_budget(info))}"
    log.warning("No trial of %s was run. %s", info.name, why, extra={"study": info.name})


def _larger_budget(info: StudyInfo) -> str:
    """A change of the limit that has ended a study, as Python."""
    budget, reason = info.spec.budget, info.reason or ""
    if "reached the target" in reason:
        return '{"target": None}'
    if budget.plateau and "budget.plateau" in reason:
        return f'{{"plateau": {2 * budget.plateau}}}'
    if budget.seconds and "seconds is spent" in reason:
        return f'{{"seconds": {2 * budget.seconds:g}}}'
    return f'{{"trials": {2 * info.counts.total}}}'


def _progress_bar(info: StudyInfo, trials: int | None, shown: bool | None) -> "tqdm[NoReturn]":
    spec, total = info.spec, trials
    if spec.budget.trials:
        left = spec.budget.trials - info.counts.total + info.counts.queued
        total = left if trials is None else min(trials, left)
    total = total and total * (1 + (spec.outer_folds or 0))
    if shown is None:
        shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return tqdm(desc=info.name, total=total, unit="trial", disable=not shown)

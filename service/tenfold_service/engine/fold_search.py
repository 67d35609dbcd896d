"""How the results of folds move a trial on, for tables and for users' own code alike."""

import math
from abc import abstractmethod

import numpy as np

from tenfold.jobs import UnitKey
from tenfold.space import Space
from tenfold.spec import StudySpec
from tenfold_service.engine.fidelity import Fidelity
from tenfold_service.engine.pruners import make_rungs
from tenfold_service.engine.records import StepValue, Trial, UnitRecord
from tenfold_service.engine.samplers import Observation
from tenfold_service.engine.search import Search

_STANDARD_ERRORS = 0.5


class FoldSearch(Search):
    """A search that takes each trial from rung to rung. A trial's value is its folds' mean.

    A subclass says who runs the folds: workers (`TableSearch`) or clients (`AskTellSearch`, whose
    trials have one fold unless the study asks for more).
    """

    waits_for_every_fold = False
    """A trial with a failed fold ends only once its other folds have."""

    def __init__(
        self, index: int, spec: StudySpec, space: Space, fidelity: Fidelity, metric: str
    ) -> None:
        """`metric` names the value among a result's scores."""
        super().__init__(index, spec, space, make_rungs(fidelity.pruner_spec))
        self.fidelity = fidelity
        self._metric = metric

    @abstractmethod
    def results_at(self, trial: Trial, step: int) -> tuple[list[UnitRecord], list[UnitKey]]:
        """The results that have come for a step, and the units that are missing."""

    def next_step(self, trial: Trial, step: int | None) -> int:
        """The trial's next rung, or else the step at which it is complete."""
        return next((r for r in self.rungs_of(trial) if r > (step or 0)), self.fidelity.max_step)

    def take_step(self, trial: Trial, now: float) -> bool:
        """Take an open trial through its next step; whether its results allowed that."""
        step, before = self.next_step(trial, trial.step), trial.step or 0
        done, missing = self.results_at(trial, step)
        failure = next((unit for unit in done if unit.error), None)
        if any(unit.fatal for unit in done):
            return False  # the worker's fault, not the candidate's: it stops the whole study
        if missing and (failure is None or self.waits_for_every_fold):
            return False
        if failure and failure.error:
            trial.fail(now, failure.error)
            trial.worker = failure.worker
        elif step < self.fidelity.max_step and not self.is_its_turn(trial, step):
            return False
        elif not math.isfinite(value := self.mean(done)):
            trial.fail(now, f"Its mean {self._metric or 'value'} is not a finite number.")
        elif huge := [n for n in self.objective.signs if not math.isfinite(self.mean(done, n))]:
            trial.fail(now, f"Its mean {huge[0]} is not a finite number.")
        else:
            self.note_scores(trial, step, value, done)
            if step == self.fidelity.max_step:
                trial.complete(now, value)
        self.save(trial)
        if trial.is_open:
            self.prune_if_behind(trial, before, now)
        return True

    def is_its_turn(self, trial: Trial, rung: int) -> bool:
        """Whether a trial that has reached a rung may be judged there yet."""
        return True

    def note_scores(self, trial: Trial, step: int, value: float, done: list[UnitRecord]) -> None:
        """Write the scores of a step into its trial."""
        trial.step, trial.partial_value, trial.worker = step, value, done[-1].worker
        trial.fold_scores = [unit.scores[self._metric] for unit in done]
        trial.metrics = self.metrics_of(trial, done)
        if self.fidelity.pruner_spec.type != "none":
            self.save_step(
                StepValue(self.index, trial.number, trial.attempt, step, value, None, trial.metrics)
            )

    def metrics_of(self, trial: Trial, done: list[UnitRecord]) -> dict[str, float | None]:
        """A trial's further metrics, given these results. One that any result lacks is None."""
        means = {metric: self.mean(done, metric) for metric in self.further_metrics(done)}
        return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}

    @abstractmethod
    def further_metrics(self, done: list[UnitRecord]) -> list[str]:
        """The names of the scores whose means a trial keeps beside its value."""

    def mean(self, done: list[UnitRecord], metric: str | None = None) -> float:
        """The mean of the value, or of a further metric. NaN if a result lacks it."""
        scores = [unit.scores.get(metric or self._metric, math.nan) for unit in done]
        if len(scores) == 1:
            return scores[0]
        # NumPy's sum, as in GridSearchCV: the last bit decides ties.
        with np.errstate(over="ignore"):
            return float(np.mean(scores))

    def leader_for(self, number: int) -> Trial | None:
        """The complete trial that this one must keep up with."""
        return self.best

    def keeps_up_with_leader(self, trial: Observation, folds: int, _: object) -> bool:
        """A rule that spares a trial within half a standard error of the leader on the same folds.

        A sampler that learns crowds its trials around the best one, closer than a few folds can
        tell apart. A quota would stop most of those for a quirk of the first fold, often the very
        best among them, and the sampler would learn to tune for that fold.
        """
        if (leader := self.leader_for(trial.number)) is None or not leader.fold_scores:
            return False
        losses = [self.objective.loss(score) for score in leader.fold_scores]
        with np.errstate(over="ignore", invalid="ignore"):
            error = np.std(losses, ddof=1) / math.sqrt(len(losses))
            return bool(trial.latest_loss <= np.mean(losses[:folds]) + _STANDARD_ERRORS * error)

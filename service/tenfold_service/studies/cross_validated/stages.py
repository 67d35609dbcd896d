"""What a step means in a cross-validated study: more folds, more rows, or more of a parameter."""

from collections.abc import Sequence

from tenfold.errors import InvalidInput
from tenfold.jobs import Unit, UnitKey
from tenfold.plan import FINAL, Plan
from tenfold.space import Space
from tenfold.spec import PrunerSpec
from tenfold.wire import Params
from tenfold_service.pruners import make_pruner
from tenfold_service.storage.records import Trial

_FEWEST_ROWS = 40


class Stages:
    """The units that take one search's trials from rung to rung."""

    def __init__(self, plan: Plan, search: int, pruner: PrunerSpec, space: Space) -> None:
        self._folds = plan.units[search]
        self._resource = "folds" if pruner.type == "none" else pruner.resource
        self.max_step = _max_step(plan, pruner, self._resource, self._folds)
        min_step = pruner.min_step or (1 if self._resource in ("folds", "rows") else None)
        settled = pruner.model_copy(update={"max_step": self.max_step, "min_step": min_step})
        self.pruner = make_pruner(settled, space) if self.max_step > 1 else None
        self.spares_contenders = self.by_folds and pruner.type == "halving"
        """Hyperband has its brackets to make up for a misleading first fold."""

    @property
    def by_folds(self) -> bool:
        """Whether a step is a fold, so that a promoted trial reuses those it has done."""
        return self._resource == "folds"

    def fixed_params(self) -> Params:
        """What every fully trained trial has beside the parameters that were sampled."""
        return {} if self._resource in ("folds", "rows") else {self._resource: self.max_step}

    def rungs(self, trial: Trial) -> Sequence[int]:
        """The steps at which this trial is judged."""
        return () if self.pruner is None or trial.protected else self.pruner.rungs(trial.number)

    def step_after(self, trial: Trial, step: int | None) -> int:
        """The trial's next rung, or else the full budget."""
        return next((rung for rung in self.rungs(trial) if rung > (step or 0)), self.max_step)

    def keys(self, trial: Trial, step: int) -> list[UnitKey]:
        """The units whose mean is the trial's value at this step."""
        folds = step if self.by_folds else self._folds
        budget = 0 if self.by_folds or step == self.max_step else step
        return [UnitKey("search", trial.search, trial.number, f, budget) for f in range(folds)]

    def unit(self, key: UnitKey, params: Params, keep_predictions: bool) -> Unit:
        """What a worker is told to do for a key."""
        unit = Unit(
            key=key, params=params, keep_predictions=keep_predictions and key.search == FINAL
        )
        if key.step and self._resource == "rows":
            unit.fraction = key.step / self.max_step
        elif key.step:
            unit.params = params | {self._resource: key.step}
        return unit


def _max_step(plan: Plan, pruner: PrunerSpec, resource: str, folds: int) -> int:
    if resource == "folds":
        if pruner.type != "none" and pruner.max_step not in (None, folds):
            raise InvalidInput(
                f"pruner.max_step: a step is a fold here, and there are {folds}; leave it out, "
                "or set pruner.resource to `rows` or a parameter's name"
            )
        return folds
    if pruner.max_step is not None:
        return pruner.max_step
    if resource != "rows":
        raise InvalidInput(f"pruner.max_step: give the value of {resource} that is a full fit")
    steps = pruner.factor
    while steps < pruner.factor**3 and plan.rows / (steps * pruner.factor) >= _FEWEST_ROWS:
        steps *= pruner.factor
    return steps

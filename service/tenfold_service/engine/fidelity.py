"""What a pruner's step means, for trials that are scored fold by fold."""

from tenfold.errors import InvalidInput
from tenfold.jobs import FoldUnit, UnitKey
from tenfold.spec import PrunerSpec
from tenfold.wire import Params
from tenfold_service.engine.records import Trial

_MIN_ROWS = 40


class Fidelity:
    """How much work a trial has had at each step: more folds, more rows, or more of a parameter."""

    def __init__(self, folds: int, pruner: PrunerSpec, rows: int = 0) -> None:
        self.folds = folds
        self._resource = "folds" if pruner.type == "none" else pruner.resource
        self.by_folds = self._resource == "folds"
        """A step is a fold, so that a trial that goes on reuses the folds that it has done."""
        self.max_step = _max_step(pruner, self._resource, folds, rows)
        is_parameter = self._resource not in ("folds", "rows")
        self.fixed_params: Params = {self._resource: self.max_step} if is_parameter else {}
        """What every fully trained trial has, beside the parameters that were sampled."""
        min_step = pruner.min_step or (None if is_parameter else 1)
        steps = {"min_step": min_step, "max_step": self.max_step}
        self.pruner_spec = pruner.model_copy(
            update=steps if self.max_step > 1 else {"type": "none"}
        )
        """The pruner's spec, with its first and last steps filled in."""

    def keys(self, trial: Trial, step: int) -> list[UnitKey]:
        """The units whose mean is the trial's value at this step."""
        folds = step if self.by_folds else self.folds
        reduced = 0 if self.by_folds or step == self.max_step else step
        return [UnitKey("search", trial.search, trial.number, f, reduced) for f in range(folds)]

    def step_of(self, key: UnitKey) -> int:
        """The first step whose value takes this unit in."""
        return key.fold + 1 if self.by_folds else key.step or self.max_step

    def unit(self, key: UnitKey, params: Params, keep_predictions: bool) -> FoldUnit:
        """What a worker is told to do for a key."""
        unit = FoldUnit(key=key, params=params, keep_predictions=keep_predictions)
        if key.step and self._resource == "rows":
            unit.fraction = key.step / self.max_step
        elif key.step:
            unit.params = params | {self._resource: key.step}
        return unit


def _max_step(pruner: PrunerSpec, resource: str, folds: int, rows: int) -> int:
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
    while steps < pruner.factor**3 and rows / (steps * pruner.factor) >= _MIN_ROWS:
        steps *= pruner.factor
    return steps

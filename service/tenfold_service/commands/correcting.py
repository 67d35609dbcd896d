"""What a change of space, sampler or pruner does to the trials that a study already has."""

from tenfold.errors import Conflict
from tenfold.wire import Params
from tenfold_service.commands.spaces import is_outside, past_params
from tenfold_service.engine import AnyStudy, CrossValidatedStudy
from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers import History
from tenfold_service.storage.stored_study import StoredStudy

NARROWED = (
    "The space was narrowed after trials had run. If their scores guided that choice, the estimate "
    "does not allow for it."
)


def require_correctable(study: AnyStudy) -> None:
    """Raise Conflict for SearchCV's study, whose candidates and results its caller holds."""
    if isinstance(study, CrossValidatedStudy) and not study.plan.has_table:
        raise Conflict(
            f"{study.name} was made by SearchCV, so its candidates and results cannot be changed. "
            "Fit another search."
        )


class Correction:
    """A change of what a study searches, checked against its history before it is locked."""

    def __init__(self, old: AnyStudy, new: AnyStudy) -> None:
        """`new` has the changed spec, and no trials. A change that cannot be made raises here."""
        self._old, self._new = old, new
        self._sampler = new.final.sampler.describe(History())  # refuses too large a grid
        self._read = [0] * len(old.searches)
        self._gained: dict[tuple[int, int], Params] = {}
        self.narrows = False
        """Whether a trial of the old space lies outside the new one."""
        _require_same_steps(old, new)
        self._read_new_trials()

    def apply(self, stored: StoredStudy) -> None:
        """Give past trials their past values, and drop the queued ones that no longer fit."""
        old, new = self._old, self._new
        self._read_new_trials()
        for (index, number), values in self._gained.items():
            trial = old.searches[index].trials[number]
            trial.params = trial.params | values | trial.params
            old.searches[index].save(trial)
        if self._gained:
            stored.invalidate()  # samplers have read these trials
        for search in old.searches:
            search.exhausted = False
            for trial in [search.trials[number] for number in sorted(search.queued)]:
                if self._is_left_out(trial):
                    trial.prune(old.now, "The space was narrowed before it ran.", abandoned=True)
                    trial.stop_runs(old.now)
                    trial.protected = True  # never to be revived
                    search.save(trial)
        if old.spec.sampler != new.spec.sampler:
            old.status.sampler = self._sampler

    def _read_new_trials(self) -> None:
        old, new = self._old, self._new
        unread = [t for s in old.searches for t in s.trials[self._read[s.index] :]]
        self._read = [len(search.trials) for search in old.searches]
        self._gained |= {(t.search, t.number): gain for t, gain in past_params(old, new, unread)}
        self.narrows = self.narrows or any(map(self._is_left_out, unread))

    def _is_left_out(self, trial: Trial) -> bool:
        return is_outside(self._new, trial.params) and not is_outside(self._old, trial.params)


def _require_same_steps(old: AnyStudy, new: AnyStudy) -> None:
    """A cross-validated study stores its scores by step, so a step must keep its meaning."""
    if not isinstance(old, CrossValidatedStudy):
        return
    before, after = (
        (each.by_folds, each.max_step, each.fixed_params)
        for each in (old.final.fidelity, new.final.fidelity)
    )
    if before != after:
        raise Conflict(
            "pruner: past trials were scored in other steps. Keep `resource` and `max_step` "
            f"({old.final.fidelity.max_step}), or make a new study with `start_from: [{old.name}]`."
        )

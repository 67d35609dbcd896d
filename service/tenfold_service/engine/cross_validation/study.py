"""A cross-validated study: from the results so far to the next units, or to its end."""

import math
from collections.abc import Callable, Container, Hashable, Iterable, Iterator

from tenfold.jobs import Evidence, FoldUnit, KeptPredictions, Purpose, Unit, UnitKey
from tenfold.plan import FINAL, Plan
from tenfold.result import Result
from tenfold.spec import StudySpec
from tenfold_ml.axes import sharing_key
from tenfold_service.engine.cross_validation.bundling import PendingUnit
from tenfold_service.engine.cross_validation.costs import Costs
from tenfold_service.engine.cross_validation.final_tasks import FinalTasks
from tenfold_service.engine.cross_validation.portfolio import owed
from tenfold_service.engine.cross_validation.search import TableSearch
from tenfold_service.engine.cross_validation.space import joint_space
from tenfold_service.engine.cross_validation.window import SamplerCall
from tenfold_service.engine.records import Trial, UnitRecord
from tenfold_service.engine.samplers import grid_size
from tenfold_service.engine.study import Ending, Study

_SEARCHES_AT_ONCE = 16
_DEFAULTS_TRIED = (
    "The default candidates have all been tried. Raise the budget to tune them further."
)


class CrossValidatedStudy(Study[TableSearch]):
    """A study with one search on all rows, and one more inside each outer fold.

    Its driver repeats: `record` the results that have come, `advance`, `run_samplers` while they
    have work, and hand out what `pending_units` names, through `start`.
    """

    def __init__(self, name: str, spec: StudySpec, plan: Plan) -> None:
        space, self._costs = joint_space(plan), Costs(plan)
        size = len(plan.listed) or math.inf
        if spec.sampler.type == "grid" and not plan.listed:
            size = grid_size(spec.sampler, space)
        indices = range(len(plan.units))
        searches = [TableSearch(index, spec, plan, space, size, self._costs) for index in indices]
        super().__init__(name, spec, searches)
        self.plan = plan
        self.done: set[UnitKey] = set()
        """The units that have a result."""
        self.round_trip_seconds = 0.0
        """What it costs the driver to hand out a job and take its results."""
        self._tasks = FinalTasks(spec, plan, searches)
        self._final_units: dict[UnitKey, Unit] = {}
        self._sampler_calls: list[tuple[TableSearch, SamplerCall]] = []
        self._sharing_keys: dict[tuple[int, int], Hashable] = {}
        self._fits = 0
        self._fatal_error: str | None = None

    def amend(self, spec: StudySpec, plan: Plan | None) -> bool:
        assert plan is not None
        same_plan = self.plan.model_copy(update={"fit_timeout": plan.fit_timeout}) == plan
        if not (same_plan and super().amend(spec, plan)):
            return False
        self.plan, self._tasks.spec = plan, spec
        return True

    def record(self, results: Iterable[UnitRecord]) -> None:
        """Take in results, in any order. Only a unit's first result counts."""
        for unit in results:
            if unit.key in self.done:
                continue
            self.done.add(unit.key)
            self._fits += unit.fits
            if unit.key.purpose != "search":
                self._tasks.record(unit)
            elif unit.key.search < len(self.searches):
                self.searches[unit.key.search].record(unit)
                self._fatal_error = unit.error if unit.fatal else self._fatal_error

    def advance(self) -> None:
        self._sampler_calls, self._final_units = [], {}
        super().advance()
        if self.status.state != "running":
            self._sampler_calls, self._final_units = [], {}
        asked = {trial: self._tasks.refit(trial) for trial in self.status.refits}
        refits = {trial: unit for trial, unit in asked.items() if unit.key not in self.done}
        self._final_units = {unit.key: unit for unit in refits.values()} | self._final_units
        self.status.refits = list(refits)
        self.status.fits = self._fits
        self.status.wake_at = 0.0 if self.status.state == "running" or refits else None

    def run_samplers(self, must_stop: Callable[[], bool] = lambda: False) -> bool:
        """Make the slow proposals that `advance` left, or the first few; whether there were any.

        It changes nothing that is stored. The next `advance` turns the proposals into trials.
        """
        for search, call in self._sampler_calls:
            search.propose(*call)
            if must_stop():
                break
        return bool(self._sampler_calls)

    def chosen_model(self) -> int:
        """The trial whose pipeline is its model, or SELECTION. It must have a complete trial."""
        return self._tasks.chosen_model()

    def refit_key(self, trial: int) -> UnitKey:
        """The unit that fits a trial of the final search, or its SELECTION, on all rows."""
        return self._tasks.refit(trial).key

    def request_refit(self, trial: int) -> None:
        """Have a trial, or SELECTION, fitted on all rows, whatever the study's state."""
        self.status.refits = sorted({*self.status.refits, trial})
        self.status.wake_at = 0.0

    @property
    def final_units(self) -> list[UnitKey]:
        """The units beyond the searches that can run now, and have no result."""
        return list(self._final_units)

    def pending_units(self, in_flight: Container[UnitKey]) -> Iterator[PendingUnit]:
        """The units that the study needs next, the most urgent first."""
        for key, unit in self._final_units.items():
            if key not in in_flight:
                trial = self.searches[key.search].trials[key.trial]
                seconds = self._costs.of(trial) if type(unit) is FoldUnit else None
                yield PendingUnit(key, key, math.inf if seconds is None else seconds)
        yield from self._search_units(in_flight, ahead=False)

    def likely_units(self, in_flight: Container[UnitKey]) -> Iterator[PendingUnit]:
        """Work for idle workers: units that trials will need if they pass their rungs."""
        return iter(()) if self._sampler_calls else self._search_units(in_flight, ahead=True)

    def start(self, key: UnitKey) -> Unit:
        """What a worker is to do for a pending or likely unit."""
        return self._final_units.get(key) or self.searches[key.search].start(key, self.now)

    def result(self) -> Result:
        """The result, with as much as is known by now."""
        return self._tasks.result(self.name, self._fits, self._with_winners())

    @property
    def evidence_purpose(self) -> Purpose:
        """The kind of unit whose predictions the estimate is made from."""
        return "outer" if self.plan.outer_cv else "search"

    def evidence(
        self, read: Callable[[Purpose, int], Iterable[KeptPredictions]], key: UnitKey | None = None
    ) -> Evidence:
        """What the estimate is made from or, given its key, a `select` unit.

        `read` gives the kept units of one purpose in key order; for `search`, of that search alone.
        """
        if key and key.purpose == "select":
            return self.searches[key.search].evidence(read("search", key.search))
        return self._tasks.evidence([*read(self.evidence_purpose, FINAL), *read("select", FINAL)])

    def _can_run(self) -> bool:
        return self.workers > 0

    def _is_active(self) -> bool:
        return self.status.state == "running"

    def _update_trials(self) -> None:
        count = 0
        if self.late and self.plan.portfolio:
            count = owed(self.plan.portfolio, (search.trials for search in self.searches))
        for search in self.searches:
            search.owed = count
            search.workers = math.ceil(self.workers / len(self.searches))
            search.judge(self.late, self.now)

    def _add_trials(self) -> None:
        unfinished = [search for search in self.searches if not search.is_closed(self.late)]
        at_once = None if self.spec.budget.seconds else max(_SEARCHES_AT_ONCE, self.workers)
        drawn = len(self.final.trials)
        for search in unfinished[:at_once]:
            if call := search.add_trials(self.late, self.now):
                self._sampler_calls.append((search, call))
        self._sampler_calls.sort(key=lambda each: len(each[0].trials))  # furthest behind first
        if len(self.final.trials) > drawn:
            self.status.sampler = self.final.describe_sampler()

    def _ending(self) -> Ending | None:
        """Once the searches have ended, the final tasks must be done too."""
        ending = Ending("failed", self._fatal_error) if self._fatal_error else super()._ending()
        if ending and ending.state == "failed":
            return ending
        if ending and self.final.stops_at_portfolio:
            ending = Ending("complete", _DEFAULTS_TRIED)
        units = self._tasks.units(self._with_winners())
        if failure := self._tasks.failure(units):
            return Ending("failed", failure)
        self._final_units = {unit.key: unit for unit in self._tasks.lacking(units)}
        return None if self._final_units else ending

    def _no_winner(self, where: str) -> str:
        return f"Every candidate failed{where}."

    def _with_winners(self) -> list[TableSearch]:
        return [search for search in self.searches if search.best and search.is_closed(self.late)]

    def _search_units(self, in_flight: Container[UnitKey], ahead: bool) -> Iterator[PendingUnit]:
        if self.status.state != "running":
            return
        trials = [trial for search in self.searches for trial in search.open_trials(self.late)]
        for trial in sorted(trials, key=lambda trial: trial.number):
            search = self.searches[trial.search]
            for key in search.needed(trial, in_full=self._is_trivial(trial), ahead=ahead):
                if key not in in_flight:
                    seconds = self._costs.to_bundle(trial, key.step)
                    yield PendingUnit(key, self._sharing_key(trial), seconds)

    def _is_trivial(self, trial: Trial) -> bool:
        """Whether a sampler waits for it, and all its folds cost less than stopping at a rung."""
        search = self.searches[trial.search]
        if not search.fidelity.by_folds or not search.sampler.adaptive:
            return False
        seconds = self._costs.of(trial)
        return seconds is not None and seconds * search.fidelity.folds < self.round_trip_seconds

    def _sharing_key(self, trial: Trial) -> Hashable:
        if (name := (trial.search, trial.number)) not in self._sharing_keys:
            family = trial.params["model"]
            self._sharing_keys[name] = family, sharing_key(self.plan.models[family], trial.params)
        return self._sharing_keys[name]

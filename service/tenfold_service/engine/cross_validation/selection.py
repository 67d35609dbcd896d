"""What each search selects: the trials that make up its model."""

from collections.abc import Iterator

from tenfold.jobs import Selection, SelectUnit, UnitKey
from tenfold.plan import Plan
from tenfold.result import Member
from tenfold_ml import answer
from tenfold_ml.answer import Candidate
from tenfold_service.engine.records import Trial, UnitRecord
from tenfold_service.engine.search import Search


class Selections:
    """The selections of a study's searches. Methods take a search that has a complete trial.

    One trial is picked here, from the scores. Whatever takes predictions is left to a worker.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._singles: dict[int, tuple[tuple[int, int], Candidate]] = {}
        self._learnt: dict[int, tuple[UnitKey, Selection]] = {}
        """For each search, the selection from the most trials, with its unit."""

    def record(self, unit: UnitRecord) -> None:
        """Take in the result of a `select` unit."""
        key, known = unit.key, self._learnt.get(unit.key.search)
        if unit.details and (known is None or known[0].checksum <= key.checksum):
            self._learnt[key.search] = key, Selection.model_validate(unit.details)

    def single(self, search: Search) -> Candidate:
        """The trial that the plan's `select` rule picks. It is cached until another trial ends."""
        ended = search.counts["complete"], search.counts["pruned"]
        if (known := self._singles.get(search.index)) is None or known[0] != ended:
            assert search.best is not None
            chosen = _candidate(search.best)
            if self._plan.select == "simplest":
                chosen = answer.choose(
                    self._plan, [c for c in candidates(search) if c.feasible]
                ).chosen
            known = self._singles[search.index] = ended, chosen
        return known[1]

    def units(self, search: Search) -> list[SelectUnit]:
        """The unit that makes the selection from the trials so far, if that takes one."""
        if not self._plan.learns_selection:
            return []
        single, count = self.single(search), search.version("complete")
        key = UnitKey("select", search.index, single.trial, fold=0, checksum=count)
        return [SelectUnit(key=key, params=single.params)]

    def of(self, search: Search) -> Selection | None:
        """The selection from the trials so far; None while a worker has yet to make it."""
        if units := self.units(search):
            known = self._learnt.get(search.index)
            return known[1] if known and known[0] == units[0].key else None
        single = self.single(search)
        return Selection(members=[Member(trial=single.trial, weight=1.0, params=single.params)])

    def latest(self, search: Search) -> tuple[UnitKey, Selection] | None:
        """The last selection that a worker made, although more trials may have ended since."""
        known = self._learnt.get(search.index)
        used = {known[0].trial, *(member.trial for member in known[1].members)} if known else set()
        return None if used & search.voided else known


def candidates(search: Search) -> Iterator[Candidate]:
    """The trials that have ended with a score. One that a cancel stopped has lost to no other."""
    for trial in search.trials:
        if trial.was_judged and trial.partial_value is not None:
            yield _candidate(trial, feasible=not search.objective.breaches(trial.metrics))


def _candidate(trial: Trial, feasible: bool = True) -> Candidate:
    assert trial.partial_value is not None
    return Candidate(
        trial=trial.number,
        params=trial.params,
        complete=trial.state == "complete",
        value=trial.partial_value,
        fold_scores=trial.fold_scores or [],
        metrics={name: v for name, v in (trial.metrics or {}).items() if v is not None},
        feasible=feasible,
    )

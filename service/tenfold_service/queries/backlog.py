"""How much work each study has waiting and running, for scaling workers and agents."""

import math
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from tenfold.spec import StudySpec
from tenfold.studies import StudyKind
from tenfold.trials import OPEN_STATES
from tenfold_service.engine.defaults import trial_budget
from tenfold_service.storage.schema import studies, trials
from tenfold_service.storage.studies import AnyRow

_OPEN_TRIALS = select(trials.c.study_id, trials.c.search, trials.c.state, trials.c.runs).where(
    trials.c.state.in_(OPEN_STATES)
)
_ACTIVE_STUDIES = select(
    *(studies.c[n] for n in ("id", "name", "state", "spec", "exhausted", "elapsed"))
).where(studies.c.state.in_(("running", "paused")))


class Backlog(NamedTuple):
    """A study's work, in trials. An ask/tell trial's folds count apart: each takes a client."""

    study: str
    kind: StudyKind
    waiting: int
    """What could start now, if there were machines for it."""
    running: int


def backlogs(connection: Connection) -> list[Backlog]:
    """The backlog of each study that is running or paused."""
    open_trials = defaultdict(list)
    for trial in connection.execute(_OPEN_TRIALS):
        open_trials[trial.study_id].append(trial)
    active = connection.execute(_ACTIVE_STUDIES).all()
    return [_backlog(connection, study, open_trials[study.id]) for study in active]


def _backlog(connection: Connection, study: AnyRow, open_trials: list[AnyRow]) -> Backlog:
    spec = StudySpec.model_validate(study.spec)
    waiting = running = 0
    for trial in open_trials:
        states = [run.get("state") for run in trial.runs or ()]
        if spec.folds:
            waiting += states.count("queued") + max(spec.folds - len(states), 0)
            running += states.count("running")
        else:
            waiting += trial.state == "queued"
            running += trial.state == "running"
    for search in range(1 + (spec.outer_folds or 0)):
        opened = sum(trial.search == search for trial in open_trials)
        room = (spec.budget.parallel or math.inf) - opened
        new_trials = max(min(_undrawn(connection, study, spec, search), room), 0)
        waiting += int(new_trials) * (spec.folds or 1)
    if study.state == "paused":
        waiting = 0
    elif not running:  # what remains may be no trial, such as a refit or a confirming run
        waiting = max(waiting, 1)
    return Backlog(study.name, "cross_validated" if spec.data else "ask_tell", waiting, running)


def _undrawn(connection: Connection, study: AnyRow, spec: StudySpec, search: int) -> float:
    """How many more trials a search may have. With no limit, enough to fill `parallel`, or 1."""
    if (study.exhausted and not search) or study.elapsed >= (spec.budget.seconds or math.inf):
        return 0
    if (budget := trial_budget(spec)) == math.inf:
        return spec.budget.parallel or 1
    last = select(func.max(trials.c.number)).where(trials.c.study_id == study.id)
    number = connection.scalar(last.where(trials.c.search == search))
    return budget - (0 if number is None else number + 1)

"""The engine: the rules of a study, as a state machine.

A driver tells a study the time and the results that have arrived. The study says what to run
next, and what has changed. It uses no database, network or clock, and fits no user's model, so the
service (`storage/stored_study.py`) and in-memory runs (`in_memory.py`) follow the same rules.
"""

from collections.abc import Sequence

from tenfold.plan import Plan
from tenfold.spec import StudySpec
from tenfold_service.engine.ask_tell.study import AskTellStudy
from tenfold_service.engine.cross_validation.study import CrossValidatedStudy
from tenfold_service.engine.samplers.warm_start import Source

__all__ = ["AnyStudy", "AskTellStudy", "CrossValidatedStudy", "make_study"]

AnyStudy = AskTellStudy | CrossValidatedStudy


def make_study(
    name: str, spec: StudySpec, plan: Plan | None, sources: Sequence[Sequence[Source]] = ()
) -> AnyStudy:
    """A study with no trials yet: cross-validated if it has a plan, and otherwise ask/tell.

    `sources` has, for each search, the earlier searches that guide it.
    """
    study = AskTellStudy(name, spec) if plan is None else CrossValidatedStudy(name, spec, plan)
    for index, earlier in enumerate(sources):
        study.searches[index].sources = earlier
    return study

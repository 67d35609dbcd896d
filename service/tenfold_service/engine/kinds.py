"""The two kinds of study."""

from collections.abc import Sequence

from tenfold.plan import Plan
from tenfold.spec import StudySpec
from tenfold_service.engine.ask_tell.study import AskTellStudy
from tenfold_service.engine.cross_validation.study import CrossValidatedStudy
from tenfold_service.engine.samplers.warm_start import Source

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

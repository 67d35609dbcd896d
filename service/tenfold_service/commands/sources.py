"""What a new study takes from the studies in its `start_from`. It is read once, at creation.

A source that has seen an outer fold's test rows would carry them into that fold's search. Rows can
be recognised for certain only in the very same table, so an outer search takes trials from a source
only if that has an outer search on the same table whose rows all lie among its own training rows.
The source's search was held to this rule too, so it holds along any chain of studies.
"""

from collections.abc import Iterator

import numpy as np

from tenfold.errors import InvalidInput, NotFound
from tenfold.formatting import count_text
from tenfold.plan import FINAL, Plan
from tenfold.spec import StudySpec
from tenfold.wire import Params, canonical
from tenfold_service.core import Service
from tenfold_service.engine import AnyStudy, CrossValidatedStudy, make_study
from tenfold_service.engine.samplers.base import PLAIN
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.history_arrays import HistoryArrays
from tenfold_service.engine.samplers.trade_offs import TradeOffArrays
from tenfold_service.engine.samplers.warm_start import Source, encoded
from tenfold_service.storage import studies

Sources = list[list[Source]]
"""For each search of a study, the earlier searches that guide it."""

_TRIALS = 128
"""The most trials that a search takes from one source: the best half, and the rest by rank."""
_OUTER_TRIALS = 3_200
"""The most that all the outer searches together take from it."""


def read_sources(
    service: Service, spec: StudySpec, plan: Plan | None, folds: bytes | None
) -> Sources:
    """The sources of a new study's searches, or InvalidInput if one has nothing to teach."""
    if spec.sampler.type == "grid":
        raise InvalidInput("start_from: a grid learns nothing from earlier studies. Use `auto`.")
    new = make_study("", spec, plan)
    sources: Sources = [[] for _ in new.searches]
    for name in dict.fromkeys(spec.start_from):
        try:
            with service.studies.view(name) as stored:
                old = stored.engine
                names = _family_names(old, new)
                sources[FINAL].append(_usable(name, _source(old, FINAL, names, new, _TRIALS), new))
                most = min(_TRIALS, _OUTER_TRIALS // len(new.searches))
                for index in _blind_searches(service, old, plan, folds):
                    sources[index].append(_source(old, index, names, new, most))
        except NotFound as error:
            raise InvalidInput(f"start_from: {error}") from None
    return sources


def notes_on(spec: StudySpec, plan: Plan, sources: Sources) -> list[str]:
    """What a cross-validated study's result says of its sources, and of its estimate."""
    taken = zip(dict.fromkeys(spec.start_from), sources[FINAL], strict=True)
    listed = ", ".join(f"{name} ({count_text(len(each.params), 'trial')})" for name, each in taken)
    note = f"The search on all rows was guided by {listed}."
    if plan.outer_cv is None:
        return [
            f"{note} If any of those saw these rows, the estimate is too high, since the bootstrap "
            "cannot allow for that. An `outer_cv` can."
        ]
    if all(len(each) == len(sources[FINAL]) for each in sources):
        return [f"{note} Each outer fold's search was guided by those inside the same fold."]
    return [
        f"{note} The outer folds' searches did without those that may have seen their test rows, "
        "so the estimate leaves out what that guidance gains."
    ]


def _source(old: AnyStudy, index: int, names: dict[str, str], new: AnyStudy, most: int) -> Source:
    """An earlier search's scored trials, as the new study names their parameters."""
    search = old.searches[index]
    trials = [search.observe(trial) for trial in search.trials]
    encoding, criteria = Encoding(search.space), search.objective.criteria
    arrays = HistoryArrays(encoding) if criteria == PLAIN else TradeOffArrays(encoding, criteria)
    for trial in trials:
        arrays.record(trial)
    results = arrays.results()
    picked = results.sample(most) if results.complete else np.empty(0, dtype=np.intp)
    params = [_renamed(trials[number].params, names) for number in results.numbers[picked]]
    return Source([new.spec.past_values | each for each in params], results.losses[picked].tolist())


def _usable(name: str, source: Source, new: AnyStudy) -> Source:
    if not source.params:
        raise InvalidInput(f"start_from: {name} has no complete trial to learn from.")
    space = new.final.space
    searched = {key for params in source.params for key in params} - new.spec.past_values.keys()
    if space and not len(encoded(Encoding(space), source)[0]):
        raise InvalidInput(
            f"start_from: no trial of {name} fits this study's space. Parameters, choices and "
            f"families are matched by name, and {name} has {', '.join(sorted(searched)[:10])}."
        )
    return source


def _family_names(old: AnyStudy, new: AnyStudy) -> dict[str, str]:
    """The new name of each family that has another name there, but the same classes of steps."""
    if not (isinstance(old, CrossValidatedStudy) and isinstance(new, CrossValidatedStudy)):
        return {}
    before, after = (
        {
            canonical([[step.name, step.class_] for step in model.steps]): family
            for family, model in one.models.items()
            if family not in other.models
        }
        for one, other in [(old.plan, new.plan), (new.plan, old.plan)]
    )
    return {family: after[steps] for steps, family in before.items() if steps in after}


def _renamed(params: Params, names: dict[str, str]) -> Params:
    if not names or (old := params["model"]) not in names:
        return params
    settings = {names[old] + key[len(old) :]: v for key, v in params.items() if key != "model"}
    return {"model": names[old], **settings}


def _blind_searches(
    service: Service, old: AnyStudy, plan: Plan | None, folds: bytes | None
) -> Iterator[int]:
    """The outer searches of an earlier study that saw no row beyond those of their namesakes."""
    if not (plan and folds and plan.outer_cv and isinstance(old, CrossValidatedStudy)):
        return
    from tenfold_ml.folds import FoldSet

    with service.database.read() as connection:
        tables = {studies.dataset(connection, p.table_file)[0].digest for p in (plan, old.plan)}
    if len(tables) > 1:
        return
    theirs = FoldSet.from_bytes(service.files.path(old.plan.folds_file).read_bytes()).outer
    ours = FoldSet.from_bytes(folds).outer
    for fold, ((allowed, _), (seen, _)) in enumerate(zip(ours or (), theirs or (), strict=False)):
        if np.isin(seen, allowed).all():
            yield fold + 1

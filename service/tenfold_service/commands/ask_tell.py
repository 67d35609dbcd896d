"""The suggest/report protocol, and trials that users add."""

from tenfold.trials import AddedTrials, NewTrials, Suggestions, SuggestRequest
from tenfold_service.engine.ask_tell.additions import filled_in
from tenfold_service.queries.views import trial_info
from tenfold_service.storage.study_cache import StudyCache

_ROUNDS = 4


def suggest_slowly(
    cache: StudyCache, name: str, request: SuggestRequest, key: str | None
) -> Suggestions:
    """Lease trials, running the sampler between two transactions, with no database lock."""
    with cache.hold(name):
        for _round in range(_ROUNDS):
            with cache.edit(name) as (study, _):
                reply = study.ask_tell.suggest(request, key)
            if isinstance(reply, Suggestions):
                return reply
            study.ask_tell.propose(reply)
    return Suggestions(status="wait", reason="Other clients were given the same configurations.")


def add_trials(cache: StudyCache, name: str, batch: NewTrials, key: str | None) -> AddedTrials:
    """Add a batch of trials whole, or refuse it."""
    with cache.hold(name):
        with cache.view(name) as study:  # a slow sampler runs with no database lock
            batch = filled_in(study.ask_tell.final, batch)
        with cache.edit(name) as (study, _):
            trials = study.ask_tell.add(batch, key)
        return AddedTrials(trials=[trial_info(trial) for trial in trials])

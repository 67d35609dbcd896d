"""The window of open trials: when a sampler is asked for more, and what it may know by then."""

from typing import NamedTuple

from tenfold.spec import StudySpec
from tenfold_service.engine.search import Search

_LOOKAHEAD = 4
_WIDE_WINDOW = 1024
_NARROW_WINDOW = 32
_TRIALS_A_WORKER = 8
"""With many workers, a wide window grows to this, so that each job can hold several fits."""


class SamplerCall(NamedTuple):
    """The arguments for `Search.propose`."""

    trials: int
    horizon: int


def limited_by_time_alone(spec: StudySpec) -> bool:
    """Whether the budget has seconds and no trials, so that its trials depend on timing anyway."""
    return spec.budget.seconds is not None and spec.budget.trials is None


def lookahead(spec: StudySpec, workers: int) -> int:
    """How many trials a sampler that learns keeps open, in a search with this many workers."""
    return spec.budget.parallel or max(_LOOKAHEAD, workers)


def next_call(search: Search, workers: int, needs_all_results: bool) -> SamplerCall | None:
    """What to ask the sampler now, if anything, for a search that wants more trials.

    A sampler that learns proposes trial n from the results of trials 0 to n - lookahead, no more
    and no fewer. So several trials are in flight, yet a study's trials do not depend on timing.
    Under a budget of time alone it uses every result, and a slow trial holds up no proposal.
    """
    budget, number = search.spec.budget, len(search.trials)
    unfinished = search.queued | search.running
    if not search.sampler.adaptive:
        # A wide window lets many candidates share fits, but delays what a budget must stop.
        must_stop_soon = budget.seconds is not None or budget.failures is not None
        narrow = max(_NARROW_WINDOW, 2 * workers)
        wide = max(_WIDE_WINDOW, _TRIALS_A_WORKER * workers)
        window = budget.parallel or (narrow if must_stop_soon else wide)
        if len(unfinished) > (window - 1 if budget.parallel else window // 2):
            return None
        # No more at once than are quickly stored, since results wait for the study's lock.
        room = min(window - len(unfinished), _WIDE_WINDOW)
        return SamplerCall(int(min(room, search.trial_limit - number)), 0)
    ahead = lookahead(search.spec, workers)
    if limited_by_time_alone(search.spec) and not needs_all_results:
        return SamplerCall(1, number) if len(unfinished) < ahead else None
    horizon = number if needs_all_results else max(0, number - ahead + 1)
    return SamplerCall(1, horizon) if min(unfinished, default=number) >= horizon else None

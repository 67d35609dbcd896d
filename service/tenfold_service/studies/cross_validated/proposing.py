"""When a cross-validated study's sampler is asked for more, and what it may know by then."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tenfold.spec import DEFAULT_TRIALS, StudySpec
from tenfold_service.samplers import Proposal
from tenfold_service.storage.records import Trial
from tenfold_service.studies.search import Search

_LOOKAHEAD = 4
_BLIND_WINDOW = 1024
_CAUTIOUS_WINDOW = 32
_HOPELESS_FAILURES = 20


class Question(NamedTuple):
    """What to ask a sampler."""

    trials: int
    horizon: int
    """Trials from this number on look pending."""


class Answer(NamedTuple):
    """What a sampler said, and how many trials there were at the time."""

    first_number: int
    knew_all: bool
    """No trial was pending."""
    proposal: Proposal


def trial_budget(spec: StudySpec) -> float:
    """How many trials each search may have."""
    open_ended = spec.sampler.type == "grid" or spec.budget.seconds is not None
    return spec.budget.trials or (math.inf if open_ended else DEFAULT_TRIALS)


def races_the_clock(spec: StudySpec) -> bool:
    """Whether time is the only limit on the search, so that its trials depend on timing anyway."""
    return spec.budget.seconds is not None and spec.budget.trials is None


def least_lookahead(spec: StudySpec) -> int:
    """The lookahead of a sampler that learns, unless there are more workers to keep busy."""
    return spec.budget.parallel or _LOOKAHEAD


@dataclass
class Proposer:
    """Keeps one search supplied with trials.

    A sampler that learns proposes trial n from the results of trials 0 to n - lookahead, no more
    and no fewer. So several trials are in flight, yet a study's trials do not depend on timing.
    Against the clock it uses every result there is, and a slow trial holds up no proposal.
    """

    spec: StudySpec
    search: Search
    size: float
    """How many configurations there are, where that is known beforehand."""
    answer: Answer | None = None
    """Made between two transactions, and yet to be stored."""
    _exhausted: bool = False
    _stalled_at: int | None = None
    """The number for which the sampler wanted to see every result first."""

    @property
    def used_up(self) -> bool:
        """Whether every configuration has been drawn."""
        return self._exhausted or len(self.search.trials) >= self.size

    def wants_more(self, late: bool) -> bool:
        """Whether the space and the budgets allow another trial. `late` is past the deadline."""
        if late and (self.search.queued or not self._needs_one()):
            return False
        return not self.used_up and len(self.search.trials) < trial_budget(self.spec)

    def open_trials(self, late: bool) -> list[Trial]:
        """The trials to work on, in order. Others stay queued, in case a budget is raised."""
        search, most = self.search, trial_budget(self.spec)
        queued = sorted(number for number in search.queued if number < most)
        if late:
            queued = queued[:1] if self._needs_one() else []
        return [search.trials[number] for number in sorted([*search.running, *queued])]

    def _needs_one(self) -> bool:
        """Past the deadline, a search goes on one trial at a time until it has a winner."""
        search = self.search
        return not (search.best or search.running or search.counts["failed"] >= _HOPELESS_FAILURES)

    def question(self, workers_each: int) -> Question | None:
        """What to ask the sampler now, if anything, given that more is wanted."""
        search, budget = self.search, self.spec.budget
        number, unfinished = len(search.trials), search.queued | search.running
        if not search.sampler.adaptive:
            # A wide window lets many candidates share fits, but delays what a budget must stop.
            cautious = budget.seconds is not None or budget.failures is not None
            window = _CAUTIOUS_WINDOW if cautious else _BLIND_WINDOW
            window = budget.parallel or max(window, 2 * workers_each)
            if len(unfinished) > (window - 1 if budget.parallel else window // 2):
                return None
            return Question(int(min(window - len(unfinished), trial_budget(self.spec) - number)), 0)
        lookahead = budget.parallel or max(_LOOKAHEAD, workers_each)
        if races_the_clock(self.spec) and self._stalled_at != number:
            return Question(1, number) if len(unfinished) < lookahead else None
        horizon = number if self._stalled_at == number else max(0, number - lookahead + 1)
        return Question(1, horizon) if min(unfinished, default=number) >= horizon else None

    def ask(self, question: Question) -> None:
        """Run the sampler, which may be slow."""
        history = self.search.history(question.horizon)
        proposal = self.search.sampler.propose(history, question.trials)
        number, search = len(history.trials), self.search
        knew_all = question.horizon == number and not (search.queued or search.running)
        self.answer = Answer(number, knew_all, proposal)

    def take_answer(self) -> Proposal | None:
        """The sampler's latest proposal, unless another server has added trials since."""
        answer, self.answer = self.answer, None
        number = len(self.search.trials)
        if answer is None or answer.first_number != number:
            return None
        self._exhausted = answer.proposal.exhausted
        if not answer.proposal.params:
            # With every result in view and still nothing to offer, it has nothing left.
            self._exhausted |= answer.knew_all
            self._stalled_at = number
        return answer.proposal

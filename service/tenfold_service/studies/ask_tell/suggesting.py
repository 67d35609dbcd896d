"""Handing out trials."""

import heapq
import time
from dataclasses import dataclass

from sqlalchemy import Connection

from tenfold.trials import Suggestion, Suggestions, SuggestRequest
from tenfold.wire import Params, canonical
from tenfold_service.samplers import Proposal
from tenfold_service.storage.records import Trial
from tenfold_service.studies.ask_tell.study import AskTellStudy, as_ask_tell
from tenfold_service.studies.ledger import Ledger
from tenfold_service.studies.live import LiveStudy

_ROUNDS = 4
_QUICK_BATCH = 16


@dataclass(frozen=True)
class _Draft:
    """A proposal, and the study as it stood when that was made."""

    study: AskTellStudy
    first_number: int
    proposal: Proposal


def try_suggest(
    live: LiveStudy,
    connection: Connection,
    request: SuggestRequest,
    key: str | None,
    draft: _Draft | None = None,
) -> Suggestions | int:
    """Lease up to `count` trials: queued ones first, then new ones.

    If that needs a sampler too slow for a transaction, it returns how many trials to ask it for.
    """
    study, now = as_ask_tell(live), time.time()
    if key and (again := _handed_out_under(study, key)):
        return _reply(study, again)
    study.settle(connection, now)
    queued, wanted = _available(study, request.count, now)
    sampler = study.final.sampler
    if wanted and sampler.quick and (wanted <= _QUICK_BATCH or not sampler.adaptive):
        draft = _propose(study, wanted)
    new = _still_new(study, draft, wanted) if wanted else []
    if new is None:
        return wanted
    handed = _hand_out(study, queued, new, request, key, now)
    study.settle(connection, now)
    return _reply(study, handed)


def suggest_slowly(
    ledger: Ledger, name: str, request: SuggestRequest, key: str | None
) -> Suggestions:
    """Run the sampler between two transactions, with no database lock.

    Whatever another server hands out meanwhile is struck from its proposal.
    """
    draft = None
    with ledger.hold(name):
        for _ in range(_ROUNDS):
            with ledger.edit(name) as (study, connection):
                outcome = try_suggest(study, connection, request, key, draft)
            if isinstance(outcome, Suggestions):
                return outcome
            draft = _propose(as_ask_tell(study), outcome)
    return Suggestions(status="wait", reason="Other clients were given the same configurations.")


def _handed_out_under(study: AskTellStudy, key: str) -> list[Trial]:
    trials = (study.final.trials[number] for number in sorted(study.asked.get(key, ())))
    return [trial for trial in trials if trial.asked_key == key and trial.state != "queued"]


def _available(study: AskTellStudy, count: int, now: float) -> tuple[list[int], int]:
    """The queued trials to hand out, and how many new ones may join them."""
    if study.status.state != "running" or study.time_is_up(now):
        return [], 0
    room = int(max(0, min(count, study.room_to_run())))
    queued = heapq.nsmallest(room, study.final.queued)
    if study.status.exhausted:
        return queued, 0
    return queued, int(max(0, min(room - len(queued), study.room_to_add())))


def _propose(study: AskTellStudy, count: int) -> _Draft:
    search = study.final
    return _Draft(study, len(search.trials), search.sampler.propose(search.history(), count))


def _still_new(study: AskTellStudy, draft: _Draft | None, wanted: int) -> list[Params] | None:
    """The draft's configurations that can be used, or None if the sampler must be asked."""
    if draft is None or draft.study is not study:
        return None
    search, new = study.final, draft.proposal.params
    if since := search.trials[draft.first_number :]:
        taken = {canonical(trial.params) for trial in since}
        new = [params for params in new if canonical(params) not in taken]
        if not new and not draft.proposal.exhausted:
            return None
    study.status.exhausted = draft.proposal.exhausted and len(new) <= wanted
    study.status.sampler = search.sampler.describe(search.history())
    return new[:wanted]


def _hand_out(
    study: AskTellStudy,
    queued: list[int],
    new: list[Params],
    request: SuggestRequest,
    key: str | None,
    now: float,
) -> list[Trial]:
    known = study.final.trials
    trials = [known[number] for number in queued]
    trials += [Trial(0, number, params, now) for number, params in enumerate(new, len(known))]
    for trial in trials:
        trial.state, trial.attempt, trial.started_at = "running", trial.attempt + 1, now
        trial.step = trial.partial_value = None
        trial.worker, trial.lease_seconds = request.worker, request.lease_seconds
        trial.asked_key = key
        study.lease(trial, now)
        study.save(trial)
    return trials


def _reply(study: AskTellStudy, trials: list[Trial]) -> Suggestions:
    if trials:
        handed = [Suggestion(number=t.number, attempt=t.attempt, params=t.params) for t in trials]
        return Suggestions(status="ok", trials=handed)
    if study.status.state == "paused":
        return Suggestions(status="wait", reason="The study is paused.")
    if study.status.state == "running":
        running = len(study.final.running)
        return Suggestions(status="wait", reason=f"Waiting for {running} running trials.")
    return Suggestions(status="finished", reason=study.status.reason)

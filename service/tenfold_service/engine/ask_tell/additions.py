"""Trials that users bring: parameters to try, and results obtained elsewhere."""

import hashlib
import math
from datetime import UTC, datetime
from itertools import zip_longest

from tenfold.errors import InvalidInput
from tenfold.space import Space, check_params
from tenfold.trials import NewTrial, NewTrials
from tenfold.wire import Params, canonical
from tenfold_service.engine.ask_tell.named_values import with_one_value
from tenfold_service.engine.ask_tell.reports import annotate, failure_of
from tenfold_service.engine.ask_tell.search import AskTellSearch
from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers.dimensions import dimension

WithCurve = tuple[Trial, dict[int, float]]


def filled_in(search: AskTellSearch, batch: NewTrials) -> NewTrials:
    """The batch, with the sampler's choice for each parameter that a trial to queue leaves out."""
    trials, space = list(batch.trials), search.space
    partial = [
        index
        for index, given in enumerate(trials)
        if not (_has_result(given) or given.as_is)
        if any(p.is_active(given.params) and name not in given.params for name, p in space.items())
    ]
    if not partial:
        return batch
    proposed = search.sampler.propose(search.history(), len(partial)).params
    for index, proposal in zip_longest(partial, proposed, fillvalue=None):
        assert index is not None
        params = _completed(space, trials[index].params, proposal or {})
        trials[index] = trials[index].model_copy(update={"params": params})
    return NewTrials.model_construct(trials=trials)


def _completed(space: Space, given: Params, proposal: Params) -> Params:
    """The given parameters, parents under which they apply, and the rest as proposed."""
    params = dict(given)
    for name in reversed(space):
        for parent, allowed in space[name].when.items() if name in params else ():
            fits = parent in proposal and proposal[parent] in allowed
            params.setdefault(parent, proposal[parent] if fits else allowed[0])
    for name, parameter in space.items():
        if name not in params and parameter.is_active(params):
            params[name] = proposal.get(name, dimension(parameter).draw(0.5))
    return params


def _has_result(given: NewTrial) -> bool:
    return given.pruned or given.has_value or given.error is not None


def trials_to_add(
    search: AskTellSearch, batch: NewTrials, key: str | None, now: float
) -> tuple[list[int], list[WithCurve]]:
    """Each entry's trial number, and the trials to save. The search is not changed."""
    known = search.trials
    new: dict[int, WithCurve] = {}
    numbers: list[int] = []
    in_batch: dict[str, int] = {}
    next_number = len(known)
    for index, given in enumerate(batch.trials):
        added_key = _added_key(given, key, index)
        number = search.added.get(added_key or "", in_batch.get(added_key or ""))
        try:
            if number is None:
                number, next_number = next_number, next_number + 1
                new[number] = _trial(search, given, number, added_key, now)
            elif number not in new and known[number].is_open and not known[number].attempt:
                trial, curve = _trial(search, given, number, added_key, now)
                if not trial.is_open and canonical(trial.params) == canonical(known[number].params):
                    new[number] = trial, curve
        except InvalidInput as error:
            raise InvalidInput(f"trials.{index}: {error}") from None
        if added_key:
            in_batch[added_key] = number
        numbers.append(number)
    return numbers, list(new.values())


def _added_key(given: NewTrial, request_key: str | None, index: int) -> str | None:
    if given.key is not None:
        return hashlib.sha256(given.key.encode()).hexdigest()[:32]
    return request_key and f"{request_key}.{index}"


def _trial(
    search: AskTellSearch, given: NewTrial, number: int, key: str | None, now: float
) -> WithCurve:
    given = with_one_value(search.objective, given)
    is_unchecked = given.as_is or search.spec.grows  # calls may yet add its names and values
    params = given.params if is_unchecked else check_params(search.space, given.params)
    trial = Trial(search.index, number, params, now, added_key=key)
    annotate(trial, trial, given)
    finished_at, failure = _timestamp(given.finished_at) or now, failure_of(given)
    if not _has_result(given):
        if given.curve or given.as_is:
            field = "a `curve`" if given.curve else "`as_is`"
            raise InvalidInput(f"{field} needs a `value`, an `error` or `pruned`")
        return trial, {}
    trial.start(_timestamp(given.started_at))
    if failure:
        trial.fail(finished_at, failure)
    elif given.value is not None:
        trial.complete(finished_at, given.value)
    else:
        trial.prune(finished_at, "It was pruned elsewhere.")
        trial.protected = True  # not this study's to revive
    if curve := {step: value for step, value in given.curve if math.isfinite(value)}:
        trial.step, trial.partial_value = max(curve.items())
    return trial, curve


def _timestamp(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    if not 1970 < moment.year < 9999:
        raise InvalidInput(f"{moment.isoformat()} is not a time at which a trial can have run")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

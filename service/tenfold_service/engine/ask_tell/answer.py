"""The result of an ask/tell study: its best trial, and how that should do when run again."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from tenfold.formatting import count_text, score_text, value_text
from tenfold.objectives import FrontTrial
from tenfold.result import Edge, Estimate, Luck, OuterFold, Pick, Result
from tenfold.spec import Budget
from tenfold.studies import StudyState
from tenfold_ml.answer.paired import t_quantile
from tenfold_service.engine.ask_tell.search import AskTellSearch
from tenfold_service.engine.ask_tell.smoothing import smoothed_best
from tenfold_service.engine.records import Trial
from tenfold_service.engine.samplers.dimensions import NumericDimension

_NEAR_EDGE = 0.02
_LEAST_TRIALS_FOR_EDGES = 10
_SAME_DATA = (
    "It does not allow for the search having suited the parameters to your data set, since every "
    "run uses the same data. `outer_folds` does."
)


def result(name: str, searches: Sequence[AskTellSearch], late: bool, state: StudyState) -> Result:
    """The result so far. The estimate comes once every search, and its winner's runs, has ended."""
    final, *inner = searches
    if (best := final.best) is None:
        front = [_on_front(final.trials[number]) for number in final.leaders.numbers]
        notes = list(_on_constraints(searches, late))
        known = {"front": front} if final.objective.signs else {}
        return Result(study=name, best=None, **_given(notes=notes) | known)
    outer_folds = [
        OuterFold(fold=search.index - 1, winner=_pick(search.best), score=run.value)
        for search in inner
        if search.best and search.is_closed(late)
        for run in search.winner_runs()
    ]
    estimate, luck, notes = None, None, list(_on_constraints(searches, late))
    runs = [run for search in searches for run in search.winner_runs()]
    if not (inner or runs):
        estimate, luck = _from_the_search(final, best)
        if final.spec.folds and estimate is None:
            notes.append(_why_no_estimate(best))
    elif all(search.is_closed(late) for search in searches) and not any(r.is_open for r in runs):
        estimate = _nested(final, outer_folds) or _confirmed(final)
        if lost := [run for run in runs if run.value is None]:
            retry = f" `tenfold resume {name} --retry-failed` queues them again."
            retry *= state != "cancelled"
            causes = [r.reason.partition("\n")[0] for r in lost if r.state == "failed" and r.reason]
            cause = f" The first failed with: {causes[0].rstrip('.')}." if causes else ""
            notes.append(
                f"{len(lost)} of the {len(runs)} runs for the estimate gave no value.{cause}{retry}"
            )
        scored = sum(fold.score is not None for fold in outer_folds)
        if scored < len(inner):
            need = ", and a nested estimate needs two" if scored < 2 else ""
            notes.append(f"Of the {len(inner)} outer folds, {scored} gave a score{need}.")
    else:
        notes += _why_the_estimate_waits(searches, late, state)
    edges = list(_edges(final, best))
    known = _given(estimate=estimate, luck=luck, outer_folds=outer_folds, edges=edges, notes=notes)
    return Result(study=name, best=_pick(best), **known)


def _why_the_estimate_waits(
    searches: Sequence[AskTellSearch], late: bool, state: StudyState
) -> Iterator[str]:
    """A note on an estimate that lacks runs, unless a search is simply on its way."""
    if state in ("cancelled", "failed"):
        ended = "was cancelled" if state == "cancelled" else "failed"
        yield f"There is no estimate: the study {ended} before the runs for it were done."
    elif all(search.is_closed(late) for search in searches):
        count = sum(run.is_open for search in searches for run in search.winner_runs())
        yield f"The search has ended. The estimate awaits {count_text(count, 'run')} of your code."
    elif not searches[0].is_closed(late) and not _has_an_end(searches[0].spec.budget):
        yield "The estimate comes when the search ends, and it has no `budget` to end it."


def _has_an_end(budget: Budget) -> bool:
    return bool(budget.trials or budget.seconds or budget.plateau) or budget.target is not None


def _given(**fields: Any) -> dict[str, Any]:
    """The fields that are not empty. A reply leaves out those that were never set."""
    return {name: value for name, value in fields.items() if value}


def _pick(trial: Trial) -> Pick:
    assert trial.value is not None
    metrics = {name: v for name, v in (trial.metrics or {}).items() if v is not None}
    further = _given(fold_scores=trial.fold_scores, metrics=metrics)
    return Pick(trial=trial.number, params=trial.params, value=trial.value, **further)


def _on_front(trial: Trial) -> FrontTrial:
    values = trial.objective_values or {}
    metrics = {name: v for name, v in _pick(trial).metrics.items() if name not in values}
    fields = {"trial": trial.number, "params": trial.params, "values": values}
    return FrontTrial.model_validate(fields | _given(metrics=metrics))


def _on_constraints(searches: Sequence[AskTellSearch], late: bool) -> Iterator[str]:
    """Notes on the trials that the constraints rule out, and on the winners' fresh runs."""
    final, *inner = searches
    if not final.objective.constraints:
        return
    if why := final.why_none_is_feasible():
        yield why
    elif count := sum(trial.feasible is False for trial in final.trials):
        complete = count_text(final.counts["complete"], "complete trial")
        yield f"The constraints rule out {count:,} of {complete}."
    for search in inner:
        where = f" in outer fold {search.index - 1}, so the estimate leaves it out"
        if search.is_closed(late) and (why := search.why_none_is_feasible(where)):
            yield why
    for runs, called in [
        (final.winner_runs(), "confirming"),
        ([run for search in inner for run in search.winner_runs()], "outer"),
    ]:
        for name, constraint in final.objective.constraints.items():
            seen = [v for run in runs if (v := (run.metrics or {}).get(name)) is not None]
            if seen and (breach := constraint.breach(sum(seen) / len(seen))):
                yield f"In the {called} runs, the mean of {name} {breach}."


def _t_interval(values: list[float]) -> dict[str, float] | None:
    """The mean of independent values with its 95% interval, if there are two or more."""
    if (count := len(values)) < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        mean, error = float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(count)
    reach = t_quantile(count - 1) * error
    interval = {"value": mean, "low": mean - reach, "high": mean + reach}
    return interval if all(map(math.isfinite, interval.values())) else None


def _confirming_values(final: AskTellSearch) -> list[float]:
    return [run.value for run in final.winner_runs() if run.value is not None]


def _if_all_alike(values: Sequence[float], runs: str, fields: str) -> list[str]:
    """A note on an interval that has no width, most likely since every run did the same."""
    is_alike = len(set(values)) == 1
    return [f"All {runs} gave the same value. Does your code use {fields}?"] if is_alike else []


def _confirmed(final: AskTellSearch) -> Estimate | None:
    if (interval := _t_interval(values := _confirming_values(final))) is None:
        return None
    notes = [
        f"It is the mean of {len(values)} fresh runs of the best trial, which played no part in "
        "choosing it. So it allows for luck with seeds and splits.",
        _SAME_DATA,
    ]
    notes += _if_all_alike(values, "those runs", "`seed` and `fold`")
    return Estimate(method="confirmed", fold_scores=values, notes=notes, **interval)


def _nested(final: AskTellSearch, outer_folds: list[OuterFold]) -> Estimate | None:
    scores = [fold.score for fold in outer_folds if fold.score is not None]
    if (interval := _t_interval(scores)) is None:
        return None
    notes = [
        f"It is the mean score of the winners of {len(scores)} further searches, each on an outer "
        "fold that its search never saw. So it allows for luck, and for the search having suited "
        "the parameters to your data, if your code keeps to the rows that `outer` gives it.",
        "It describes the search, not the best trial alone. It does not allow for the final model "
        "having more rows to train on, or for new data that differ from yours.",
        *_if_all_alike(scores, "the outer folds", "`outer`"),
    ]
    if final.added or any(trial.state == "complete" and not trial.runs for trial in final.trials):
        notes.append("Trials that you added are in the final search alone, so it leaves them out.")
    if final.spec.start_from:
        notes.append(
            "The studies in `start_from` may have seen the outer folds' test rows, so they guided "
            "the final search alone. It leaves out what that guidance gains."
        )
    if values := _confirming_values(final):
        runs = count_text(len(values), "confirming run")
        notes.append(
            f"The best trial's {runs} gave a mean of {score_text(float(np.mean(values)))}."
        )
    return Estimate(method="nested", fold_scores=scores, notes=notes, **interval)


def _from_the_search(search: AskTellSearch, best: Trial) -> tuple[Estimate | None, Luck | None]:
    """With no fresh run to go by, what a model of the search's own values says of the best."""
    if best.value is None or (smooth := smoothed_best(search, best)) is None:
        return None, None
    if search.spec.folds:
        notes = [
            "It is the best trial's mean, drawn towards those of similar trials as far as the "
            "folds are noisy. So it allows for luck by a model, where `confirm` would measure it.",
            _SAME_DATA,
            *_if_all_alike(best.fold_scores or (), "the best trial's folds", "`seed` and `fold`"),
        ]
        low, high = smooth.value - smooth.reach, smooth.value + smooth.reach
        return Estimate(
            method="smoothed", value=smooth.value, low=low, high=high, notes=notes
        ), None
    luck, noise = (
        score_text(x, beside=best.value) for x in (abs(smooth.value - best.value), smooth.noise)
    )
    message = (
        f"Trials with nearly the same parameters scatter by about {noise}. If that is noise, about "
        f"{luck} of the best value is luck, and a rerun should give about "
        f"{score_text(smooth.value)}. `confirm` would measure it."
    )
    return None, Luck(noise=smooth.noise, expected=smooth.value, message=message)


def _why_no_estimate(best: Trial) -> str:
    if best.fold_scores:
        return (
            f"There is no estimate: the best trial, {best.number}, lies outside the space as it is "
            "now, or its values are too large for the model that allows for luck."
        )
    return (
        f"There is no estimate: the best trial, {best.number}, was added with its value, and has "
        "no scores on the folds. To get one, void it and enqueue its parameters."
    )


def _edges(search: AskTellSearch, best: Trial) -> Iterator[Edge]:
    """The best trial's values that lie at an end of their range."""
    judged = (trial for trial in search.trials if trial.was_judged)
    if len(list(islice(judged, _LEAST_TRIALS_FOR_EDGES))) < _LEAST_TRIALS_FOR_EDGES:
        return
    for name, parameter in search.space.items():
        value = best.params.get(name)
        if parameter.type == "categorical" or not isinstance(value, int | float):
            continue
        if (parameter.size or 3) < 3 or not parameter.low <= value <= parameter.high:
            continue
        near = _NEAR_EDGE if parameter.size is None else 0.0
        inner = NumericDimension(parameter)
        side = (
            "low"
            if value <= inner.value(near)
            else "high"
            if value >= inner.value(1 - near)
            else None
        )
        if side:
            message = (
                f"The best {name}, {value_text(value)}, is at the {side} end of its range. "
                f"If a {side}er value makes sense, it may do better."
            )
            yield Edge(parameter=name, value=value, side=side, message=message)

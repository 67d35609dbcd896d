"""One search space from the distributions that a study's trials drew from."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from tenfold.client.values import as_json
from tenfold.formatting import list_text
from tenfold.space import Space
from tenfold.spec import StudySpec
from tenfold.wire import Params, canonical, parse
from tenfold_app.optuna_import.notes import Notes
from tenfold_ml.spaces.conditions import DrawnParameters, When, infer_condition
from tenfold_ml.spaces.ranges import Fields, cover, distinct


def infer_space(trials: Sequence[FrozenTrial], notes: Notes) -> Space:
    """The space that covers every range and choice, with conditions where the trials show any."""
    drawn: dict[str, dict[BaseDistribution, None]] = defaultdict(dict)
    for trial in trials:
        for name, distribution in trial.distributions.items():
            drawn[name].pop(distribution, None)  # so that the latest comes last
            drawn[name][distribution] = None
    merged = {name: _merge(name, list(found), notes) for name, found in drawn.items()}
    drawn_params = DrawnParameters(
        [as_json(trial.params) for trial in trials],
        [index for index, trial in enumerate(trials) if trial.state == TrialState.COMPLETE],
        [index for index, trial in enumerate(trials) if trial.state == TrialState.PRUNED],
    )
    unconditional = _parsed(merged)
    for name in merged:
        if when := infer_condition(name, unconditional, drawn_params):
            merged[name]["when"] = when
            notes.add(f"{name} applies when {_in_words(when)}, as inferred from the trials.")
        else:
            _note_if_missing(name, drawn_params, notes)
    return _parsed(merged)


def _in_words(when: When) -> str:
    return " and ".join(
        f"{parent} is one of {list_text(map(canonical, values), 8)}"
        if len(values) > 1
        else f"{parent} is {canonical(values[0])}"
        for parent, values in when.items()
    )


def _note_if_missing(name: str, drawn: DrawnParameters, notes: Notes) -> None:
    if lacking := [index for index in drawn.complete if name not in drawn.params[index]]:
        was_drawn = any(name in params for params in drawn.params[: lacking[-1]])
        cause = "no int or categorical parameter tells which" if was_drawn else "it was added later"
        notes.add(
            f"{name} is missing from {len(lacking):,} of the complete trials, and {cause}. "
            "Every new trial will have it."
        )


def widened(stored: Space, found: Space, notes: Notes) -> dict[str, Fields]:
    """The parameters to change so that a study's space also covers `found`."""
    changes = {}
    for name, parameter in found.items():
        new = parameter.model_dump()
        if name in stored:
            old = stored[name].model_dump()
            if old["type"] != new["type"]:
                notes.add(f"{name} is now of type {new['type']}, and stays {old['type']} here.")
                continue
            new = old | cover([new, old]) | {"when": _either(old["when"], new["when"])}
            if new == old:
                continue
        changes[name] = new
    return changes


def _parsed(parameters: Params) -> Space:
    return parse(StudySpec, {"space": parameters}).space or {}


def _merge(name: str, distributions: list[BaseDistribution], notes: Notes) -> Fields:
    parameters = [_fields(name, distribution, notes) for distribution in distributions]
    categorical = parameters[-1]["type"] == "categorical"
    merged = cover([each for each in parameters if (each["type"] == "categorical") == categorical])
    if len({canonical(each) for each in parameters}) > 1:
        now = canonical(merged["choices"]) if categorical else "{low} to {high}".format(**merged)
        notes.add(f"{name} had {len(parameters)} definitions, and now takes {now}.")
    return merged


def _fields(name: str, distribution: BaseDistribution, notes: Notes) -> Fields:
    if isinstance(distribution, CategoricalDistribution):
        choices = as_json(distribution.choices)
        if choices != list(distribution.choices):
            notes.add(f"{name} has choices that JSON lacks, such as NaN. They are now text.")
        return {"type": "categorical", "choices": choices}
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    kind = "int" if isinstance(distribution, IntDistribution) else "float"
    return {"type": kind} | {k: getattr(distribution, k) for k in ("low", "high", "log", "step")}


def _either(one: dict[str, list[Any]], other: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {parent: distinct(one[parent] + other[parent]) for parent in one if parent in other}

"""A unit's estimator, taken apart so that equal parts can be recognised."""

import pickle
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from tenfold.jobs import Unit
from tenfold_worker.sharing import axes_of
from tenfold_worker.sharing.base import Estimator

_SCALARS = frozenset({bool, float, int, str, type(None)})
_ARRAY_MODULES = frozenset(
    {
        "decomposition",
        "discriminant_analysis",
        "ensemble",
        "feature_selection",
        "impute",
        "linear_model",
        "naive_bayes",
        "neighbors",
        "neural_network",
        "preprocessing",
        "svm",
        "tree",
    }
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A unit with its unfitted steps, which are only ever fitted as copies."""

    unit: Unit
    prefix: tuple[Estimator, ...]
    final: Estimator
    prefix_key: tuple[Hashable, ...]
    """A fingerprint of each step of the prefix."""
    final_key: Hashable
    """Equal for final steps that differ only along their shared axes."""
    takes_array: bool
    """Whether its first step would turn a table of numbers into an array and forget the names."""

    @classmethod
    def whole(cls, unit: Unit, estimator: Estimator) -> Self:
        """The estimator as a single step, which has nothing in common with any other."""
        return cls(unit, (), estimator, (), object(), takes_array=False)

    @classmethod
    def of(cls, unit: Unit, estimator: Estimator) -> Self:
        """The estimator's steps, with their fingerprints."""
        *prefix, final = steps = steps_of(estimator)
        axes = axes_of(type(final))
        rest = {name: value for name, value in _settings(final).items() if name not in axes}
        return cls(
            unit,
            tuple(prefix),
            final,
            prefix_key=tuple(map(fingerprint, prefix)),
            final_key=fingerprint([type(final).__name__, rest]) if axes else object(),
            takes_array=_ignores_names(steps[0]),
        )

    def size(self) -> int:
        """Roughly its bytes, which grow with the lists of columns that its prefix holds."""
        return 8 * len(repr(self.prefix_key))


def fingerprint(value: object) -> Hashable:
    """Equal only for settings that behave alike. Unlike `==`, it tells 1 from 1.0 and True."""
    kind: Any = type(value)
    if kind in _SCALARS:
        return kind, value
    if type(value) is dict:
        return kind, *((fingerprint(key), fingerprint(item)) for key, item in value.items())
    if type(value) is list or type(value) is tuple:
        return kind, *map(fingerprint, value)
    if isinstance(value, BaseEstimator):
        return kind, fingerprint(vars(value))
    try:
        return pickle.dumps(value)
    except Exception:  # a lambda, say, which then equals nothing
        return object()


def _settings(estimator: Estimator) -> dict[str, object]:
    return getattr(estimator, "__dict__", {})


def steps_of(estimator: Estimator) -> list[Estimator]:
    """A plain, well-formed pipeline's steps. Anything else is one step, and fits in its own way."""
    if type(estimator) is not Pipeline or estimator.transform_input or not estimator.steps:
        return [estimator]
    *prefix, final = (step for _, step in estimator.steps)
    prefix = [step for step in prefix if step is not None and step != "passthrough"]
    sound = all(hasattr(step, "transform") and hasattr(step, "fit") for step in prefix)
    return [*prefix, final] if sound and hasattr(final, "fit") else [estimator]


def _ignores_names(step: Estimator) -> bool:
    # Column names, nested estimators and `set_output` all show as settings that are not scalars.
    package, module, *_ = *type(step).__module__.split("."), ""
    return (
        package == "sklearn"
        and module in _ARRAY_MODULES
        and not type(step).__name__.endswith(("Encoder", "FunctionTransformer"))
        and all(type(value) in _SCALARS for value in _settings(step).values())
    )

"""A unit's estimator, taken apart so that equal parts can be recognised."""

import pickle
from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from tenfold.jobs import FoldUnit
from tenfold_worker.sharing import Shortcut, axes_of, shortcut_for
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
class UnfittedCandidate:
    """A unit with its unfitted estimator, which is cached and so only ever fitted as a copy.

    By default the estimator is one `final` step that shares no work. `in_steps` takes it apart.
    """

    unit: FoldUnit
    final: Estimator
    prefix: tuple[Estimator, ...] = ()
    """The steps before the final one."""
    prefix_key: tuple[Hashable, ...] = ()
    """A fingerprint of each step of the prefix."""
    final_key: Hashable = field(default_factory=object)
    """Equal for final steps that differ only along their shared axes."""
    shares_work: bool = False
    takes_array: bool = False
    """Whether its first step would turn a table of numbers into an array and forget the names."""
    pairwise: bool = False
    """Whether X has a column for each row, of which it gets those of its training rows."""
    copy: Callable[[Estimator], Estimator] = deepcopy
    """Makes the copy of the final step that is fitted."""
    pipeline: Estimator | None = None
    """The estimator in one piece, if it is to be tried that way when its steps fail."""

    @classmethod
    def in_steps(cls, unit: FoldUnit, estimator: Estimator) -> Self:
        """A candidate whose prefix and final step may share work with those of others."""
        *prefix, final = steps = steps_of(estimator)
        axes = axes_of(type(final))
        rest = _without(axes, _settings(final))
        return cls(
            unit,
            final,
            tuple(prefix),
            prefix_key=tuple(map(fingerprint, prefix)),
            final_key=fingerprint([type(final).__name__, rest]) if axes else object(),
            shares_work=True,
            takes_array=_ignores_names(steps[0]),
        )

    def in_one_piece(self) -> "UnfittedCandidate | None":
        """The candidate to try after a failure: only a whole pipeline fails as it would alone.

        A step that refuses the test rows, say, then fails the scoring and not the fit.
        """
        retried = self.prefix and self.pipeline is not None
        return UnfittedCandidate(self.unit, self.pipeline) if retried else None

    def shortcut(self, leave_one_out: bool = False) -> Shortcut | None:
        """The shortcut for its final step: on one fold, or for every left-out row at once."""
        # A prefix is fitted anew without each row, which no closed form covers.
        if not self.shares_work or (leave_one_out and self.prefix):
            return None
        return shortcut_for(type(self.final), leave_one_out)

    def size(self) -> int:
        """Roughly its bytes, which grow with the lists of columns that its prefix holds."""
        return 8 * len(repr(self.prefix_key))


def fingerprint(value: object) -> Hashable:
    """A key that is equal only for settings that behave alike. It tells 1 from 1.0 and True."""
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


def _without(axes: frozenset[str], settings: dict[str, Any]) -> dict[str, object]:
    """The other settings. LightGBM repeats in `_other_params` whatever `set_params` was given."""
    return {
        name: _without(axes, value) if name == "_other_params" else value
        for name, value in settings.items()
        if name not in axes
    }


def steps_of(estimator: Estimator) -> list[Estimator]:
    """A plain, well-formed pipeline's steps. Anything else is one step, and fits in its own way."""
    if type(estimator) is not Pipeline or not estimator.steps:
        return [estimator]
    # Newer versions name X_val by default. A fit that is given one is never taken apart.
    if estimator.transform_input and estimator.transform_input != Pipeline([]).transform_input:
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

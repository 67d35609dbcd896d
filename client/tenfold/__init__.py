"""Hyperparameter tuning and model selection that knows what a fold is."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenfold.client import Client, Decision, Pruned, Study, Trial
    from tenfold.errors import TenfoldError
    from tenfold.splits import split
    from tenfold_app.search_cv import SearchCV
    from tenfold_ml.models import Model, load_model
    from tenfold_ml.pipelines.preprocess import Preprocess

__all__ = [
    "Client",
    "Decision",
    "Model",
    "Preprocess",
    "Pruned",
    "SearchCV",
    "Study",
    "TenfoldError",
    "Trial",
    "load_model",
    "split",
]

# Each name is loaded on first use, so that `import tenfold` costs next to nothing.
_MODULES = {
    "Client": "tenfold.client",
    "Decision": "tenfold.client",
    "Model": "tenfold_ml.models",
    "Preprocess": "tenfold_ml.pipelines.preprocess",
    "Pruned": "tenfold.client",
    "SearchCV": "tenfold_app.search_cv",
    "Study": "tenfold.client",
    "TenfoldError": "tenfold.errors",
    "Trial": "tenfold.client",
    "load_model": "tenfold_ml.models",
    "split": "tenfold.splits",
}

if not TYPE_CHECKING:  # a checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
        from tenfold.optional import requiring_full_package

        with requiring_full_package(f"tenfold.{name}"):
            return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

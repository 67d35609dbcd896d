"""Fitted pipelines as skops files, and their predictions for a table."""

import copy
import zipfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn.pipeline import Pipeline

from tenfold.datasets import ReadOptions
from tenfold.errors import InvalidInput
from tenfold.plan import Plan
from tenfold_ml.pipelines.trust import is_trusted
from tenfold_ml.tables import read_table


def save_model(pipeline: Pipeline, plan: Plan, path: Path) -> None:
    """Write a plain Pipeline. Its `column_types_` says how to read new rows for it."""
    import skops.io  # Its import takes a second, which only a refit should pay.

    saved = copy.copy(pipeline)
    saved.column_types_ = {name: plan.feature_types.get(name, "number") for name in plan.features}
    skops.io.dump(saved, path, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


def load_model(path: Path, allow: Sequence[str] = ()) -> Pipeline:
    """A saved pipeline. Nothing is built from a file that holds a type that is not trusted."""
    import skops.io

    try:
        names = skops.io.get_untrusted_types(file=path)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except Exception:  # skops reports a damaged file by whatever its parser raises.
        raise _not_a_model(path) from None
    if refused := [name for name in names if not is_trusted(name, allow)]:
        raise InvalidInput(
            f"{path} was not loaded: it holds {', '.join(refused[:10])}, which Tenfold does not "
            "trust. If that is your own code, pass its module to --allow."
        )
    try:
        model = skops.io.load(path, trusted=names)
    except ImportError as error:
        raise InvalidInput(f"{path} needs the package {error.name}; install it.") from None
    except Exception as error:
        raise InvalidInput(
            f"{path} cannot be loaded ({type(error).__name__}: {error}). Use the versions of "
            "scikit-learn and skops that the workers had."
        ) from None
    if not isinstance(model, Pipeline) or not hasattr(model, "column_types_"):
        raise _not_a_model(path)
    return model


def _not_a_model(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} is not a Tenfold model. `tenfold model STUDY` downloads one.")


def predict_table(model: Pipeline, path: Path, filename: str, options: ReadOptions) -> pd.DataFrame:
    """For each row, `prediction`, and `probability_LABEL` if the model has probabilities."""
    types = model.column_types_
    rows = read_table(path, filename, options, types=types).frame[list(types)]
    try:
        columns = {"prediction": model.predict(rows).ravel()}
        if hasattr(model, "predict_proba"):
            names = (f"probability_{label}" for label in model.classes_)
            columns |= dict(zip(names, model.predict_proba(rows).T, strict=True))
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"The model cannot predict for {filename}: {error}") from None
    return pd.DataFrame(columns)

"""The types that a model file may hold, beyond those that skops itself trusts."""

from collections.abc import Sequence

from tenfold_ml.pipelines.classes import within


def is_trusted(name: str, allow: Sequence[str]) -> bool:
    """Whether a class or function, by its full name, may be loaded."""
    return within(name.rpartition(".")[0], allow)

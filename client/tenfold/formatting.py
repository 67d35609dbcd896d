"""Scores, values and counts as text, for messages and reports."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import JsonValue


def score_text(score: float, beside: float = 0.0) -> str:
    """A score to four decimals, six below 0.01, or in scientific notation if tiny or huge.

    A difference or deviation is shown in the notation of the score that it stands `beside`.
    """
    size = max(abs(score), abs(beside))
    decimals = 6 if 0 < size < 1e-2 else 4
    return f"{score:.{decimals}f}" if size == 0 or 1e-3 <= size < 1e7 else f"{score:.3e}"


def value_text(value: "JsonValue") -> str:
    """A parameter's value, with fractions to four digits."""
    if isinstance(value, str):
        return value
    return f"{value:.4g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def count_text(count: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: "1 fold", "3 folds"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def list_text(items: Iterable[object], most: int = 5) -> str:
    """Up to `most` items with commas between them, and then how many more there are."""
    words = [str(item) for item in items]
    shown, hidden = ", ".join(words[:most]), len(words) - most
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown

"""Views of a study that stay small however large it is, for drawing."""

from typing import Literal

from tenfold.trials import TrialInfo
from tenfold.wire import Reply


class TrialSample(Reply):
    """A search's trials for drawing: all of them, or a sample if there are more than 1,000."""

    trials: list[TrialInfo]
    """Every `stride`-th, the 50 best, the 50 latest, and those that set a record; by number."""
    stride: int
    """1 if these are all the trials."""
    total: int
    revision: int
    """Pass this to the list of trials as `changed_since` to keep up."""


class TrialCurve(Reply):
    """The values that a trial reported, joined across its attempts and thinned to about 200."""

    number: int
    steps: list[int]
    values: list[float]


class CurveSample(Reply):
    """The curves of a search's 20 best and 40 latest trials."""

    numbers: list[int]
    """Those trials."""
    curves: list[TrialCurve]
    """With `changed_since`, only those that have changed."""
    metrics: list[str] = []
    """The metrics that came with those curves' last steps. Each has curves of its own."""
    revision: int


class SplitSketch(Reply):
    """One split, as the role of each sampled row."""

    index: int
    train: int
    test: int
    """How many rows each side has."""
    roles: str
    """A letter for each sampled row: `t` trains, `v` tests, and `-` is in neither."""


class LoopSketch(Reply):
    """The inner or the outer splits, for drawing."""

    count: int
    splits: list[SplitSketch]
    """At most 20 of them, evenly spaced."""


class SplitPicture(Reply):
    """A study's splits on at most 120 evenly spaced rows."""

    order: Literal["row", "group", "time"]
    """What the rows were sorted by before they were sampled."""
    rows: list[int]
    inner: LoopSketch
    """The splits of the search that was asked for."""
    outer: LoopSketch | None
    inner_splits: int
    """How many splits all searches have together."""

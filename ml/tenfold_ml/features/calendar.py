"""Calendar features of a column of dates."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from tenfold_ml.features.cross_fitting import relative_weights, target_columns
from tenfold_ml.features.evidence import adds_to
from tenfold_ml.features.times import DAY, HOUR, WEEK, YEAR, Floats, as_times, covers, usual_step

_CYCLES = {"day": DAY, "week": WEEK, "month": YEAR / 12, "year": YEAR}
_MIN_DAYS_FOR_MONTHS = 60
_MAX_TESTED_ROWS = 20_000
_MAX_TESTED_CLASSES = 20


class Calendar(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The time itself, and its place in the day, the week, the month and the year.

    A cycle is used only if the training rows go once round it: otherwise it would stand in for the
    trend, and mislead on later rows. A missing date gets the mean of each feature.

    - Day: the hour, and four pairs of sine and cosine waves.
    - Week: a mark for each day, and one for the weekend.
    - Month, once the rows cover two: the day, and marks for the first and the last.
    - Year: a mark for each month, the day of the year, and two pairs of waves.

    Args:
        form: How the column is written; see `time_format`. Plain numbers have no cycles.
        brief: Give fewer features for each cycle, for a table with many columns of dates.
        tested: Keep only the cycles that the target follows, since a cycle's many features make
            models worse if it does not. The test allows for the trend, and for any columns of
            numbers that come after the dates in `X`.
        classes: The target's labels; none for a regression.
    """

    def __init__(
        self,
        form: str = "date",
        brief: bool = False,
        tested: bool = False,
        classes: list[Any] | None = None,
    ) -> None:
        self.form = form
        self.brief = brief
        self.tested = tested
        self.classes = classes

    def fit(self, X: pd.DataFrame, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the cycles that the first column of `X` covers, and the scale of each feature."""
        times = as_times(X.iloc[:, 0], self.form)
        rows = np.flatnonzero(np.isfinite(times) & (relative_weights(sample_weight, len(X)) > 0))
        times = times[rows]
        distinct = np.unique(times)
        step = usual_step(distinct, self.form != "number")
        self.cycles_ = [
            name
            for name, length in _CYCLES.items()
            if self.form != "number" and _shows_cycle(distinct, step, name, length)
        ]
        if self.tested and self.cycles_:
            some = np.random.default_rng(0).permutation(len(rows))[:_MAX_TESTED_ROWS]
            others, target = X.iloc[rows[some], 1:], np.asarray(y)[rows[some]]
            self.cycles_ = self._followed(times[some], others, target)
        self.scales_ = {}
        for name, values in self._features(times if len(times) else np.zeros(1), self.cycles_):
            # As in one-hot encoding, marks stay 0 and 1: scaling would blow up the rare ones.
            spread = 1.0 if values.dtype == bool else float(values.std())
            if name == "time" or values.min() < values.max() - 1e-9:
                self.scales_[name] = [float(values.mean()), spread or 1.0]
        self.column_ = str(X.columns[0])
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        """The features, centred and scaled."""
        # Many series share each time, so the features of each are worked out once.
        rows, times = pd.factorize(as_times(X.iloc[:, 0], self.form), use_na_sentinel=False)
        known = np.isfinite(times)
        out = np.zeros((len(times), len(self.scales_)))
        kept = (
            each for each in self._features(times[known], self.cycles_) if each[0] in self.scales_
        )
        for index, (name, values) in enumerate(kept):
            mean, spread = self.scales_[name]
            out[known, index] = (values - mean) / spread
        return np.asarray(out[rows])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the features."""
        return np.array([f"{self.column_}_{name}" for name in self.scales_], dtype=object)

    def _followed(self, times: Floats, others: pd.DataFrame, y: Any) -> list[str]:
        """The cycles that the target follows. Ranks keep outliers from deciding that."""

        def ranks(values: Any) -> Floats:
            return pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy()

        controls = ranks(np.column_stack([times, others.to_numpy(np.float64, na_value=np.nan)]))
        target = ranks(target_columns(y, self.classes and self.classes[:_MAX_TESTED_CLASSES]))
        blocks = {name: list(self._features(times, [name]))[1:] for name in self.cycles_}
        return [
            name
            for name, block in blocks.items()
            if block and adds_to(np.column_stack([v for _, v in block]) * 1.0, controls, target)
        ]

    def _features(self, times: Floats, cycles: list[str]) -> Iterator[tuple[str, Any]]:
        yield "time", times
        if not cycles:
            return
        days = np.floor(times / DAY).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        if "day" in cycles:
            yield "hour", times % DAY / HOUR
            yield from _waves("day", times / DAY, 1 if self.brief else 4)
        if "week" in cycles:
            weekday = (days.astype(np.int64) + 3) % 7
            yield "weekend", weekday >= 5
            yield from ((f"weekday_{n + 1}", weekday == n) for n in range(0 if self.brief else 7))
        if "month" in cycles and not self.brief:
            yield "day_of_month", (days - months).astype(np.float64)
            yield "month_start", days == months
            yield "month_end", days + np.timedelta64(1, "D") == months + np.timedelta64(1, "M")
        if "year" in cycles:
            years = days.astype("datetime64[Y]")
            # Counted in months, so that a date has the same place in a leap year.
            place = (months - years).astype(np.float64) + (days - months).astype(np.float64) / 31
            yield from _waves("year", place / 12, 1 if self.brief else 2)
            if not self.brief:
                yield "day_of_year", place
                yield from ((f"month_{n + 1}", np.floor(place) == n) for n in range(12))


def _shows_cycle(distinct: Floats, step: float, name: str, length: float) -> bool:
    if name == "month":
        return step <= WEEK and covers(distinct, step, _MIN_DAYS_FOR_MONTHS * DAY)
    # Sparse dates, such as birthdays, still fall on all days of the week. A grid may not.
    is_grid = len(distinct) > 1 and np.median(np.diff(distinct)) < 1.15 * step
    return covers(distinct, step if is_grid else 0.0, length) and len(distinct) > 1


def _waves(name: str, turns: Floats, count: int) -> Iterator[tuple[str, Floats]]:
    angle = 2 * np.pi * (turns % 1)
    for n in range(1, count + 1):
        yield f"{name}_sin_{n}", np.sin(n * angle)
        yield f"{name}_cos_{n}", np.cos(n * angle)

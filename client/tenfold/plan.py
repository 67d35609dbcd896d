"""A cross-validated study with every default filled in: all that a worker needs to run it."""

from typing import Literal

from pydantic import JsonValue

from tenfold.objectives import Constraints
from tenfold.spec import CvSpec, ModelSpec
from tenfold.wire import Params, Reply

Task = Literal["binary", "multiclass", "regression"]

FINAL = 0
"""The search on all rows. Search k + 1 is the one inside outer fold k."""


def search_index(outer: int | None) -> int:
    """The index of the search inside an outer fold or, for None, of the final search."""
    return FINAL if outer is None else outer + 1


class Finding(Reply):
    """Something about the data that may make the scores misleading."""

    kind: str
    message: str
    column: str | None = None


class Portfolio(Reply):
    """The configurations with which each search of a default study begins. None is pruned."""

    first: list[Params]
    follow_ups: dict[int, list[Params]] = {}
    """By a trial of `first`: costlier ones, tried if it is the best of a leading family."""


class DerivedFeatures(Reply):
    """What the default preprocessing derives from a table, besides the calendar of each date."""

    free_text: list[str] = []
    """The text features that are read word by word."""
    time_format: str | None = None
    """If the time column is a feature: `date`, `number`, or a format such as `%Y%m%d`."""
    series: list[str] = []
    """The features that tell the table's series apart."""
    horizon: int = 1
    """How many times a test row may lie beyond its training rows."""


class Plan(Reply):
    """A cross-validated study's resolved settings. After creation, only `models` may grow."""

    table_file: str
    """SHA-256 of the stored table, a Parquet file."""
    folds_file: str
    """SHA-256 of the stored folds."""
    rows: int
    task: Task
    target: str
    features: list[str]
    feature_types: dict[str, Literal["boolean", "date", "text", "verbatim"]] = {}
    """Of the features that are not numbers. In `verbatim` text, words such as NA are values."""
    target_encoded: list[str] = []
    """The text features that the default preprocessing does not one-hot encode."""
    derived: DerivedFeatures | None = None
    """Set for the default families. Without it, preprocessing derives no features."""
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    classes: list[JsonValue] = []
    """The labels in sorted order; empty for regression."""
    positive: JsonValue = None
    metric: str
    metrics: list[str] = []
    """Further metrics that every score records."""
    constraints: Constraints = {}
    """On `metric`, on `metrics`, or on the model's size and prediction time."""
    models: dict[str, ModelSpec]
    cv: CvSpec
    """Never `auto`; `folds` and `seed` are set where they apply."""
    outer_cv: CvSpec | None = None
    """None if the study is not nested."""
    units: list[int]
    """For each search, the units that score one candidate: its folds, or 1 under leave-one-out."""
    prediction_rows: int
    """Out-of-fold predictions are kept for a fixed sample of at most this many rows."""
    select: Literal["best", "simplest"] = "best"
    """The rule that picks one trial from a search."""
    ensemble: bool = False
    """A weighted mean of several trials may take that trial's place."""
    learns_selection: bool = False
    """Each search keeps its out-of-fold predictions, from which a worker chooses its model."""
    portfolio: Portfolio | None = None
    adjusts: bool = False
    """A selection also learns a calibration, a threshold or prediction intervals."""
    costs: list[list[float]] = []
    """The cost of a prediction, by the positions of the actual and the predicted class."""
    feature_importance: bool = False
    """Columns are shuffled among held-out rows, to see which matter."""
    seed: int = 0
    fit_timeout: float = 600.0
    search_cv: bool = False
    """SearchCV made it. Its table file holds the data, estimator and scorers, and `models` only
    describes the candidates."""
    modules: list[str] = []
    """For SearchCV: the modules that its estimator and scorers come from."""
    listed: list[Params] = []
    """If there are any, the configurations to try, in order, in place of a sampler's."""
    findings: list[Finding] = []
    notes: list[str] = []
    """What was decided for the user, in words: the splitter, the metric, families left out."""

    @property
    def has_table(self) -> bool:
        """Whether its data is a table with named columns, and its candidates are JSON pipelines.

        Diagnostics, held-out predictions, time folds' sizes and changes to the study need both.
        """
        return not self.search_cv

    @property
    def refits(self) -> bool:
        """Whether workers fit the final model. SearchCV does that itself."""
        return not self.search_cv

    @property
    def runs_every_fold(self) -> bool:
        """Whether a candidate that fails on one fold still runs the others, as in scikit-learn."""
        return self.search_cv

"""A study as users write it: JSON over HTTP, YAML on disk."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from tenfold import limits
from tenfold.datasets import ReadOptions
from tenfold.objectives import Constraints
from tenfold.space import Points, Space
from tenfold.wire import (
    AtMost,
    Count,
    Json,
    Label,
    Name,
    NotBoolean,
    Number,
    Positive,
    Request,
    Seconds,
    Typed,
    UserName,
)

BINARY_ERRORS = ("false_positive", "false_negative")
"""The keys that `costs` may have when there are two classes."""
DEFAULT_TRIALS = 60
"""In each search of a cross-validated study that has no budget and is no grid."""

Direction = Literal["minimize", "maximize"]
Folds = Annotated[int, Field(ge=2, le=limits.FOLDS), NotBoolean]
Runs = Annotated[int, Field(ge=2, le=limits.RUNS), NotBoolean]


class SamplerSpec(Typed):
    """How the next configuration is chosen."""

    type: Literal["auto", "grid", "coarse_to_fine", "random", "tpe", "gp", "forest", "bohb"]
    points: Points | None = None
    """For grids: how many values to take from each range that sets no `points` itself."""

    @property
    def is_grid(self) -> bool:
        """Whether it needs the whole space before its first trial."""
        return self.type in ("grid", "coarse_to_fine")


class PrunerSpec(Typed):
    """When a trial is stopped early."""

    type: Literal["none", "median", "halving", "hyperband"]
    max_step: Positive | None = None
    """The step at which a trial is fully trained."""
    min_step: Positive | None = None
    """The first step at which a trial may be stopped."""
    factor: Annotated[int, Field(ge=2, le=100), NotBoolean] = 3
    """One trial in `factor` goes on from a rung, to `factor` times as many steps."""
    resource: Label = "folds"
    """What a step is in a cross-validated study: `folds`, `rows`, or a parameter's name."""


class Budget(Request):
    """When a study ends. In a nested study, all but `seconds` apply to each search by itself."""

    trials: Positive | None = None
    seconds: Seconds | None = None
    """No trial starts after the study has run this long. Only time when it could run counts."""
    parallel: Positive | None = None
    """The most trials that run at once."""
    failures: Count | None = None
    """The study fails once this many trials have failed; 0 allows none, like 1."""
    run_seconds: Seconds | None = None
    """For ask/tell: a run fails if one attempt at it takes longer than this."""
    plateau: Positive | None = None
    """Stop once this many trials in a row have not beaten the best."""
    target: Number | None = None
    """Stop once a trial's value is this good, or better."""


CORRECTABLE = {
    "description",
    "space",
    "past_values",
    "models",
    "sampler",
    "pruner",
    "curves",
    "fit_timeout",
}
"""The fields, besides `budget`, `tags` and `editors`, that an edited study file changes."""


class DeclaredBudget(Request):
    """The budget that `tenfold run` was given: in the study file, and in flags that override it."""

    file: Budget = Budget()
    flags: Budget = Budget()
    settings: dict[str, Json] | None = None
    """The file's other fields that a study can change, such as `space` and `sampler`."""


class DataSpec(Request):
    """The table, and the roles of its columns. Every other column is a feature."""

    dataset: Annotated[str, Field(min_length=1, max_length=4096)]
    """In a study file, a path relative to that file; over HTTP, a dataset's id."""
    target: Label
    groups: Label | None = None
    """Rows with the same value stay in one fold. `none` says that the rows form no groups."""
    time: Label | None = None
    """Training rows come before test rows. `none` says that their order does not matter."""
    weights: Label | None = None
    drop: Annotated[list[Label], Field(max_length=limits.COLUMNS)] = []
    positive: Json = None
    """The positive class. By default 1, true or yes; else the rarer, if a metric depends on it."""
    task: Literal["classification", "regression"] | None = None
    """By default, worked out from the target and the metric."""
    read: ReadOptions | None = None
    """In a study file only: over HTTP these options go with the upload."""


class Step(Request):
    """One step of a pipeline."""

    name: Label
    class_: Label = Field(alias="class")
    """The estimator's import path."""
    params: Annotated[dict[Label, Json], AtMost(limits.PARAMETERS)] = {}
    """Constructor arguments. A value `{class: ..., params: ...}` is a nested estimator."""


class ModelSpec(Request):
    """A family of candidates: a pipeline, and the space of its `step__parameter` settings."""

    steps: Annotated[list[Step], Field(min_length=1, max_length=100)]
    space: Space = {}


class CvSpec(Typed):
    """How rows are split into folds."""

    type: Literal[
        "auto", "kfold", "stratified", "group", "stratified_group", "time", "loo", "none"
    ] = "auto"
    """`none` is for `outer_cv` alone, and turns the outer loop off."""
    folds: Folds | None = None
    repeats: Annotated[int, Field(ge=1, le=limits.FOLDS), NotBoolean] = 1
    seed: Count | None = None
    """By default, the study's seed."""
    horizon: Positive | None = None
    """For `time`: how many distinct times each test fold holds."""
    gap: Count = 0
    """For `time`: how many distinct times are left out between training and test rows."""
    window: Positive | None = None
    """For `time`: train on this many of the latest times only. By default, on all earlier ones."""


Models = Annotated[dict[Name, ModelSpec], Field(min_length=1), AtMost(limits.FAMILIES)]
PastValues = Annotated[dict[Label, Json], AtMost(limits.PARAMETERS)]
Curves = Annotated[list[Literal["validation", "learning"]], Field(max_length=2)]
Costs = Annotated[
    dict[Label, Number | Annotated[dict[Label, Number], AtMost(100)]],
    Field(min_length=1),
    AtMost(100),
]


def _tag(text: str) -> str:
    if not text.isprintable() or text != text.strip() or "," in text:
        raise ValueError("a tag has no comma, no control character, and no space at either end")
    return text


def _each_once(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))


_Tag = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_tag)]
Tags = Annotated[list[_Tag], Field(max_length=limits.TAGS), AfterValidator(_each_once)]
Editors = Annotated[list[UserName], Field(max_length=limits.TAGS), AfterValidator(_each_once)]

_CROSS_VALIDATED_ONLY = (
    "models",
    "cv",
    "outer_cv",
    "metric",
    "metrics",
    "costs",
    "adjust",
    "feature_importance",
    "select",
    "fit_timeout",
    "curves",
)


class StudySpec(Request):
    """A study: cross-validated if it has `data`, and otherwise ask/tell."""

    name: Name | None = None
    description: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)] = ""
    tags: Tags = []
    """Labels by which studies and their trials are found."""
    editors: Editors = []
    """Members who may run and change the study, but not delete or share it."""
    direction: Direction | None = None
    """By default `minimize` for ask/tell. A cross-validated study always maximizes."""
    objectives: Annotated[dict[Label, Direction], AtMost(4)] | None = None
    """For ask/tell, in place of `direction`: two to four named values, each with its direction."""
    constraints: Constraints = {}
    """Limits on metrics. A trial that breaks one, or lacks its metric, is never chosen."""
    space: Space | None = None
    """For ask/tell. Without it, give `direction`: the objective's calls then define the space."""
    inferred: Annotated[list[Label], Field(max_length=limits.PARAMETERS)] = []
    """The parameters of `space` whose ranges and conditions follow the objective's calls."""
    sampler: SamplerSpec = SamplerSpec(type="auto")
    pruner: PrunerSpec | None = None
    """By default `halving` over folds, but `none` for grids and where there are no folds."""
    budget: Budget = Budget()
    seed: Count = 0
    start_from: Annotated[list[Name], Field(max_length=limits.SOURCES)] = []
    """Earlier studies whose trials guide the sampler. They are read once, at creation."""
    past_values: PastValues = {}
    """For ask/tell: the value that a parameter had in the trials from before it was searched."""

    folds: Runs | None = None
    """For ask/tell: each trial runs on this many folds, and its value is their mean."""
    outer_folds: Runs | None = None
    """For ask/tell: repeat the search inside this many outer folds, which gives the estimate."""
    confirm: Runs | None = None
    """For ask/tell: run the winner afresh this many times at the end, which gives the estimate."""

    data: DataSpec | None = None
    models: Models | None = None
    """By default, a set of families that suits the table."""
    cv: CvSpec = CvSpec()
    outer_cv: CvSpec | None = None
    """Makes the study nested."""
    metric: Label | None = None
    """A scikit-learn scorer's name; higher is better. By default, one that suits the target.
    `MODULE.FUNCTION` is a metric of your own, for workers that have `--allow MODULE`."""
    metrics: Annotated[list[Label], Field(max_length=64)] = []
    """Further scorers to record."""
    costs: Costs | None = None
    """What errors cost: `false_positive` and `false_negative`, or `ACTUAL: {PREDICTED: cost}`.
    Any other error costs 1. Decisions are tuned for the least cost."""
    adjust: bool | None = None
    """Calibrate probabilities, tune the threshold, and give prediction intervals. By default,
    only with the default families or with `costs`."""
    feature_importance: bool | None = None
    """Measure which features matter. Without `outer_cv` that takes one more fit, which is then
    made by default for the default families alone."""
    select: Literal["best", "single", "ensemble", "simplest"] = "best"
    """`best` is `ensemble` with the default families, and `single` with `models` of your own."""
    fit_timeout: Seconds = 600.0
    """Seconds that one fit may take."""
    curves: Curves | None = None
    """Curves to draw with extra fits. By default `validation`, but none for a grid."""

    @model_validator(mode="before")
    @classmethod
    def _space_starts_empty(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("data") is None and given.get("space") is None:
            return given | {"space": {}}
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> "StudySpec":
        if unknown := set(self.inferred) - set(self.space or ()):
            raise ValueError(f"inferred: {min(unknown)!r} is not in `space`")
        if self.data is not None:
            if self.space is not None:
                raise ValueError("space: with `data`, each family under `models` has its own space")
            if self.direction == "minimize":
                raise ValueError(
                    "direction: metrics are always maximized; for a loss, use its `neg_` scorer"
                )
            if self.cv.type == "none":
                raise ValueError("cv: `none` is for `outer_cv` alone")
            for given, key, instead in [
                (self.folds, "folds", "cv"),
                (self.outer_folds, "outer_folds", "outer_cv"),
                (self.confirm, "confirm", "outer_cv"),
                (self.budget.run_seconds, "budget.run_seconds", "fit_timeout"),
                (self.past_values, "past_values", "models"),
            ]:
                if given:
                    raise ValueError(f"{key}: this is for ask/tell; with `data`, use `{instead}`")
            return self
        for key in _CROSS_VALIDATED_ONLY:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key}: this belongs to a cross-validated study; add `data`")
        if not (self.space or self.direction or self.objectives):
            raise ValueError(
                "give a `space` (ask/tell) or `data` (cross-validated), or a `direction` for a "
                "space that the objective's calls define"
            )
        if self.grows and self.sampler.is_grid:
            raise ValueError("sampler: a grid needs every parameter declared in `space`")
        if self.pruner and self.pruner.resource != "folds":
            raise ValueError("pruner.resource: this belongs to a cross-validated study")
        return self

    @model_validator(mode="after")
    def _objectives_have_a_meaning(self) -> "StudySpec":
        if self.objectives is None:
            return self
        if self.data is not None:
            raise ValueError(
                "objectives: a cross-validated study chooses one model by its `metric`; limit "
                "other metrics with `constraints`"
            )
        if len(self.objectives) < 2:
            raise ValueError("objectives: give two to four; for one, use `direction`")
        if self.direction is not None:
            raise ValueError("direction: each of the `objectives` has its own, so leave it out")
        for given, key in [
            (self.outer_folds, "outer_folds"),
            (self.confirm, "confirm"),
            (self.budget.target is not None, "budget.target"),
            (self.sampler.type == "coarse_to_fine", "sampler: coarse_to_fine"),
        ]:
            if given:
                raise ValueError(
                    f"`{key}` needs one best trial, and with `objectives` there is a front of "
                    "them; leave it out, or keep one objective and make the others `constraints`"
                )
        return self

    @property
    def grows(self) -> bool:
        """Whether its space is only what the objective's calls have shown so far."""
        return self.data is None and (not self.space or bool(self.inferred))

    @property
    def has_runs(self) -> bool:
        """Whether a trial's number may be handed out for several runs, by `fold` and `outer`."""
        return bool(self.folds or self.outer_folds or self.confirm)

    @property
    def maximizes(self) -> bool:
        """Whether a higher `value` is better. With `objectives`, that is the first one's."""
        direction = next(iter((self.objectives or {}).values()), self.direction)
        return self.data is not None or direction == "maximize"

"""The result of a study: which model, how good it is on new data, and why."""

from typing import Literal

from pydantic import JsonValue, model_validator

from tenfold.diagnostics import Diagnostics
from tenfold.objectives import FrontTrial
from tenfold.plan import Finding, Task
from tenfold.summary import Summary, summarize
from tenfold.wire import Params, Reply

Side = Literal["underfitting", "overfitting"]
Verdict = Literal["underfitting", "overfitting", "balanced", "no_signal", "uncertain"]
Standing = Literal["best", "tied", "worse", "unknown"]


class Pick(Reply):
    """A trial that the result names."""

    trial: int
    params: Params
    value: float
    """Its cross-validation score. Choosing by it tends to flatter it, so quote the estimate."""
    fold_scores: list[float] = []
    metrics: dict[str, float] = {}
    """The means of the further metrics."""


class Member(Reply):
    """A trial that is part of the chosen model, with its share of each prediction."""

    trial: int
    weight: float
    params: Params


class Estimate(Reply):
    """How the chosen model should score on new data, allowing for its having been chosen."""

    method: Literal["nested", "bootstrap", "confirmed", "smoothed"]
    """The last two are for ask/tell: from fresh runs of the winner, or from the search's runs."""
    value: float
    low: float
    high: float
    """`low` and `high` bound a 95% interval."""
    fold_scores: list[float] = []
    """The outer scores or the confirming runs' values. `value` is their mean plus `adjustment`.
    Empty if pooled."""
    adjustment: float = 0.0
    """The part of `value` that allows for the folds being smaller than the table."""
    notes: list[str] = []
    """What a reader must know to trust this estimate, in words."""
    skewness: float | None = None
    """The target's skewness, where a few extreme values dominate the metric. A note says so."""


class Luck(Reply):
    """How much of the best value of an ask/tell study without folds is likely to be noise."""

    noise: float
    """The standard deviation of the values of trials with nearly the same parameters."""
    expected: float
    """What the best trial should score if it were run again."""
    message: str


class Difference(Reply):
    """One candidate's score minus another's on the same folds, with a 95% interval."""

    value: float
    low: float | None = None
    high: float | None = None
    """`low` and `high` are None if there are fewer than two paired scores."""
    folds: int
    """How many paired scores it rests on."""


class ModelCost(Reply):
    """What it takes to keep and use a fitted model."""

    bytes: int
    """The size of its file."""
    seconds: float
    """The CPU time to predict 1,000 rows, on the worker that fitted it."""


class Ensemble(Reply):
    """What the ensemble gains over the best single trial, and what each of them costs."""

    gain: Difference | None = None
    """The ensemble minus the best trial, each chosen without the fold that scores it."""
    cost: ModelCost | None = None
    single_cost: ModelCost | None = None
    message: str


class Family(Reply):
    """A row of the leaderboard: a family's best candidate, against the best of all."""

    model: str
    trial: int
    params: Params
    value: float
    """Its cross-validation score. If it was pruned, this does not compare with the others'."""
    complete: bool
    """False if every candidate of the family was pruned."""
    candidates: int
    """How many trials of the family have a score."""
    baseline: bool = False
    """It ignores the features, or is named `baseline`."""
    difference: Difference | None = None
    """This candidate minus the best one. None for the best itself."""
    standing: Standing
    """`worse` if the interval of `difference` is below zero, and `tied` if it includes zero.
    A baseline is `worse` exactly when it is beaten. `unknown`: the scores do not tell."""


class BaselineCheck(Reply):
    """Whether the chosen model does better than the strongest baseline."""

    model: str
    value: float
    difference: Difference
    """The chosen candidate minus the baseline."""
    beaten: bool
    """The lead is clear even after allowing for the chosen model's having been chosen."""
    message: str


class OuterFold(Reply):
    """What the search inside one outer fold chose, and how that did on the fold's test rows."""

    fold: int
    winner: Pick
    """Its trial number is within that search, and its value is the inner score."""
    score: float | None
    members: list[Member] = []
    """If there are several, `score` is that of their ensemble, and `winner` is the best trial."""


class Agreement(Reply):
    """How far the outer folds chose what the final search chose."""

    folds: int
    same_family: int
    same_params: int
    winners: dict[str, int]
    """How many outer folds each family won, most first."""
    message: str

    @property
    def is_majority(self) -> bool:
        """Whether more than half of the outer folds chose the same family."""
        return 2 * self.same_family > self.folds


class Edge(Reply):
    """A best value at the end of its range, so that a better one may lie beyond."""

    parameter: str
    value: JsonValue
    side: Literal["low", "high"]
    message: str


class Diagnosis(Reply):
    """The verdict on the chosen model's fit, from its training score and the estimate."""

    verdict: Verdict
    """`uncertain`: the interval is too wide to tell, or the scores are in doubt."""
    training: float
    """The refitted model's score on its own training rows."""
    validation: float
    """The estimate, without its `adjustment`."""
    message: str


class CurveScore(Reply):
    """One point of a curve."""

    x: JsonValue
    """The parameter's value or, on a learning curve, the share of the training rows."""
    validation: float
    spread: float
    """The standard deviation of the validation score over the folds."""
    training: float | None = None
    chosen: bool = False
    side: Side | None = None
    """Set where the point scores clearly below the chosen one, and the cause is known."""


class Curve(Reply):
    """Scores along one parameter with the others as chosen, or along the training size."""

    kind: Literal["validation", "learning"]
    parameter: str | None = None
    log: bool = False
    """`x` is best drawn on a log scale."""
    simpler: Literal["low", "high"] | None = None
    """The end of `x` that underfits, if known. The other end overfits."""
    folds: int
    points: list[CurveScore]
    flat: bool | None = None
    """No value clearly differs from the chosen one; on a learning curve, more rows gain nothing
    clear."""
    message: str


class Result(Reply):
    """What a study has found: the chosen model, its estimate, and the verdicts on it.

    An ask/tell study has no models, families or verdicts on them. An unfinished study has what is
    known so far.
    """

    study: str
    metric: str | None = None
    task: Task | None = None
    target: str | None = None
    positive: JsonValue = None
    """The positive class of a binary target."""
    findings: list[Finding] = []
    """Signs in the data that put the estimate in doubt. Read them first."""
    best: Pick | None = None
    """The best feasible trial. None with several objectives, or if no trial is feasible."""
    front: list[FrontTrial] = []
    """With several objectives, the best trade-offs among them, best first in the first one."""
    simplest: Pick | None = None
    """The simplest candidate that a paired comparison cannot tell from the best."""
    best_is_overshrunk: bool = False
    """The best would be simpler than `simplest`, but is too heavily regularised to be of use."""
    chosen: Literal["best", "simplest"] | None = None
    members: list[Member] = []
    """The trials whose weighted mean is the chosen model, the heaviest first. There may be one."""
    ensemble: Ensemble | None = None
    """Set if there are several members."""
    estimate: Estimate | None = None
    luck: Luck | None = None
    """Set where there is no estimate, and the values are visibly noisy."""
    fits: int | None = None
    """The fits that really ran."""
    leaderboard: list[Family] = []
    unscored: dict[str, int] = {}
    """The families that have no score, each with the number of its trials that failed."""
    baseline: BaselineCheck | None = None
    outer_folds: list[OuterFold] = []
    agreement: Agreement | None = None
    edges: list[Edge] = []
    diagnosis: Diagnosis | None = None
    curves: list[Curve] = []
    diagnostics: Diagnostics | None = None
    """How the model is adjusted for use, and how it does on held-out rows. Set with `estimate`."""
    notes: list[str] = []
    """What was decided for the user, in words."""
    summary: Summary | None = None
    """The report's captions. Set once a cross-validated study has a complete trial."""

    @model_validator(mode="after")
    def _add_summary(self) -> "Result":
        if self.summary is None and self.metric is not None and (pick := self.pick):
            self.summary = summarize(self, pick)
        if not self.members and self.metric is not None and (pick := self.pick):
            self.members = [Member(trial=pick.trial, weight=1.0, params=pick.params)]
        return self

    @property
    def pick(self) -> Pick | None:
        """The trial that `chosen` names."""
        return self.simplest if self.chosen == "simplest" else self.best

"""The protocol between the server and its workers."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Discriminator, Field, Tag, TypeAdapter

from tenfold import limits
from tenfold.plan import Plan
from tenfold.result import Difference, Member
from tenfold.wire import Count, Json, Label, Number, Params, Reply, Request

QUEUE = "tenfold"
"""The RQ queue. Its jobs are JSON, and call JOB_FUNCTION with one argument: a job's id."""
JOB_FUNCTION = "tenfold_worker.job.run"
HEARTBEAT_SECONDS = 2.0

Purpose = Literal[
    "search", "outer", "curve", "learning", "importance", "select", "refit", "estimate"
]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class UnitKey(NamedTuple):
    """Names a unit of work within its study. The first result under a key is the one kept."""

    purpose: Purpose
    search: Count
    trial: Count
    fold: Count
    step: Count = 0
    """The pruner's step, for a fit on fewer rows or with less of a parameter; 0 for a full fit."""
    checksum: Count = 0
    """Changes with whatever else the result depends on: a curve's point, or the number of complete
    trials that a selection is made from. 0 if there is nothing else."""


class Selection(Reply):
    """The model that a search has chosen: a weighted mean of trials, and what is done to it."""

    members: list[Member]
    """The heaviest first. Their weights add up to 1."""
    adjustments: dict[str, Json] = {}
    """See `tenfold_ml.adjustments`."""
    fold_scores: list[float] = []
    """Its score on each fold of the search, with weights and adjustments from the other folds."""
    lift: float = 0.0
    """How far those scores are above one unadjusted trial's, also chosen on the other folds."""
    gain: Difference | None = None
    """What an ensemble gains over the best single trial."""
    notes: list[str] = []
    """What was given up to meet the constraints, in words."""

    @property
    def is_plain(self) -> bool:
        """Whether it is one trial's pipeline, as that is."""
        return len(self.members) == 1 and not self.adjustments


class Unit(Reply):
    """The smallest piece of work whose result is stored. Each kind of unit is a subclass."""

    key: UnitKey
    params: Params = {}
    """`model`, the family's name, and that family's active parameters."""


class FoldUnit(Unit):
    """Fit a configuration on the training rows of fold `key.fold`, and score it on the test rows.

    The fold is one of search `key.search` or, for the purpose `outer`, of the outer loop. Under
    leave-one-out, one unit of a search covers every row.
    """

    fraction: float = 1.0
    """The share of the training rows to fit on."""
    keep_predictions: bool = False
    score_training: bool = False
    measure_costs_of: Params | None = None
    """Also fit this configuration on all the search's rows, as it would be shipped. The size and
    prediction time of that model join the scores, as far as the plan constrains them."""


class SelectUnit(Unit):
    """Fetch the job's Evidence, and turn the predictions of search `key.search` into a Selection.

    `key.trial` is the single trial that the search would choose. The result's `details` are the
    Selection, and its `predictions` are those that `Selection.fold_scores` are of, fold after
    fold. Its score is their mean.
    """


class OuterUnit(FoldUnit):
    """Fit a search's selection on the training rows of its outer fold, and score it there.

    The result's `details` have the features' importance and the intervals' coverage. For the
    purpose `importance`, the fold is one of the final search, in a study without outer folds.
    """

    selection: Selection


class RefitUnit(Unit):
    """Fit a configuration on all rows, score it on them, and upload the model."""

    selection: Selection | None = None
    """If given, it is the model, and `params` are the single trial to compare its costs with."""


class EstimateUnit(Unit):
    """Fetch the job's Evidence, and work out the estimate and its interval."""


def _kind(unit: Any) -> str:
    fields = unit if isinstance(unit, dict) else vars(unit)
    if (purpose := fields["key"][0]) in ("select", "refit", "estimate"):
        return str(purpose)
    return "outer" if "selection" in fields else "fold"


AnyUnit = Annotated[
    Annotated[FoldUnit, Tag("fold")]
    | Annotated[SelectUnit, Tag("select")]
    | Annotated[OuterUnit, Tag("outer")]
    | Annotated[RefitUnit, Tag("refit")]
    | Annotated[EstimateUnit, Tag("estimate")],
    Discriminator(_kind),
]
UNITS: TypeAdapter[list[AnyUnit]] = TypeAdapter(list[AnyUnit])


class UnitResult(Request):
    """What came of a unit: scores, or an error."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    key: UnitKey
    scores: dict[Label, Number] = {}
    """By metric. A further metric that has no finite value is left out."""
    row_scores: list[Number] | None = None
    """Under leave-one-out, the main metric for each row, if a single row has one."""
    training_score: Number | None = None
    predictions: bytes | None = None
    model_file: Digest | None = None
    estimate: dict[str, Json] | None = None
    details: dict[str, Json] | None = None
    """Depends on the kind of unit. For SearchCV: its scores and errors, in scikit-learn's terms."""
    fits: Count = 0
    """Fits that ran for this unit. A fit shared among units counts for the first."""
    seconds: Annotated[Number, Field(ge=0)] = 0.0
    error: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)] | None = None
    fatal: bool = False
    """The error holds for the whole family: its classes cannot be built on this worker."""


class KeptPredictions(Reply):
    """A finished unit, as the estimate needs it."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    key: UnitKey
    score: float | None
    predictions: bytes | None


class Evidence(Reply):
    """The predictions that a selection or an estimate is made from.

    A selection gets its search's units. An estimate gets the outer units if the study is nested,
    and otherwise the final search's.
    """

    units: list[KeptPredictions]
    params: dict[int, Params]
    """The search's configurations by trial number, failed and infeasible ones left out."""
    complete: list[int]
    """Those of them that ran on every fold."""
    metrics: dict[int, dict[str, float | None]] = {}
    """The complete trials' metrics, if the study limits size or prediction time."""
    selections: list[KeptPredictions] = []
    """For an estimate: each search's `select` unit, if there are such, the final one's first."""
    lift: float = 0.0
    """For an estimate: the `lift` of the final search's selection."""


class WorkerInfo(Request):
    """A worker process, which evaluates one job at a time."""

    id: Label
    host: Label
    versions: Annotated[dict[Label, Label], Field(max_length=500)]
    """The version of each library that decides scores, by distribution name; and under
    `code MODULE`, the hash of each module that the worker was given with `--allow`."""
    import_errors: Annotated[dict[Label, Label], Field(max_length=100)] = {}
    """Why importing a module failed on this worker, by the module's name."""


class Digests(Request):
    """A list of files, by SHA-256."""

    digests: Annotated[list[Digest], Field(max_length=limits.PAGE)]


class Assignment(Reply):
    """A job that a worker now holds the lease of."""

    job: str
    study: str
    plan: Plan
    versions: dict[str, str] = {}
    """The library versions and code hashes that the study keeps to."""
    units: list[AnyUnit]


class Claim(Reply):
    """The server's reply to a worker that asks for a job."""

    assignment: Assignment | None = None
    """None if there is nothing for this worker: the job is taken, done, or declined."""
    declined: bool = False
    """A job is queued that this worker cannot run: it lacks a module, or has other versions."""


class JobReport(Request):
    """Results so far. It renews the lease, and is safe to send twice."""

    worker: Label
    study: Label
    results: Annotated[list[UnitResult], Field(max_length=limits.BATCH)] = []
    done: bool = False
    """The worker gives the job up. Units that have no result are handed out again."""
    trouble: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)] | None = None
    """With `done`: why this worker cannot run the job. If that keeps happening, the study fails."""
    next_for: WorkerInfo | None = None
    """With `done`: lease the next job to this worker, if one is queued. For those without Redis."""


class JobReceipt(Reply):
    """The server's reply to a JobReport, once the results are stored."""

    proceed: bool
    """False if the worker should drop the job: it was cancelled, or another worker has it."""
    assignment: Assignment | None = None
    """The next job, if the report asked for one."""

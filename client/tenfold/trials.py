"""Trials, and the suggest/report protocol."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from tenfold import limits
from tenfold.space import Parameters
from tenfold.wire import (
    KEEPS_NAN,
    AtMost,
    Count,
    Json,
    Label,
    NotBoolean,
    Params,
    Positive,
    Reply,
    Request,
    Seconds,
    canonical,
)

TrialState = Literal["queued", "running", "complete", "pruned", "failed"]
OPEN_STATES: tuple[TrialState, ...] = ("queued", "running")
"""The states of a trial or run that has not ended."""

RunPurpose = Literal["search", "outer", "confirm"]

Measured = Annotated[float, NotBoolean]
"""A number that may be NaN or infinite, also when spelled as text."""


def _small(attributes: dict[str, Any]) -> dict[str, Any]:
    if len(canonical(attributes)) > limits.ATTRIBUTE_BYTES:
        raise ValueError(f"attributes may take {limits.ATTRIBUTE_BYTES:,} bytes as JSON")
    return attributes


Attributes = Annotated[dict[Label, Json], AtMost(limits.PARAMETERS), AfterValidator(_small)]
Metrics = Annotated[dict[Label, Measured], AtMost(limits.PARAMETERS)]


class _ValueOrError(Request):
    model_config = KEEPS_NAN

    value: Measured | None = None
    """NaN or infinity fails the trial."""
    values: Annotated[dict[Label, Measured], AtMost(limits.PARAMETERS)] | None = None
    """In a study with `objectives`, in place of `value`: a number for each of them."""
    error: str | None = None
    """Why the trial failed. Only the start and end of a very long text are kept."""
    metrics: Metrics = {}
    """Other named numbers. One that is not finite is stored as null."""
    attributes: Attributes = {}

    @model_validator(mode="after")
    def _value_or_error(self) -> "_ValueOrError":
        if self.has_value and self.error is not None:
            raise ValueError("give `value` or `error`, not both")
        return self

    @property
    def has_value(self) -> bool:
        """Whether it has a `value` or `values`."""
        return self.value is not None or self.values is not None


class SuggestRequest(Request):
    """Asks for trials to run."""

    count: Annotated[int, Field(ge=1, le=limits.BATCH), NotBoolean] = 1
    worker: Label | None = None
    """A name for the client, shown with its trials."""
    lease_seconds: Seconds = 86_400.0
    """A trial with no report for this long is handed out again."""
    last_trials: Annotated[list[Count | None], Field(max_length=limits.RUNS + 1)] = []
    """For a client that only finishes what has begun. For the final search and then for each outer
    fold's: the last trial whose folds it takes, or null for any. It still gets a winner's runs."""


class Suggestion(Reply):
    """A run to do: one trial on one fold. Without `folds`, that is the whole trial."""

    number: int
    attempt: int
    params: Params
    seed: int = 0
    """For the training's random numbers. Each run has its own, which all its attempts share."""
    fold: int | None = None
    """From 0, with `folds`. The runs that follow a search go on from `folds`, or from 1."""
    outer: int | None = None
    """The outer fold whose search the trial belongs to; null for the final search."""
    purpose: RunPurpose = "search"
    """`outer`: train on all of the outer fold's training rows, and score on its test rows.
    `confirm`: a fresh run of the winner."""
    step: int | None = None
    """The last step that an earlier attempt reported."""
    created_at: datetime | None = None
    """When the trial was made, which tells it from any other that has had its number."""
    inferred: list[str] = []
    """Those of `params` that are not declared, which the run may not need."""


class Suggestions(Reply):
    """The reply to a request for trials.

    `wait` means ask again later: the study is paused, full, or awaits its last results.
    """

    status: Literal["ok", "wait", "finished"]
    trials: list[Suggestion] = []
    reason: str | None = None
    nothing_left: bool = False
    """With `wait`: all that remains is running elsewhere, so an idle client may exit."""


class Entry(_ValueOrError):
    """One item of a report: a final `value`, a `step` and its `value`, or an `error`.

    Every entry renews the run's lease.
    """

    trial: Count
    fold: Count | None = None
    outer: Count | None = None
    """`fold` and `outer` are as they were suggested."""
    attempt: Positive | None = None
    """By default, the latest."""
    created_at: AwareDatetime | None = None
    """As it was suggested. With it, a report of a run that a failover has lost is set aside."""
    step: Count | None = None
    release: bool = False
    """Give the run back unfinished, to be handed out again at once."""
    pruned: bool = False
    """The client has stopped the trial itself, as not worth finishing."""
    suggest: Parameters = {}
    """Parameters for which the run wants values. The verdict has those, and the space grows."""
    used: Annotated[dict[Label, Json], AtMost(limits.PARAMETERS)] | None = None
    """At a run's end: the value of every parameter that it took. The trial keeps no other
    undeclared parameter, and the run fails if the trial has another value by then."""
    log: str | None = None
    """The end of the run's output so far. Of a long text, the last 10,000 characters are kept."""

    @model_validator(mode="after")
    def _says_something(self) -> "Entry":
        if not self.has_value and self.error is None:
            if self.step is not None:
                raise ValueError("a `step` needs its `value`")
            # JavaScript writes NaN as null: taking that for a renewal would hide a failure.
            if "value" in self.model_fields_set:
                raise ValueError("`value` is null; send a number, an `error`, or leave it out")
        return self


class Report(Request):
    """A batch of entries, stored in one transaction or not at all."""

    results: Annotated[list[Entry], Field(max_length=limits.BATCH)]


class Verdict(Reply):
    """A run's state once the whole batch is stored. Go on only if it is `running` or `queued`."""

    trial: int
    state: TrialState
    reason: str | None = None
    superseded: bool = False
    """A later attempt has the run, so this one must stop and leave the checkpoints alone."""
    params: Params | None = None
    """The values that the entry's `suggest` asked for."""


class Verdicts(Reply):
    """The reply to a report: each entry's trial state, in order."""

    results: list[Verdict]


class NewTrial(_ValueOrError):
    """Parameters to queue or, with a `value`, `error` or `pruned`, a result from elsewhere."""

    params: Annotated[dict[Label, Json], AtMost(limits.PARAMETERS)]
    pruned: bool = False
    curve: list[tuple[Count, Measured]] = []
    """[step, value] pairs."""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    key: Label | None = None
    """A trial whose key the study already has is not added again. If that one has never been
    handed out and has the same `params`, it takes this one's result."""
    as_is: bool = False
    """Keep a result even if its `params` are no full configuration of the space."""

    @model_validator(mode="after")
    def _pruned_has_no_value(self) -> "NewTrial":
        if self.pruned and (self.has_value or self.error is not None):
            raise ValueError("a pruned trial has a `curve`, and no `value` or `error`")
        return self


class NewTrials(Request):
    """Trials to add, in one transaction."""

    trials: Annotated[list[NewTrial], Field(max_length=limits.BATCH)]


class RunInfo(Reply):
    """One fold of an ask/tell trial, or one of the winner's runs after the search."""

    fold: int
    state: TrialState
    attempt: int
    worker: str | None
    value: float | None
    step: int | None
    reason: str | None
    started_at: datetime | None
    finished_at: datetime | None


class VoidRequest(Request):
    """Withdraws a trial's result."""

    reason: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS, pattern=r"\S")]
    """What was wrong with it."""


class Voided(Reply):
    """What a voided trial's result had been."""

    state: TrialState
    value: float | None


class TrialInfo(Reply):
    """A trial as history shows it."""

    number: int
    search: int
    """0 for the final search; k + 1 inside outer fold k."""
    state: TrialState
    params: Params
    value: float | None
    """Set only if complete. With `objectives`, it is the first of `values`."""
    values: dict[str, float] | None = None
    """With `objectives`, a complete trial's value in each."""
    feasible: bool | None = None
    """With `constraints`, whether a complete trial meets them all."""
    step: int | None
    partial_value: float | None
    """The value at `step`, the last one reached."""
    fold_scores: list[float]
    metrics: dict[str, float | None]
    attributes: dict[str, Any]
    error: str | None
    """Why it failed."""
    reason: str | None
    """Why it failed, was pruned or is not feasible."""
    attempt: int
    worker: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    revision: int
    runs: list[RunInfo] = []
    """Its runs that have a `fold`, as far as they have been handed out."""
    voided: Voided | None = None
    """Set if its result has been withdrawn. It then counts as failed, and `reason` says why."""


class CurvePoint(Reply):
    """An intermediate value that a trial reported at a step."""

    attempt: int
    step: int
    value: float
    fold: int | None = None
    """The run that reported it. Null for the trial as a whole: with folds, `step` counts those."""


class RunLog(Reply):
    """The end of a run's output."""

    fold: int | None
    text: str


class TrialDetail(TrialInfo):
    """A trial with its curves."""

    curve: list[CurvePoint]
    metric_curves: dict[str, list[CurvePoint]] = {}
    """A curve for each metric that came with steps."""
    logs: list[RunLog] = []
    """Only where a single trial is asked for."""


class TrialPage(Reply):
    """A page of trials."""

    trials: list[TrialDetail | TrialInfo]
    next_page_token: str | None
    revision: int
    """Pass this as `changed_since` to get what has changed since the first page."""


class AddedTrials(Reply):
    """The reply to NewTrials: the stored trial for each one sent, in order."""

    trials: list[TrialInfo]

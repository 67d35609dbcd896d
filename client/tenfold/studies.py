"""Studies as the server shows them, and the changes that it accepts."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from tenfold import limits
from tenfold.plan import Plan
from tenfold.space import Parameters
from tenfold.spec import (
    Budget,
    Curves,
    Direction,
    Editors,
    Models,
    PastValues,
    PrunerSpec,
    SamplerSpec,
    StudySpec,
    Tags,
)
from tenfold.wire import Count, Reply, Request, Seconds, UserName

StudyState = Literal["running", "paused", "complete", "failed", "cancelled"]
StudyKind = Literal["ask_tell", "cross_validated"]


class Counts(Reply):
    """Trials by state; in a nested study, those of the final search."""

    queued: int = 0
    running: int = 0
    complete: int = 0
    pruned: int = 0
    failed: int = 0

    @property
    def total(self) -> int:
        """The number of trials in all states."""
        return self.queued + self.running + self.complete + self.pruned + self.failed


class StudySummary(Reply):
    """A study as lists show it."""

    name: str
    id: int
    """Tells it from a deleted study that had its name."""
    kind: StudyKind
    state: StudyState
    reason: str | None
    """Why it ended."""
    description: str
    owner: str
    editors: list[str] = []
    tags: list[str] = []
    direction: Direction
    metric: str | None
    objectives: dict[str, Direction] | None = None
    """If there are several. `direction` and `metric` are then the first one's."""
    sampler: str
    """The method in use: under `auto` the one that it chose, or `portfolio` before any other."""
    counts: Counts
    progress: float | None
    """From 0 to 1; None if the study is open-ended."""
    best_trial: int | None
    best_value: float | None
    fits: int
    revision: int
    """Rises with every change."""
    created_at: datetime
    finished_at: datetime | None


class StudyInfo(StudySummary):
    """One study in full."""

    spec: StudySpec
    plan: Plan | None
    """For a cross-validated study: what its defaults came to, and the data checks' findings."""
    max_trials: int | None = None
    """The most trials that a search may have, by `budget.trials` or by default; None if any."""
    versions: dict[str, str]
    """The library versions of its first worker."""
    notice: str | None
    """Something that holds the study up, such as having no live worker."""
    blocked_by_versions: bool
    """Every live worker has other library versions than the study, so none may work on it."""


class StudyPage(Reply):
    """A page of studies."""

    studies: list[StudySummary]
    next_page_token: str | None
    total: int | None = None
    """How many studies all the pages hold."""


class StudyChange(Request):
    """Changes to a study. What is left out stays, and a study with more to do reopens."""

    description: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)] | None = None
    tags: Tags | None = None
    """Replaces all of them, as `editors` does."""
    editors: Editors | None = None
    """Only the owner or an admin can change this, or `owner`."""
    owner: UserName | None = None
    budget: Budget | None = None
    """Only the keys given change; null lifts a limit."""
    space: Parameters | None = None
    """Parameters with another range or other choices, or new ones."""
    past_values: PastValues | None = None
    """For each new parameter that applies to past trials, the value that those had."""
    models: Models | None = None
    """New families, or known ones with the same steps and another space."""
    sampler: SamplerSpec | None = None
    pruner: PrunerSpec | None = None
    curves: Curves | None = None
    fit_timeout: Seconds | None = None
    mix_versions: bool = False
    """Go on with the library versions of the next worker. The result then says so."""


class ResumeRequest(Request):
    """Asks a study to go on."""

    retry_failed: bool = False
    """Queue every failed trial again, under its own number. That takes no further budget."""


class Fold(Reply):
    """One split, as row numbers from 0."""

    outer: int | None
    """The outer fold that an inner split lies in; null for the final search and outer splits."""
    index: int
    train: list[int]
    test: list[int]


class FoldPage(Reply):
    """A page of splits: the outer ones first. A page of a large table holds fewer than asked."""

    folds: list[Fold]
    outer_folds: list[Fold]
    next_page_token: str | None


class ModelRequest(Request):
    """Asks for a trial's pipeline to be fitted on all rows."""

    trial: Count | Literal[-1] | None = None
    """By default, the chosen model. See `ModelStatus.trial` for -1."""


SELECTION = -1
"""In place of a trial's number: the chosen model, if it is an ensemble or has been adjusted."""


def model_name(trial: int) -> str:
    """How messages name a trial's model, or SELECTION."""
    return "the chosen model" if trial == SELECTION else f"trial {trial}"


class ModelStatus(Reply):
    """Whether a fitted pipeline can be downloaded yet."""

    trial: int
    """A trial's number, or -1 for a chosen model that is an ensemble or has been adjusted."""
    state: Literal["pending", "ready", "failed"]
    error: str | None = None
    sha256: str | None = None
    """The SHA-256 of the file, once it is ready."""


class Importances(Reply):
    """Each parameter's share in explaining the values. Empty while there are too few trials."""

    importances: dict[str, float]

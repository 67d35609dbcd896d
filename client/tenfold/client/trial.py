"""`Trial`: one set of parameters for the user's code to try, and its reports."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex

from tenfold import limits
from tenfold.client.checkpoints import run_folder
from tenfold.client.optuna_names import EnumString, StudyName
from tenfold.client.suggesting import SuggestCalls
from tenfold.client.values import Value, as_json, as_number
from tenfold.errors import InvalidInput, TenfoldError
from tenfold.space import Parameter
from tenfold.splits import Column, RunPosition, Split
from tenfold.trials import OPEN_STATES, Suggestion, TrialState, Verdict, Verdicts
from tenfold.wire import Params, canonical

if TYPE_CHECKING:
    from tenfold.client.study import Study

Metrics = Mapping[str, SupportsFloat]
Attributes = Mapping[str, Any]
Entry = dict[str, Any]

_USER_ATTR_BYTES = limits.ATTRIBUTE_BYTES // 4


class Pruned(TenfoldError):
    """Raised by `Trial.report` to end a stopped trial's objective. Let `optimize` catch it."""


@dataclass(frozen=True)
class Decision:
    """The server's answer to a report. As a condition, it is true if training should stop."""

    state: TrialState
    reason: str | None = None

    @property
    def stop(self) -> bool:
        """Whether the trial has ended: it was pruned, it failed, or it has its value."""
        return self.state not in OPEN_STATES

    def __bool__(self) -> bool:
        return self.stop


class Trial(SuggestCalls):
    """One set of parameters to try. `Study.ask` gives one, and `Study.optimize` passes one in.

    The server keeps the trial for this program (a lease) until the trial ends or nothing refers
    to this object any more. It may be passed to another thread or process. Values may be NumPy or
    PyTorch scalars.

    Attributes:
        params: The parameters' values, by name.
        number: The trial's number in its study, from 0.
        fold: Which fold to run, in a study with `folds`; otherwise None. See `split`.
        outer: The outer fold whose search it belongs to; None in the final search.
        purpose: `search`, or `outer` or `confirm` for a further run of a search's winner.
        seed: A seed for the training. Each run has its own, which its attempts share.
        step: The last step that an earlier attempt reported, or None.
        study: The study's name. It also has the study's attributes, such as `direction`.
        study_id: The study's `id`.
        attempt: 1 at first, and higher if the trial has been handed out before.
        state: `running`, `queued`, `complete`, `pruned` or `failed`, as of the last report.
        reason: Why it was pruned or failed.
        superseded: Whether a later attempt has the run. If so, write no more checkpoints.
        value: Its final value, once that has been told.
        values: The same as a list, which has one for each of several objectives.
        user_attrs: What `set_user_attr` was given.

    Example:
        >>> import tenfold
        >>> with tenfold.Client() as client:
        ...     space = {"rate": {"type": "float", "low": 0.1, "high": 0.9}}
        ...     trial = client.create_study(space=space, pruner="median").ask()
        ...     for epoch in range(1, 4):
        ...         loss = (1 - trial.params["rate"]) ** epoch
        ...         if trial.report(loss, step=epoch).stop:
        ...             break
        ...     else:
        ...         decision = trial.tell(loss, metrics={"epochs": epoch})
        >>> trial.state
        'complete'
    """

    def __init__(self, study: "Study", given: Suggestion) -> None:
        super().__init__(given)
        self.study = StudyName(study)
        self.study_id = study.id
        self.number = given.number
        self.attempt = given.attempt
        self.fold = given.fold
        self.outer = given.outer
        self.purpose = given.purpose
        self.seed = given.seed
        self.step = given.step
        self.state: str = EnumString("running")
        self.reason: str | None = None
        self.superseded = False
        self.values: list[float] | None = None
        self.user_attrs: dict[str, Any] = {}
        self._study = study
        self._given = given
        self._path = study._write_path("/report")
        self._in_objective = False
        self._asks_to_prune = False
        self._on_lost: Callable[[], None] | None = None
        self._cut_short = False
        """The objective knows that the run is over, so what it returns is no full result."""
        study._leases.hold(self)

    def __repr__(self) -> str:
        return f"<Trial {self.number} of {self.study}, {self.state}: {self.params}>"

    @property
    def ended(self) -> bool:
        """Whether it is complete, pruned or failed, as of the last report or lease renewal."""
        return self.state not in OPEN_STATES

    @property
    def value(self) -> float | None:
        """The final value, once it has been told, unless there are several objectives."""
        return self.values[0] if self.values and len(self.values) == 1 else None

    @property
    def directory(self) -> Path:
        """A folder for this run's checkpoints, the same in every attempt. It is made if need be."""
        return run_folder(self._study.name, self._given)

    @property
    def position(self) -> RunPosition:
        """Where this run stands among the study's folds."""
        spec = self._study._spec
        return RunPosition(
            self.fold, self.outer, self.purpose, spec.folds, spec.outer_folds, spec.seed
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_on_lost": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not self.ended:
            self._study._leases.hold(self)

    def split(
        self,
        rows: Any,
        *,
        stratify: Column = None,
        groups: Column = None,
        time: Column = None,
        gap: int = 0,
    ) -> Split:
        """Give the positions of the rows to train on, and of those to score on, in this run.

        Pass the whole data, in the same order on every machine. Every trial gets the same folds.
        In a nested study, a search never gets its outer fold's test rows. A confirming run gets a
        fresh split. Without `folds`, a fifth of the rows is held out.

        Args:
            rows: The data, or its number of rows.
            stratify: Each row's class. Every fold then has its share of each.
            groups: Each row's group, such as its patient. No group is on both sides.
            time: Each row's time: a number, date or ISO 8601 text. Training rows then come first.
            gap: How many distinct times to leave out between the training and the test rows.
        """
        return self.position.split(rows, stratify, groups, time, gap)

    def report(
        self,
        value: Value,
        step: SupportsIndex,
        *,
        metrics: Metrics | None = None,
        attributes: Attributes | None = None,
    ) -> Decision:
        """Report progress, and learn whether to stop.

        Args:
            value: The value so far, such as a validation loss. Several are given as to `tell`.
            step: How far training has come, such as the number of epochs.
            metrics: Other numbers to store, by name.
            attributes: Any JSON values to store, by name.

        Returns:
            A decision, whose `stop` is true if training should stop.

        Raises:
            Pruned: In place of a decision to stop, inside an objective of `Study.optimize`. One
                that calls `suggest_*` or `should_prune` gets until its next report to stop itself.
        """
        entry = make_entry(
            metrics, attributes, step=step, **self._study._value_fields(value, "value")
        )
        stops_itself = (self._calls or self._asks_to_prune) and not self.ended
        decision = self._send(entry)
        self._cut_short |= decision.stop
        if decision.stop and self._in_objective and (self.superseded or not stops_itself):
            raise Pruned(decision.reason or f"Trial {self.number} is {decision.state}.")
        return decision

    def should_prune(self) -> bool:
        """Whether to stop training, as the last `report` decided. It costs no request."""
        self._asks_to_prune = True
        self._cut_short |= self.ended
        return self.ended

    def prune(self) -> Decision:
        """End the trial as pruned, by your own decision."""
        self._cut_short = True
        return self._send({"pruned": True})

    def tell(
        self,
        value: Value,
        *,
        metrics: Metrics | None = None,
        attributes: Attributes | None = None,
    ) -> Decision:
        """Report the final value, which completes the trial. A pruned trial stays pruned.

        Args:
            value: The final value. NaN or infinity fails the trial. For several objectives, a
                tuple in their order, or a dict by name.
            metrics: Other numbers to store, by name.
            attributes: Any JSON values to store, by name.

        Raises:
            Conflict: The trial already has another value.
        """
        return self._send(
            make_entry(metrics, attributes, **self._study._value_fields(value, "value"))
        )

    def fail(self, error: str | BaseException, *, attributes: Attributes | None = None) -> Decision:
        """Report that the trial cannot give a value.

        Args:
            error: The cause, as text or as an exception, whose traceback is stored too.
            attributes: Any JSON values to store, by name.
        """
        self._cut_short = True
        return self._send(make_entry(None, attributes, error=error_text(error)))

    def annotate(
        self, *, metrics: Metrics | None = None, attributes: Attributes | None = None
    ) -> Decision:
        """Store more with the trial, without reporting a value.

        Args:
            metrics: Numbers, by name.
            attributes: Any JSON values, by name.
        """
        return self._send(make_entry(metrics, attributes))

    def set_user_attr(self, key: str, value: Any) -> None:
        """Store any object in `user_attrs`, and as an attribute of the trial in the study.

        The study gets the name of what is no JSON value, and the start of what is over 16 KiB.
        """
        self.user_attrs[key], stored = value, as_json(value)
        if len(text := canonical(stored)) > _USER_ATTR_BYTES:
            stored = f"{text[:200]}... ({len(text):,} characters)"
        self.annotate(attributes={key: stored})

    def set_constraint(self, key: str, value: SupportsFloat) -> None:
        """Store the metric `constraint.KEY`, which the study's `constraints` must limit."""
        if (name := f"constraint.{key}") not in self._study._spec.constraints:
            raise InvalidInput(
                f'{self.study} has no such constraint. Create it with constraints={{"{name}": '
                '{"max": 0}}.'
            )
        self.annotate(metrics={name: value})

    def release(self) -> None:
        """Give the trial back unfinished, for the next client that asks.

        This never fails or waits for an outage to end: the lease running out does the same.
        """
        self._study._leases.drop(self)
        body = {"results": [run_naming(self._given) | {"release": True}]}
        if reply := self._study._transport.post_once(Verdicts, self._path, body):
            self.state = EnumString(reply.results[0].state)

    def _ask_for(self, name: str, parameter: Parameter) -> Params:
        verdict = send_entries(self._study, [(self, {"suggest": {name: parameter}})])[0]
        if verdict.params is None:  # the server has lost the run
            raise Pruned(verdict.reason)
        return verdict.params

    def _send(self, entry: Entry) -> Decision:
        return decision_of(send_entries(self._study, [(self, entry)])[0])

    def _note(self, verdict: Verdict) -> None:
        self.state, self.reason = EnumString(verdict.state), verdict.reason
        self.superseded = verdict.superseded
        if self.ended:
            self._study._leases.drop(self)
        else:
            self._study._leases.hold(self)

    def _note_renewal(self, verdict: Verdict) -> None:
        """Take in, on the renewer's thread, that the run has ended."""
        if self.ended:
            return
        self._note(verdict)
        overdue = self.state == "failed" and self._study._spec.budget.run_seconds
        if (self.superseded or overdue) and (on_lost := self._on_lost):
            on_lost()


def run_naming(run: Suggestion) -> Entry:
    """The fields of an entry that name this attempt of this run."""
    optional = {"fold": run.fold, "outer": run.outer, "created_at": run.created_at}
    known = {name: value for name, value in optional.items() if value is not None}
    return {"trial": run.number, "attempt": run.attempt} | known


def decision_of(verdict: Verdict) -> Decision:
    """The server's verdict as users get it."""
    return Decision(verdict.state, verdict.reason)


def make_entry(metrics: Metrics | None, attributes: Attributes | None, **fields: object) -> Entry:
    """Build an entry of a report, leaving out which trial it is about."""
    if metrics:
        fields["metrics"] = {k: as_number(v, f"metrics.{k}") for k, v in metrics.items()}
    if attributes:
        fields["attributes"] = attributes
    return fields


def error_text(error: str | BaseException) -> str:
    """An error as text: its message first, since lists show one line, then its traceback."""
    if isinstance(error, BaseException):
        headline = "".join(traceback.format_exception_only(error)).strip()
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        error = f"{headline}\n\n{frames}" if frames else headline
    # A file name that is not UTF-8 reaches Python as text that JSON cannot carry.
    return error.encode(errors="backslashreplace").decode()


def send_entries(study: "Study", entries: Sequence[tuple[Trial | int, Entry]]) -> list[Verdict]:
    """Report on trials, or on their numbers, in one transaction for each `limits.BATCH`."""
    verdicts = []
    for start in range(0, len(entries), limits.BATCH):
        batch = entries[start : start + limits.BATCH]
        body = {"results": [_whole_entry(trial, entry) for trial, entry in batch]}
        reply = study._transport.send(Verdicts, "POST", study._write_path("/report"), body)
        for (trial, entry), verdict in zip(batch, reply.results, strict=True):
            if not isinstance(trial, Trial):
                continue
            was_open = not trial.ended
            trial._note(verdict)
            if verdict.state == "complete" and "step" not in entry:
                trial.values = _values_in(entry) or trial.values
            stopped_at_step = was_open and trial.ended and "step" in entry and not trial.superseded
            if stopped_at_step and (closing := trial._closing_fields()):
                trial._send(closing)
        verdicts += reply.results
    return verdicts


def _values_in(entry: Entry) -> list[float]:
    return [entry["value"]] if "value" in entry else list(entry.get("values", {}).values())


def _whole_entry(trial: Trial | int, entry: Entry) -> Entry:
    if not isinstance(trial, Trial):
        return {"trial": trial} | entry
    is_last = "step" not in entry and entry.keys() & {"value", "values", "error", "pruned"}
    return run_naming(trial._given) | entry | (trial._closing_fields() if is_last else {})

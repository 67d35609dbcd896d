"""`Study`: runs, reads and controls one study on a server."""

import logging
import os
import socket
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from tenfold import limits
from tenfold.client.checkpoints import remove_losers
from tenfold.client.files import PathLike, replacing, sha256_of
from tenfold.client.keywords import UNSET, Fields, given
from tenfold.client.leases import LeaseRenewer
from tenfold.client.optuna_names import EnumString
from tenfold.client.polling import Backoff
from tenfold.client.study_reader import StudyReader
from tenfold.client.transport import Transport, new_key
from tenfold.client.trial import (
    Attributes,
    Decision,
    Entry,
    Metrics,
    Trial,
    decision_of,
    make_entry,
    send_entries,
)
from tenfold.client.values import Value, value_fields
from tenfold.errors import DamagedFile, InvalidInput
from tenfold.result import Pick
from tenfold.spec import Budget, DeclaredBudget, ModelSpec, PrunerSpec, SamplerSpec
from tenfold.studies import ModelStatus, StudyInfo
from tenfold.trials import AddedTrials, NewTrial, Suggestions, TrialDetail, TrialInfo

if TYPE_CHECKING:
    from tenfold.client.optimizing import Callback, Objective

log = logging.getLogger("tenfold.client")

RunKey = tuple[int, int | None, int | None]
"""Names one run of a trial: its `number`, `fold` and `outer`, as they were handed out."""


class Study(StudyReader):
    """A search for the best parameters, stored on a server. `Client.create_study` gives one.

    Every method asks the server, so any number of threads, processes and machines can work on
    one study. Once it has been deleted, this object cannot change a new study of the same name.

    Attributes:
        name: The study's name.
        id: A number that tells it from other studies that had or will have this name.
        direction: `minimize` or `maximize`.

    Example:
        >>> import tenfold
        >>> with tenfold.Client() as client:
        ...     study = client.create_study(space={"x": {"type": "int", "low": 0, "high": 3}})
        ...     while trial := study.ask():
        ...         decision = trial.tell((trial.params["x"] - 2) ** 2)
        ...     print(study.best().params, len(study.trials()))
        {'x': 2} 4
    """

    def __init__(self, transport: Transport, leases: LeaseRenewer, info: StudyInfo) -> None:
        super().__init__(transport, info.name)
        self.id = info.id
        self.direction: str = EnumString(info.direction)
        self._spec = info.spec
        """As it was when last read. Its folds, seed and objectives never change."""
        self._leases = leases
        self._stops = 0

    def __repr__(self) -> str:
        return f"<Study {self.name} at {self._transport.address}>"

    def _write_path(self, route: str = "") -> str:
        """A path that the server refuses once another study has taken this one's name."""
        return f"{self._path}{route}?study_id={self.id}"

    def ask(self, *, timeout: float | None = None, worker: str | None = None) -> Trial | None:
        """Get a trial to run, or None once the study is finished or all that is left is running.

        This waits while the study is paused, has its most trials running, or needs a result to
        know what comes next.

        Args:
            timeout: The seconds to wait before raising TimeoutError. By default, no limit.
            worker: Who runs the trial, as history shows it. By default, host and process id.
        """
        return next(iter(self.ask_batch(1, timeout=timeout, worker=worker)), None)

    def ask_batch(
        self, count: int, *, timeout: float | None = None, worker: str | None = None
    ) -> list[Trial]:
        """Get 1 to `count` trials in one request, or none if `ask` would give None.

        `timeout` and `worker` are as for `ask`.
        """
        return self._ask(count, timeout, worker)

    def _ask(
        self, count: int, timeout: float | None, worker: str | None, **further: object
    ) -> list[Trial]:
        request = further | {
            "count": count,
            "worker": worker or f"{socket.gethostname()}:{os.getpid()}",
            "lease_seconds": self._leases.seconds,
        }
        wait = Backoff(self.name, timeout)
        while True:
            reply = self._suggest(request)
            if reply.nothing_left:
                log.info("Nothing is left to start. %s", reply.reason, extra={"study": self.name})
            if reply.status != "wait" or reply.nothing_left:
                return self._held(reply)
            wait.pause(f"{self.name} has no trial to give. {reply.reason}")

    def _suggest(self, request: Mapping[str, Any]) -> Suggestions:
        path, key = self._write_path("/suggest"), new_key()
        try:
            return self._transport.send(Suggestions, "POST", path, request, key=key)
        except KeyboardInterrupt:  # the key tells which trials the lost reply held
            if lost := self._transport.post_once(Suggestions, path, request, key):
                for trial in self._held(lost):
                    trial.release()
            raise

    def _held(self, reply: Suggestions) -> list[Trial]:
        return [Trial(self, each) for each in reply.trials]

    def tell(
        self,
        trial: Trial | int,
        value: Value,
        *,
        fold: int | None = None,
        outer: int | None = None,
        metrics: Metrics | None = None,
        attributes: Attributes | None = None,
    ) -> Decision:
        """Report a trial's final value, as `Trial.tell` does.

        Args:
            trial: The trial, or its number if another program asked for it.
            value: The final value. NaN or infinity fails the trial.
            fold: With a number: the run's `fold`, if it had one.
            outer: With a number: the run's `outer`, if it had one.
            metrics: Other numbers to store, by name.
            attributes: Any JSON values to store, by name.
        """
        run = _run_fields(trial, fold, outer)
        entry = make_entry(metrics, attributes, **run, **self._value_fields(value, "value"))
        return self._tell([(trial, entry)])[0]

    def tell_batch(self, results: Iterable[tuple[Trial | int | RunKey, Value]]) -> list[Decision]:
        """Report (trial, final value) pairs. Each 1,000 are stored whole or not at all.

        A trial that another program asked for is given by its number. In a study with `folds`,
        `outer_folds` or `confirm`, runs share numbers, so give `(number, fold, outer)`.
        """
        return self._tell([self._batch_entry(trial, value) for trial, value in results])

    def _batch_entry(self, trial: Trial | int | RunKey, value: Value) -> tuple[Trial | int, Entry]:
        entry = self._value_fields(value, "value")
        match trial:
            case Trial():
                return trial, entry
            case (number, fold, outer):
                return number, entry | _run_fields(number, fold, outer)
            case _ if not self._spec.has_runs:
                return trial, entry
        # The server would take a number alone for a run of the final search.
        raise InvalidInput(
            f"{trial!r:.80} does not say which run of {self.name} this is. Give the trial itself, "
            "or (number, fold, outer), with None for a `fold` or `outer` that the run lacks."
        )

    def _tell(self, entries: list[tuple[Trial | int, Entry]]) -> list[Decision]:
        entries = [(self._own(trial), entry) for trial, entry in entries]
        by_number = {
            (trial, entry.get("fold"), entry.get("outer")): entry
            for trial, entry in entries
            if not isinstance(trial, Trial)
        }
        if by_number:
            for held in self._leases.held(self.id):  # it may know which parameters were used
                entry = by_number.get((held.number, held.fold, held.outer), {})
                entry.update(held._closing_fields())
        return [decision_of(verdict) for verdict in send_entries(self, entries)]

    def _value_fields(self, value: Value, field: str) -> Entry:
        return value_fields(value, list(self._spec.objectives or ()), field)

    def _own(self, trial: Trial | int) -> Trial | int:
        if isinstance(trial, Trial) and trial.study != self.name:
            raise InvalidInput(f"Trial {trial.number} is of {trial.study}, not of {self.name}.")
        if isinstance(trial, Trial) and trial.study_id != self.id:
            raise InvalidInput(f"Trial {trial.number} is of another study named {self.name}.")
        return trial

    def optimize(
        self,
        objective: "Objective",
        trials: int | None = None,
        *,
        seconds: float | None = None,
        failures_in_a_row: int = 10,
        progress: bool | None = None,
        callbacks: "Iterable[Callback] | None" = None,
    ) -> Pick | None:
        """Run an objective on one trial after another, until the study or this call's limit ends.

        An exception or NaN fails the trial and is logged, and the loop goes on. Ctrl-C and
        SIGTERM give the running trial back to the study.

        Args:
            objective: A function that takes a `Trial` and returns its value.
            trials: The most trials that this call starts in each search. It runs all their folds.
            seconds: This call starts no trial after so many seconds.
            failures_in_a_row: How many trials may fail in a row before the loop gives up.
            progress: Whether to show a bar. By default, on a terminal and in a notebook.
            callbacks: Functions to call with the study and the trial, after each run has ended.

        Returns:
            The study's best trial so far, with its `params` and `value`, if one is complete.

        Raises:
            TenfoldError: Too many trials failed in a row, or none has succeeded by the end.
        """
        from tenfold.client.optimizing import OptimizeLoop

        if trials is not None and not (trials >= 0 and trials % 1 == 0):
            raise InvalidInput(f"trials: expected a whole number from 0, got {trials!r}")
        if failures_in_a_row < 1:
            raise InvalidInput(f"failures_in_a_row: expected 1 or more, got {failures_in_a_row!r}")
        if not callable(objective):
            raise InvalidInput("objective: expected a function that takes a trial")
        if callable(callbacks) or not all(map(callable, after := list(callbacks or ()))):
            raise InvalidInput("callbacks: expected a list of functions of a study and a trial")
        OptimizeLoop(self, objective, failures_in_a_row, after).run(trials, seconds, progress)
        return self.best()

    def stop(self) -> None:
        """Make this object's running calls of `optimize` return after their current trials.

        Call it from an objective or a callback. Other clients go on: `pause` stops them all.
        """
        self._stops += 1

    def enqueue(self, params: Mapping[str, Any]) -> TrialInfo:
        """Queue a trial to be handed out next. The sampler chooses any parameters left out."""
        return self.add_trials([{"params": params}])[0]

    def add_result(
        self,
        params: Mapping[str, Any],
        value: Value,
        *,
        metrics: Metrics | None = None,
        attributes: Attributes | None = None,
    ) -> TrialInfo:
        """Add a result that was obtained elsewhere, for the sampler to learn from.

        Args:
            params: A value for each active parameter of the space.
            value: The final value.
            metrics: Other numbers to store, by name.
            attributes: Any JSON values to store, by name.
        """
        entry = make_entry(metrics, attributes, params=params, **self._value_fields(value, "value"))
        return self.add_trials([entry])[0]

    def add_trials(self, trials: Iterable[NewTrial | Mapping[str, Any]]) -> list[TrialInfo]:
        """Queue or add many trials, in transactions of 1,000.

        Each has the fields of `tenfold.trials.NewTrial`: `params` alone to queue it, or with a
        `value`, `error` or `pruned` to add a result.
        """
        pending, added = list(trials), []
        for start in range(0, len(pending), limits.BATCH):
            body = {"trials": pending[start : start + limits.BATCH]}
            added += self._transport.send(
                AddedTrials, "POST", self._write_path("/trials"), body
            ).trials
        return added

    def remove_checkpoints(self) -> int:
        """Delete the `Trial.directory` of each trial that cannot win, and give their count.

        Those of open trials, of the best trial and of the front stay.
        """
        return remove_losers(self)

    def download_predictions(self, path: PathLike) -> None:
        """Save, as CSV, each row's prediction by a model that was not fitted on it.

        The columns are `row` (from 0), `fold`, `actual`, `prediction` and any `probability_LABEL`.
        This needs a complete cross-validated study, and a role that may read its table.
        """
        with replacing(path) as file:
            self._transport.download(f"{self._path}/predictions", {}, file)

    def request_model(self, trial: int | None = None) -> ModelStatus:
        """Have a trial, by default the chosen one, fitted on all rows, without waiting for it.

        The reply's `state` is `pending`, `ready` or `failed`. A lost model is fitted again.
        """
        return self._transport.send(
            ModelStatus, "POST", self._write_path("/model"), {"trial": trial}
        )

    def download_model(
        self, path: PathLike, trial: int | None = None, *, timeout: float | None = None
    ) -> None:
        """Save a pipeline that is fitted on all rows, for `tenfold.load_model` to load.

        This waits for a worker to fit it, if need be, and checks the file's SHA-256.

        Args:
            path: The file to write. One that exists is replaced, and keeps its permissions.
            trial: A trial's number. By default, the chosen trial.
            timeout: The seconds to wait before raising TimeoutError. By default, no limit.
        """
        wait = Backoff(self.name, timeout)
        with replacing(path) as file:
            while (status := self.request_model(trial)).state == "pending":
                trial = status.trial  # the choice of a running study may move on
                wait.pause(self.info().notice or f"Trial {trial} is being fitted on all rows.")
            self._transport.download(f"{self._path}/model", {"trial": status.trial}, file)
            if status.sha256 and sha256_of(file) != status.sha256:
                raise DamagedFile(
                    f"The model of {self.name} was damaged on its way from the server, so "
                    f"{path} was not written. Try again, and check any proxy in between."
                )

    def change(
        self,
        *,
        description: str | None = UNSET,
        tags: Sequence[str] | None = UNSET,
        editors: Sequence[str] | None = UNSET,
        owner: str | None = UNSET,
        budget: Budget | Fields | None = UNSET,
        space: Fields | None = UNSET,
        past_values: Fields | None = UNSET,
        models: Mapping[str, ModelSpec | Fields] | None = UNSET,
        sampler: SamplerSpec | Fields | str | None = UNSET,
        pruner: PrunerSpec | Fields | str | None = UNSET,
        curves: Sequence[Literal["validation", "learning"]] | None = UNSET,
        fit_timeout: float | None = UNSET,
        mix_versions: bool = UNSET,
        **unknown: NoReturn,  # a type checker refuses these, and the server names the nearest
    ) -> StudyInfo:
        """Change the study and keep its history. A finished study that has more to do reopens.

        Args:
            description: A new description.
            tags: All of its tags.
            editors: All who may run and change it besides its owner. Only the owner or an admin
                can change this, or `owner`.
            owner: A new owner. The old one keeps no rights, unless they are among the editors.
            budget: The limits to change, as in `{"trials": 200}`. None for a limit lifts it.
            space: Parameters with another range or other choices, or new ones.
            past_values: For each new parameter that applies to past trials, the value that those
                had, as in `{"dropout": 0}`.
            models: New families, or known ones with the same steps and another space.
            sampler: The sampler for further trials. It learns from those so far.
            pruner: The pruner from now on. None is the default one.
            curves: Which curves to draw, with extra fits.
            fit_timeout: The seconds that one fit may take.
            mix_versions: Go on with workers whose libraries have other versions. The result
                then says so.
        """
        body = given(description=description, budget=budget, space=space, models=models, **unknown)
        body |= given(tags=tags, editors=editors, owner=owner)
        body |= given(past_values=past_values, sampler=sampler, pruner=pruner)
        body |= given(curves=curves, fit_timeout=fit_timeout, mix_versions=mix_versions)
        return self._transport.send(StudyInfo, "PATCH", self._write_path(), body, slow=True)

    def void_trial(self, number: int, reason: str, *, search: int = 0) -> TrialDetail:
        """Withdraw an ended trial's result, for good. It stays in the history, as failed.

        It can no longer be the best, the sampler and the pruner forget it, and the study's result
        is worked out again.

        Args:
            number: The trial's number.
            reason: What was wrong with its result.
            search: In a nested study, k + 1 for the search inside outer fold k.
        """
        path = f"{self._write_path(f'/trials/{number}/void')}&search={search}"
        return self._transport.send(TrialDetail, "POST", path, {"reason": reason}, slow=True)

    def declare_budget(self, declared: DeclaredBudget) -> StudyInfo:
        """Apply the limits and settings that differ from last time's, as `tenfold run` does."""
        path, body = self._write_path("/declared-budget"), declared.model_dump(mode="json")
        return self._transport.send(StudyInfo, "PUT", path, body, slow=True)

    def pause(self) -> StudyInfo:
        """Pause the study. What is running may finish, and its results are kept."""
        return self._transport.send(StudyInfo, "POST", self._write_path("/pause"))

    def resume(self, *, retry_failed: bool = False) -> StudyInfo:
        """Go on after a pause, or try again what made a cross-validated study fail.

        Args:
            retry_failed: Queue every failed trial again. That takes no further budget.
        """
        body = {"retry_failed": retry_failed}
        return self._transport.send(StudyInfo, "POST", self._write_path("/resume"), body)

    def cancel(self) -> StudyInfo:
        """End the study for good. Its history stays."""
        return self._transport.send(StudyInfo, "POST", self._write_path("/cancel"))

    def delete(self, *, keep_dataset: bool = False) -> None:
        """Delete the study with its trials and models.

        Args:
            keep_dataset: Keep its table. By default that is deleted too, unless another study
                uses it or someone else uploaded it.
        """
        self._transport.delete(self._path, {"keep_dataset": keep_dataset, "study_id": self.id})


def _run_fields(trial: Trial | int, fold: int | None, outer: int | None) -> Entry:
    """The fields of an entry that say which of its trial's runs it is about."""
    run = {name: at for name, at in (("fold", fold), ("outer", outer)) if at is not None}
    if isinstance(trial, Trial) and any(getattr(trial, name) != run[name] for name in run):
        raise InvalidInput("`fold` and `outer` go with a number; this trial has others.")
    return run

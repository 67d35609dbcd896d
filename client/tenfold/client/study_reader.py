"""`StudyReader`: the methods of `Study` that only read."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from pydantic import RootModel

from tenfold.client.files import PathLike, replacing
from tenfold.client.transport import Transport
from tenfold.errors import InvalidInput
from tenfold.objectives import FrontTrial
from tenfold.optional import requiring
from tenfold.result import Pick, Result
from tenfold.search_cv import UnitInfo, UnitPage
from tenfold.studies import Importances, StudyInfo
from tenfold.trials import TrialDetail, TrialInfo, TrialPage, TrialState

if TYPE_CHECKING:
    from pandas import DataFrame
    from typing_extensions import Unpack


_MAX_POLL_SECONDS = 60


class TrialFilter(TypedDict, total=False):
    """The keywords that select and order trials. `Study.trials` describes them."""

    state: TrialState | Sequence[TrialState]
    worker: str
    min_value: float
    max_value: float
    feasible: bool
    order_by: str
    search: int
    curves: bool


class StudyReader:
    """The base of `Study`, which reads a study's state, result and trials from the server."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._transport = transport
        self._path = f"/studies/{name}"

    def info(self, wait: float = 0) -> StudyInfo:
        """Get the state, counts and spec, waiting up to `wait` seconds for the study to stop."""
        deadline = time.monotonic() + wait
        while True:
            query = {"wait": min(wait, _MAX_POLL_SECONDS)}
            info = self._transport.get(StudyInfo, self._path, query)
            if info.state != "running" or (wait := deadline - time.monotonic()) <= 0:
                return info

    def result(self) -> Result:
        """Get the result, or what is known so far if the study is not complete."""
        return self._transport.get(Result, f"{self._path}/result")

    def best(self) -> Pick | None:
        """Get the complete trial with the best value, or None if no trial is complete."""
        return self.result().best

    def front(self) -> list[FrontTrial]:
        """With several objectives, get the trials that no other beats in all of them."""
        return self.result().front

    @property
    def best_trial(self) -> TrialDetail:
        """The best complete trial in full. Raises InvalidInput, a ValueError, if there is none."""
        info = self.info()
        if info.spec.objectives:
            raise InvalidInput(f"{self.name} has several objectives, so its answer is `front()`.")
        if (number := info.best_trial) is None:
            raise InvalidInput(f"{self.name} has no best trial yet.")
        return self.trial(number)

    @property
    def best_value(self) -> float | None:
        """The value of `best_trial`."""
        return self.best_trial.value

    @property
    def best_params(self) -> dict[str, Any]:
        """The parameters of `best_trial`."""
        return self.best_trial.params

    def importances(self) -> dict[str, float]:
        """Each parameter's share in explaining the values; empty while there are too few trials."""
        return self._transport.get(Importances, f"{self._path}/importances").importances

    def fetch(self, path: str) -> Any:
        """The JSON of any GET route under this study, such as `/folds?page_size=5`."""
        return self._transport.get(RootModel[Any], f"{self._path}{path}").root

    def trial(self, number: int, *, search: int = 0) -> TrialDetail:
        """Get one trial with its curve. `search` is k + 1 for the search in outer fold k."""
        return self._transport.get(TrialDetail, f"{self._path}/trials/{number}", {"search": search})

    def trials(
        self, *, limit: int | None = None, **filters: "Unpack[TrialFilter]"
    ) -> list[TrialInfo]:
        """List the trials that match every filter given.

        Args:
            limit: The most trials to give. By default, all.
            state: One state or several, such as `complete`.
            worker: Who ran them.
            min_value: The lowest value to include.
            max_value: The highest value to include.
            feasible: Only complete trials that meet the constraints or, if False, that break one.
            order_by: `number` (the default), `value`, `finished_at` or `revision`. A leading `-`
                reverses the order.
            search: 0 (the default) for the search on all rows, or k + 1 for that in outer fold k.
            curves: Whether each trial comes with its `curve` of reported steps.
        """
        path = f"{self._path}/trials"
        return self._transport.listed(TrialPage, path, filters, lambda page: page.trials, limit)

    def changed_since(
        self, revision: int = 0, **filters: "Unpack[TrialFilter]"
    ) -> tuple[list[TrialInfo], int]:
        """Get the trials that have changed after `revision`, and the revision to pass next time.

        The filters are those of `trials`.
        """
        query = {**filters, "changed_since": revision}
        pages = list(self._transport.pages(TrialPage, f"{self._path}/trials", query))
        latest = {trial.number: trial for page in pages for trial in page.trials}
        return list(latest.values()), pages[0].revision

    def units(self) -> list[UnitInfo]:
        """In a cross-validated study, each trial's result on each fold of the final search."""
        return self._transport.listed(UnitPage, f"{self._path}/units", {}, lambda page: page.units)

    def trials_dataframe(self, **filters: "Unpack[TrialFilter]") -> "DataFrame":
        """Get a pandas DataFrame with a row for each trial. The filters are those of `trials`.

        Its columns have names such as `value`, `params.lr` and `metrics.f1`.
        """
        with requiring("trials_dataframe", "pandas"):
            from tenfold.client.frames import trials_frame

        trials = self.trials(**filters)
        front = self.front() if any(trial.values for trial in trials) else []
        return trials_frame(trials, {each.trial for each in front})

    def export(
        self, path: PathLike, format: Literal["csv", "parquet"] | None = None, *, search: int = 0
    ) -> None:
        """Save all trials as a table.

        Args:
            path: The file to write. One that exists is replaced, and keeps its permissions.
            format: By default Parquet if the name ends in `.parquet`, or else CSV.
            search: 0 for the search on all rows, or k + 1 for that in outer fold k.
        """
        format = format or ("parquet" if Path(path).suffix.lower() == ".parquet" else "csv")
        with replacing(path) as file:
            query = {"format": format, "search": search}
            self._transport.download(f"{self._path}/export", query, file)

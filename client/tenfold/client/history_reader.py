"""`HistoryReader`: the methods of `Client` that read the trials of all studies."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, TypedDict

from tenfold.client.transport import Transport
from tenfold.history import HistoryPage, StudyTrial
from tenfold.optional import requiring
from tenfold.trials import TrialState

if TYPE_CHECKING:
    from pandas import DataFrame
    from typing_extensions import Unpack


class HistoryFilter(TypedDict, total=False):
    """The keywords that select and order trials across studies. `Client.trials` describes them."""

    study: str | Sequence[str]
    tag: str | Sequence[str]
    owner: str
    state: TrialState | Sequence[TrialState]
    worker: str
    metric: str
    min_value: float
    max_value: float
    created_after: datetime | str
    created_before: datetime | str
    finished_after: datetime | str
    finished_before: datetime | str
    order_by: str
    search: int


class HistoryReader:
    """The base of `Client`, which reads the trials of all studies."""

    _transport: Transport

    def trials(
        self, *, limit: int | None = None, **filters: "Unpack[HistoryFilter]"
    ) -> list[StudyTrial]:
        """List the trials of all studies that match every filter given. Each names its `study`.

        Args:
            limit: The most trials to give. By default, all.
            study: One study's name, or several.
            tag: One tag or several, all of which the study has.
            owner: The study's owner.
            state: One state or several, such as `complete`.
            worker: Who ran them.
            metric: Only ended trials that have this metric.
            min_value: The lowest value to include.
            max_value: The highest value to include.
            created_after: The first moment to include. A `datetime` with no zone is local time.
            created_before: The first moment to leave out.
            finished_after: The same, for when they ended.
            finished_before: The same, for when they ended.
            order_by: `created_at`, `finished_at`, `value` or `metric`. A leading `-` reverses the
                order. By default, the newest come first.
            search: 0 (the default) for each final search, or k + 1 for those in outer fold k.
        """
        return self._transport.listed(
            HistoryPage, "/trials", _query(filters), lambda page: page.trials, limit
        )

    def trials_dataframe(
        self, *, limit: int | None = None, **filters: "Unpack[HistoryFilter]"
    ) -> "DataFrame":
        """Get the trials of all studies as a pandas DataFrame. The filters are those of `trials`.

        It has the columns of `Study.trials_dataframe`, after one named `study`.
        """
        with requiring("trials_dataframe", "pandas"):
            from tenfold.client.frames import trials_frame

        frame = trials_frame(found := self.trials(limit=limit, **filters))
        frame.insert(0, "study", [trial.study for trial in found])
        return frame.astype({"study": "str"})

    def changed_since(
        self, revision: int = 0, **filters: "Unpack[HistoryFilter]"
    ) -> tuple[list[StudyTrial], int]:
        """Get all studies' trials that have changed after `revision`, and the one to pass next.

        The filters are those of `trials`, without `order_by`.
        """
        query = _query(filters) | {"changed_since": revision}
        pages = list(self._transport.pages(HistoryPage, "/trials", query))
        latest = {(t.study_id, t.number): t for page in pages for t in page.trials}
        return list(latest.values()), pages[0].revision or 0


def _query(filters: HistoryFilter) -> dict[str, object]:
    return {k: _iso(v) if isinstance(v, datetime) else v for k, v in filters.items()}


def _iso(moment: datetime) -> str:
    # Rebuilt, since a pandas Timestamp cannot take on the local zone.
    local = moment if moment.tzinfo else datetime.combine(moment.date(), moment.time()).astimezone()
    return local.isoformat()

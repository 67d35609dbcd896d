"""The trials of all studies, as `GET /v1/trials` gives them."""

from tenfold.trials import TrialInfo
from tenfold.wire import Reply


class StudyTrial(TrialInfo):
    """A trial, with the study that it belongs to."""

    study: str
    study_id: int
    """Tells its study from a deleted one that had the same name."""
    metric: str | None
    """What `value` measures, in a cross-validated study."""


class HistoryPage(Reply):
    """A page of trials from any studies."""

    trials: list[StudyTrial]
    next_page_token: str | None
    revision: int | None
    """With `changed_since`: what to pass next time, once every page has been read."""

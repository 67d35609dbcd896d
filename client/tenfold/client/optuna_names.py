"""What lets code written for Optuna read Tenfold's objects. Optuna itself is never imported."""

from enum import Enum
from typing import TYPE_CHECKING, Any

from tenfold.trials import OPEN_STATES

if TYPE_CHECKING:
    from tenfold.client.study import Study

_MEMBERS = {"failed": "FAIL", "queued": "WAITING"}


class EnumString(str):
    """A state or direction that also equals Optuna's member for it, such as `TrialState.PRUNED`."""

    @property
    def name(self) -> str:
        """The name of that member."""
        return _MEMBERS.get(self, self.upper())

    def is_finished(self) -> bool:
        """Whether a trial in this state has ended."""
        return self not in OPEN_STATES

    def __eq__(self, other: object) -> bool:
        is_member = isinstance(other, Enum) and other.name == self.name
        return is_member or super().__eq__(other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class StudyName(str):
    """A study's name that also has the study's attributes, as in `trial.study.direction`."""

    def __new__(cls, study: "Study") -> "StudyName":
        return super().__new__(cls, study.name)

    def __init__(self, study: "Study") -> None:
        self._study = study

    def __reduce__(self) -> tuple[Any, ...]:
        return StudyName, (self._study,)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._study, name)


def is_trial_pruned(error: BaseException) -> bool:
    """Whether this is an `optuna.TrialPruned`."""
    return any(kind.__name__ == "TrialPruned" for kind in type(error).__mro__)

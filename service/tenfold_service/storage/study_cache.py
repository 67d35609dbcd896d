"""Access to studies: locked, in step with SQL, and stored in one transaction or not at all."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection

from tenfold.errors import TenfoldError
from tenfold.plan import Plan
from tenfold.spec import StudySpec
from tenfold_service.storage import studies
from tenfold_service.storage.database import Database
from tenfold_service.storage.studies import StudyHead
from tenfold_service.storage.uptime import Uptime

if TYPE_CHECKING:
    from tenfold_service.storage.stored_study import StoredStudy

T = TypeVar("T")
Operation = Callable[["StoredStudy"], T]

_IDLE_SECONDS = 300.0
_FEW_REVISIONS = 50
"""A copy that is further behind catches up before it takes the study's lock."""


@dataclass
class _Slot:
    lock: threading.RLock = field(default_factory=threading.RLock)
    study: StoredStudy | None = None
    users: int = 0
    used_at: float = 0.0


class StudyCache:
    """A copy of each study in use, so that a request reads only what others have changed."""

    def __init__(self, database: Database) -> None:
        self.uptime = Uptime()
        self._database = database
        self._slots: dict[str, _Slot] = {}
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, name: str) -> Iterator[_Slot]:
        """Keep this process's other threads away from a study, with no database lock."""
        with self._lock:
            slot = self._slots.setdefault(name, _Slot())
            slot.users += 1
        try:
            with slot.lock:
                yield slot
        finally:
            with self._lock:
                slot.users, slot.used_at = slot.users - 1, time.monotonic()
                if not slot.users and slot.study is None:
                    del self._slots[name]

    @contextmanager
    def view(self, name: str) -> Iterator[StoredStudy]:
        """The study as it is now, to read."""
        with self.hold(name) as slot:
            yield self._up_to_date(slot, name)

    @contextmanager
    def edit(self, name: str) -> Iterator[tuple[StoredStudy, Connection]]:
        """Lock a study against every process, and yield it up to date. It commits at the end."""
        with self.hold(name) as slot:
            with self._locked(slot, name) as (study, connection):
                # The copy is trusted again only once it is known to equal SQL.
                slot.study, revision = None, study.revision
                try:
                    study.tick(connection, *self.uptime.read())
                    yield study, connection
                except Exception:
                    if study.revision == revision and not study.has_unstored_rows:
                        slot.study = study
                    raise
                study.flush(connection)
            slot.study = study

    def edit_batch(self, name: str, operations: Sequence[Operation[T]]) -> list[T | TenfoldError]:
        """Run operations in one transaction, and return each one's reply or error.

        An operation that refuses must do so before it changes anything.
        """
        replies: list[T | TenfoldError] = []
        with self.edit(name) as (study, _):
            for operation in operations:
                try:
                    replies.append(operation(study))
                except TenfoldError as refusal:
                    replies.append(refusal)
        return replies

    def forget_idle(self) -> None:
        """Free the memory of studies that nobody has used for a while."""
        before = time.monotonic() - _IDLE_SECONDS
        with self._lock:
            self._slots = {n: s for n, s in self._slots.items() if s.users or s.used_at > before}

    @contextmanager
    def _locked(self, slot: _Slot, name: str) -> Iterator[tuple[StoredStudy, Connection]]:
        """A transaction that holds the study's lock. A long history is read before it begins."""
        most_behind: float = _FEW_REVISIONS
        while True:
            if slot.study is not None:
                with self._database.write() as connection:
                    head = studies.head(connection, name, lock=True)
                    study = _usable_copy(slot, connection, name, head)
                    if study and head.revision - study.revision <= most_behind:
                        yield _caught_up(slot, study, connection, head), connection
                        return
            self._up_to_date(slot, name).index_history()
            most_behind = math.inf  # or busy servers could keep this one out for ever

    def _up_to_date(self, slot: _Slot, name: str) -> StoredStudy:
        """Bring the copy up to date, or make a new one, with no database lock."""
        with self._database.read() as connection:
            head = studies.head(connection, name, lock=False)
            study = _usable_copy(slot, connection, name, head)
            study = study or _new_copy(connection, name, head)
            return _caught_up(slot, study, connection, head)


def _usable_copy(
    slot: _Slot, connection: Connection, name: str, head: StudyHead
) -> StoredStudy | None:
    """The slot's copy, with any change of its spec. One that cannot catch up is dropped."""
    study, slot.study = slot.study, None
    if study is None or not study.is_earlier_state_of(head):
        return None
    if study.spec_revision != head.spec_revision:
        if not study.engine.amend(*_spec_and_plan(connection, name)):
            return None
        study.spec_revision = head.spec_revision
    slot.study = study
    return study


def _caught_up(
    slot: _Slot, study: StoredStudy, connection: Connection, head: StudyHead
) -> StoredStudy:
    slot.study = None  # in case the reading is cut short
    study.catch_up(connection, head)
    slot.study = study
    return study


def _new_copy(connection: Connection, name: str, head: StudyHead) -> StoredStudy:
    # The engine is slow to import, and a command that only reads rows never gets here.
    from tenfold_service.engine import make_study
    from tenfold_service.engine.samplers.warm_start import Source
    from tenfold_service.storage.stored_study import StoredStudy

    stored = studies.get(connection, name, "sources").sources or ()
    sources = [[Source(**source) for source in of_search] for of_search in stored]
    return StoredStudy(head, make_study(name, *_spec_and_plan(connection, name), sources))


def _spec_and_plan(connection: Connection, name: str) -> tuple[StudySpec, Plan | None]:
    spec, plan = studies.get(connection, name, "spec", "plan")
    return StudySpec.model_validate(spec), plan and Plan.model_validate(plan)

"""Pause, resume, cancel and delete. Each is safe to repeat."""

from tenfold_service.core import Service
from tenfold_service.storage import studies, units


def pause(service: Service, name: str) -> None:
    """Start nothing new. What is running may finish, and its results are kept."""
    with service.studies.edit(name) as (study, connection):
        study.engine.pause()
        study.advance(connection)
    service.signals.study_stopped.notify()


def resume(service: Service, name: str, *, retry_failed: bool = False) -> None:
    """Go on after a pause, and try again the units that failed for no fault of a candidate.

    `retry_failed` queues the failed trials again too.
    """
    with service.studies.edit(name) as (study, connection):
        has_ended = study.engine.status.state in ("failed", "complete")
        if retry_failed:
            study.engine.retry_failed()
        study.engine.resume()
        retries = has_ended or retry_failed
        if retries and units.forget_errors(connection, study.id, of_candidates=retry_failed):
            study.invalidate()
        study.advance_if_ask_tell(connection)
    service.scheduler.wake(name)


def cancel(service: Service, name: str) -> None:
    """End a study for good, stop its fits, and keep its history."""
    with service.studies.edit(name) as (study, connection):
        study.engine.cancel()
        study.advance(connection)
    service.signals.study_stopped.notify()


def delete(service: Service, name: str, *, keep_dataset: bool, study_id: int | None = None) -> None:
    """Delete a study with its files, and its owner's dataset if no other study uses that.

    With `study_id`, a study of this name that has another id is refused.
    """
    with service.database.write() as connection:
        found = studies.head(connection, name, lock=True).id
        studies.require_id(name, found, study_id)
        owner, dataset_id = studies.get(connection, name, "owner", "dataset_id")
        studies.remove(connection, found)
        if dataset_id and not keep_dataset and studies.dataset(connection, dataset_id)[1] == owner:
            studies.expire_dataset(connection, dataset_id)
    service.signals.study_stopped.notify()
    service.files.collect()

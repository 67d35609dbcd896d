"""Voiding a trial: its result is withdrawn, and its row stays in the history."""

from tenfold.errors import Conflict, NotFound
from tenfold_service.commands.correcting import require_correctable
from tenfold_service.core import Service
from tenfold_service.engine import AnyStudy
from tenfold_service.engine.records import Trial


def void_trial(service: Service, name: str, search: int, number: int, reason: str) -> None:
    """Void an ended trial, and have the study's answer worked out again. It is safe to repeat."""
    with service.studies.edit(name) as (stored, _):
        study = stored.engine
        if (trial := _ended_trial(study, search, number)).voided:
            return
        trial.void(study.now, f"Voided: {reason.strip()}")
        study.searches[search].save(trial)
        if study.status.state != "cancelled":
            study.reopen()
        stored.columns["result"] = None
        stored.invalidate()  # pruners and selections have taken its scores in
    with service.studies.edit(name) as (stored, connection):
        stored.advance_if_ask_tell(connection)
    service.scheduler.wake(name)


def _ended_trial(study: AnyStudy, search: int, number: int) -> Trial:
    require_correctable(study)
    if search >= len(study.searches) or number >= len(study.searches[search].trials):
        where = f" in outer fold {search - 1}" if search else ""
        raise NotFound(f"{study.name} has no trial {number}{where}.")
    if (trial := study.searches[search].trials[number]).is_open:
        raise Conflict(f"Trial {number} is {trial.state}, so it has no result to void yet.")
    return trial

"""A study's fitted models: asking for one, and fitting it again if its file is lost."""

import logging
from collections.abc import Callable
from pathlib import Path

from tenfold.errors import Conflict, NotFound
from tenfold.jobs import UnitKey
from tenfold.studies import SELECTION, ModelStatus, model_name
from tenfold_service.core import Service
from tenfold_service.engine.records import refit_key
from tenfold_service.queries.results import result
from tenfold_service.storage import studies, trials, units
from tenfold_service.storage.studies import not_cross_validated
from tenfold_service.storage.units import RefitStatus

log = logging.getLogger(__name__)


def request_model(
    service: Service, name: str, trial: int | None, require_owner: Callable[[], None]
) -> ModelStatus:
    """Have a trial fitted on all rows, unless it has been and its file is intact.

    `require_owner` is called before a fit that the study has never been asked for.
    """
    trial, key, refit = _refit(service, name, trial)
    if error := refit.error or refit.no_model:
        return ModelStatus(trial=trial, state="failed", error=error)
    if refit.model_file and _intact_model(service, refit.model_file):
        return ModelStatus(trial=trial, state="ready", sha256=refit.model_file)
    if refit.model_file is None and not _is_requested(service, name, trial):
        require_owner()
    _schedule_refit(service, name, trial, key, lost=refit.model_file)
    return ModelStatus(trial=trial, state="pending")


def model_file(service: Service, name: str, trial: int | None) -> Path:
    """A fitted pipeline, saved with skops. One whose file is lost is refused and fitted again."""
    trial, key, refit = _refit(service, name, trial)
    if refit.error or refit.no_model:
        raise Conflict(
            refit.no_model or f"Fitting {model_name(trial)} on all rows failed: {refit.error}"
        )
    if refit.model_file is None:
        raise Conflict(
            f"{model_name(trial).capitalize()} has not been fitted on all rows. "
            f"Ask for that with POST /v1/studies/{name}/model, or use `tenfold model`."
        )
    if path := _intact_model(service, refit.model_file):
        return path
    _schedule_refit(service, name, trial, key, lost=refit.model_file)
    raise Conflict(
        f"The model file of {model_name(trial)} was damaged or missing, so it is being fitted "
        "again. Try again shortly, or use `tenfold model`, which waits for it."
    )


def _refit(service: Service, name: str, trial: int | None) -> tuple[int, UnitKey, RefitStatus]:
    """A trial's number, by default the chosen model's, with its refit and what came of that."""
    with service.database.read() as connection:
        study_id, plan = studies.get(connection, name, "id", "plan")
    if plan is None:
        raise not_cross_validated(name)
    if trial is None:
        if (pick := result(service, name).pick) is None:
            raise Conflict(f"{name} has no complete trial to choose yet, so it has no model.")
        trial = pick.trial
        if plan.get("learns_selection"):
            with service.studies.view(name) as study:
                trial = study.cross_validated.chosen_model()
    key = refit_key(trial)
    if trial == SELECTION:
        with service.studies.view(name) as study:
            key = study.cross_validated.refit_key(trial)
    with service.database.read() as connection:
        if trials.get(connection, study_id, 0, key.trial) is None:
            raise NotFound(f"{name} has no trial {trial}.")
        return trial, key, units.model(connection, study_id, key)


def _is_requested(service: Service, name: str, trial: int) -> bool:
    with service.studies.edit(name) as (study, _):
        return trial in study.cross_validated.status.refits


def _intact_model(service: Service, digest: str) -> Path | None:
    try:
        return service.files.path(digest)
    except NotFound as error:
        log.warning("%s", error)
        return None


def _schedule_refit(
    service: Service, name: str, trial: int, key: UnitKey, *, lost: str | None
) -> None:
    """Have a worker fit a trial on all rows. `lost` is the file of an earlier fit, if any."""
    with service.studies.edit(name) as (study, connection):
        if lost and units.forget_model(connection, study.id, key, lost):
            study.invalidate()
        study.cross_validated.request_refit(trial)
    if lost:
        service.files.collect()
    service.scheduler.wake(name)

"""Converts stored rows to the wire types that clients get."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from tenfold.studies import Counts, StudySummary
from tenfold.trials import TrialDetail, TrialInfo
from tenfold_service.engine.records import Log, StepValue, Trial
from tenfold_service.storage.studies import AnyRow


def as_datetime(timestamp: float) -> datetime:
    """A stored timestamp as a datetime in UTC."""
    return datetime.fromtimestamp(timestamp, UTC)


def study_summary(row: AnyRow) -> StudySummary:
    """A row of `studies` as lists show it."""
    derived = {
        "kind": "cross_validated" if row.dataset_id else "ask_tell",
        "counts": Counts(**row.counts),
        "objectives": row.spec and row.spec.get("objectives"),
    }
    return StudySummary.model_validate({**row._mapping, **derived})


def trial_info(trial: Trial) -> TrialInfo:
    """A trial without its curve."""
    return TrialInfo.model_validate(trial_fields(trial))


def trial_detail(
    trial: Trial, points: Sequence[StepValue], logs: Sequence[Log] = ()
) -> TrialDetail:
    """A trial with its curves."""
    by_metric = defaultdict(list)
    for point in points:
        for name, value in (point.metrics or {}).items():
            if value is not None:
                by_metric[name].append(point._asdict() | {"value": value})
    details = {
        "curve": [point._asdict() for point in points],
        "metric_curves": by_metric,
        "logs": [log._asdict() for log in logs],
    }
    return TrialDetail.model_validate(trial_fields(trial) | details)


def trial_fields(trial: Trial) -> dict[str, Any]:
    """The fields of TrialInfo."""
    times = {
        name: as_datetime(timestamp)
        for name in ("created_at", "started_at", "finished_at")
        if (timestamp := getattr(trial, name)) is not None
    }
    return {
        **vars(trial),
        **times,
        "runs": [vars(run) for run in trial.runs or () if run.fold is not None],
        "fold_scores": trial.fold_scores or [],
        "values": (values := trial.objective_values),
        "metrics": {n: v for n, v in (trial.metrics or {}).items() if n not in (values or ())},
        "attributes": trial.attributes or {},
        "error": trial.reason if trial.state == "failed" else None,
    }

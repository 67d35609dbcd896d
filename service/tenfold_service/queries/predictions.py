"""A study's held-out predictions as a table. It holds the target, so it is not for viewers."""

import io

from tenfold.errors import Conflict
from tenfold.jobs import UnitKey
from tenfold.plan import FINAL
from tenfold_ml.diagnostics.measuring import chosen_predictions
from tenfold_ml.diagnostics.table import held_out_table, write_csv
from tenfold_ml.folds import FoldSet
from tenfold_ml.problem import make_problem
from tenfold_ml.tables import load_table
from tenfold_service.core import Service
from tenfold_service.queries import results


def predictions_csv(service: Service, name: str) -> bytes:
    """The CSV of a complete study, or Conflict."""
    pick = results.result(service, name).pick
    with service.studies.view(name) as study, service.database.read() as connection:
        engine = study.cross_validated
        if not engine.plan.has_table:
            raise Conflict(f"{name} is a SearchCV's study. Use scikit-learn's cross_val_predict.")
        if (state := engine.status.state) != "complete" or pick is None:
            raise Conflict(f"{name} is {state}. It has predictions once it is complete.")
        plan, key = engine.plan, UnitKey("estimate", FINAL, pick.trial, fold=0)
        evidence = study.evidence(connection, key)
    folds = FoldSet.from_bytes(service.files.path(plan.folds_file).read_bytes())
    if not (parts := chosen_predictions(plan, folds, evidence, key.trial)):
        raise Conflict(f"{name} kept no predictions of its chosen model.")
    target = load_table(service.files.path(plan.table_file), [plan.target])
    alone = plan.model_copy(update={"features": [], "groups": None, "time": None, "weights": None})
    file = io.BytesIO()
    write_csv(held_out_table(plan, make_problem(target, alone).y, parts), file)
    return file.getvalue()

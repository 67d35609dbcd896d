"""What a study has found: its result, importances and folds."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from tenfold.result import Result
from tenfold.studies import Fold, FoldPage, Importances
from tenfold_service.core import Service
from tenfold_service.queries.pages import PageQuery
from tenfold_service.storage import studies
from tenfold_service.storage.studies import not_cross_validated

if TYPE_CHECKING:
    from tenfold_ml.folds import FoldSet, Splits

_ROWS_IN_A_PAGE = 2_000_000
_EARLIER = (
    "This is the result from when the study was last complete. It was reopened and did not finish, "
    "so trials that ended after that are not counted here."
)


def result(service: Service, name: str) -> Result:
    """The result; for a study that has not ended, what is known so far.

    A study that was reopened, and then cancelled or failed, keeps its last finished result.
    """
    with service.database.read() as connection:
        row = studies.get(connection, name, "state", "result")
    if row.state == "complete" and row.result:
        return Result.model_validate(row.result)
    if row.state in ("cancelled", "failed") and row.result:
        return Result.model_validate(row.result | {"notes": [_EARLIER, *row.result["notes"]]})
    with service.studies.view(name) as study:
        return study.engine.result()


def importances(service: Service, name: str) -> Importances:
    """The parameters' importances in the final search. A family's are named `family/name`."""
    from tenfold_service.engine import samplers

    with service.studies.view(name) as study:
        search = study.engine.final
        observed = [search.observe(trial) for trial in search.trials if not trial.is_open]
    return Importances(importances=samplers.importances(search.space, observed))


def folds(service: Service, name: str, query: PageQuery) -> FoldPage:
    """A page of splits: the outer ones, the final search's, then those inside each outer fold."""
    from tenfold_ml.folds import FoldSet

    with service.database.read() as connection:
        plan = studies.get(connection, name, "plan").plan
    if plan is None:
        raise not_cross_validated(name)
    fold_set = FoldSet.from_bytes(service.files.path(plan["folds_file"]).read_bytes())
    size = max(1, min(query.page_size, _ROWS_IN_A_PAGE // plan["rows"]))
    found = list(islice(_splits_from(fold_set, *(query.position() or (0, 0))), size + 1))
    page = FoldPage(folds=[], outer_folds=[], next_page_token=None)
    for part, index, splits in found[:size]:
        train, test = splits[index]
        outer = part - 2 if part >= 2 else None
        fold = Fold.model_construct(
            outer=outer, index=index, train=train.tolist(), test=test.tolist()
        )
        (page.folds if part else page.outer_folds).append(fold)
    if len(found) > size:
        page.next_page_token = query.token_for(*found[size][:2])
    return page


def _splits_from(fold_set: "FoldSet", part: int, index: int) -> Iterator[tuple[int, int, "Splits"]]:
    """The splits from a position on. Part 0 is the outer loop, and part k + 1 is search k."""
    for current in range(part, fold_set.searches + 1):
        splits = fold_set.inner(current - 1) if current else fold_set.outer
        if splits is not None:
            for position in range(index if current == part else 0, len(splits)):
                yield current, position, splits

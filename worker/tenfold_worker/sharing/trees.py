"""Decision trees: a tree that stops short of its `max_depth` is the tree of every greater depth.

A deep tree cut short is not the shallow tree. Each node draws the order of the features from one
random stream, which deeper nodes advance, and that order decides between equally good splits.
"""

import math
from collections.abc import Sequence

from tenfold_worker.sharing.base import Answers, Estimator, FoldData, counts, with_params


def tree(estimators: Sequence[Estimator], fold: FoldData) -> Answers:
    """Shares `max_depth` of DecisionTreeClassifier and DecisionTreeRegressor."""
    unlimited = {m: math.inf for m, each in enumerate(estimators) if each.max_depth is None}
    depths = {**counts(estimators, "max_depth"), **unlimited}
    # A pruned tree does not show how deep it grew.
    if len(depths) < 2 or estimators[0].ccp_alpha != 0:
        return
    members, is_grown = list(depths), False
    for position, member in enumerate(members):
        if not is_grown:
            fold.begin(members[position:])
            model = with_params(estimators[member]).fit(fold.X, fold.y, **fold.fit_params)
            is_grown = model.get_depth() < depths[member]
        yield member, model

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.sharing.checks import Shared, classifies, compare, folds, make_fold

SETTINGS = [
    {},
    {"min_samples_leaf": 6},
    {"max_features": 1, "splitter": "random"},
    {"max_leaf_nodes": 5},
    {"min_impurity_decrease": 0.05, "max_features": 0.5},
]


@settings(max_examples=25)
@given(folds(), st.sampled_from(SETTINGS), st.integers(0, 99))
def test_every_depth_is_its_own_tree_to_the_bit(fold, params, seed):
    cls = DecisionTreeClassifier if classifies(fold) else DecisionTreeRegressor
    trees = [cls(max_depth=depth, random_state=seed, **params) for depth in (None, *range(1, 8))]
    assert compare(trees, fold).members == set(range(8))


def test_depths_that_the_tree_does_not_reach_cost_no_fit():
    fold = make_fold(classes=2)
    reached = DecisionTreeClassifier(random_state=0).fit(fold.X, fold.y).get_depth()
    trees = [DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in range(1, 21)]
    shared = compare(trees, fold)
    assert shared.members == set(range(20))
    assert shared.fits <= reached + 2 < 20


@pytest.mark.parametrize(
    ("depths", "params", "wanted"),
    [((30, 40), {"ccp_alpha": 0.1}, Shared(set(), 0)), ((30, 0, 2.5, 40), {}, Shared({0, 3}, 1))],
)
def test_declines_pruning_and_invalid_depths(depths, params, wanted):
    trees = [DecisionTreeRegressor(max_depth=each, random_state=0, **params) for each in depths]
    assert compare(trees, make_fold()) == wanted

import pkgutil

import pytest
from sklearn.linear_model import Ridge

from tenfold.spec import ModelSpec
from tenfold_ml.axes import sharing_key
from tenfold_worker import sharing


@pytest.mark.parametrize("path", sharing._ON_A_FOLD)
def test_each_shortcut_has_axes_that_its_class_takes(path):
    cls = pkgutil.resolve_name(path)
    assert sharing.shortcut_for(cls) is not None
    assert set() < sharing.axes_of(cls) <= cls().get_params().keys()


def test_a_subclass_has_no_shortcut():
    subclass = type("Ridge", (Ridge,), {"__module__": Ridge.__module__})
    assert sharing.shortcut_for(subclass) is None
    assert sharing.shortcut_for(subclass, leave_one_out=True) is None
    assert not sharing.axes_of(subclass)


def test_sharing_key_ignores_only_the_final_steps_axes():
    steps = [
        {"name": "fill", "class": "sklearn.impute.KNNImputer"},
        {"name": "knn", "class": "sklearn.neighbors.KNeighborsClassifier"},
    ]
    model = ModelSpec.model_validate({"steps": steps})
    base = {"model": "m", "fill__n_neighbors": 1, "knn__n_neighbors": 1, "knn__p": 1}
    key = sharing_key(model, base)
    assert sharing_key(model, base | {"knn__n_neighbors": 9, "knn__weights": "distance"}) == key
    for change in ({"fill__n_neighbors": 9}, {"knn__p": 2}, {"knn__p": 1.0}, {"model": "n"}):
        assert sharing_key(model, base | change) != key

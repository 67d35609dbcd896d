"""`tenfold.SearchCV`, which takes the place of GridSearchCV and RandomizedSearchCV."""

from tenfold_app.search_cv.estimator import SearchCV

__all__ = ["SearchCV"]

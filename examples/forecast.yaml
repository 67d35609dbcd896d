# Walk-forward validation: train on the past, skip a week, and score the next thirteen.
data: {dataset: sales.csv, target: units, time: week}
models:
  baseline:
    steps:
      - {name: mean, class: sklearn.dummy.DummyRegressor}
  ridge:
    steps:
      - {name: prepare, class: tenfold.Preprocess}
      - {name: ridge, class: sklearn.linear_model.Ridge}
    space:
      ridge__alpha: {type: float, low: 0.1, high: 1000, log: true}
  boosting:
    steps:
      - {name: prepare, class: tenfold.Preprocess}
      - {name: trees, class: sklearn.ensemble.GradientBoostingRegressor, params: {max_depth: 2}}
    space:
      trees__n_estimators: {type: int, low: 10, high: 160, log: true, points: 5}
cv: {type: time, folds: 4, horizon: 13, gap: 1}
outer_cv: {type: time, folds: 4, horizon: 13, gap: 1}
metric: neg_mean_absolute_error
sampler: grid
select: simplest

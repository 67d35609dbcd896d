# From this folder: tenfold run custom.yaml --allow centroids
data: {dataset: breast_cancer.csv, target: target}
models:
  centroids:
    steps:
      - {name: scaler, class: sklearn.preprocessing.StandardScaler}
      - {name: model, class: centroids.TrimmedCentroids}
    space:
      model__trim: {type: float, low: 0, high: 0.4, step: 0.05}
metric: accuracy
sampler: grid

# Nested cross-validation of a scaled RBF SVM. Run it with: tenfold run breast_cancer.yaml
data: {dataset: breast_cancer.csv, target: target}
models:
  svm:
    steps:
      - {name: scaler, class: sklearn.preprocessing.StandardScaler}
      - {name: svm, class: sklearn.svm.SVC, params: {kernel: rbf}}
    space:
      svm__C: {type: categorical, choices: [0.01, 0.1, 1, 10, 100, 1000]}
      svm__gamma: {type: categorical, choices: [0.001, 0.01, 0.1, 1, 10]}
cv: {type: stratified, folds: 3, seed: 0}
outer_cv: {type: stratified, folds: 5, seed: 1}
metric: roc_auc
sampler: grid

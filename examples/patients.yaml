# Several visits for each patient: every split, inner and outer, keeps a patient on one side.
data: {dataset: visits.csv, target: died, groups: patient}
cv: {folds: 3}
outer_cv: {folds: 3}
budget: {trials: 12}

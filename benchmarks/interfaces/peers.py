"""What a user would write instead. Each function imports what it needs, as a script would.

python -m benchmarks.interfaces.peers FUNCTION ARGUMENT ...
"""

import subprocess
import sys
import tempfile

FOLDS = 5
GRID = {"max_depth": [2, 4, 8], "min_samples_leaf": [1, 20]}
SOURCED_TRIALS = 20


def loss(x: float, y: float, fold: int = 0) -> float:
    return (x - 0.62) ** 2 + abs(y - 0.17) + fold / 100


def pandas_read(table):
    import pandas as pd

    return pd.read_csv(table)


def sklearn_search(table, saved=None):
    import joblib
    from sklearn.compose import make_column_transformer
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeClassifier

    X = pandas_read(table)
    y = X.pop("late")
    encode = make_column_transformer((OneHotEncoder(), ["port", "cargo"]), remainder="passthrough")
    pipeline = Pipeline([("encode", encode), ("tree", DecisionTreeClassifier(random_state=0))])
    grid = {f"tree__{name}": values for name, values in GRID.items()}
    search = GridSearchCV(pipeline, grid, cv=FOLDS, scoring="roc_auc").fit(X, y)
    if saved:
        joblib.dump(search.best_estimator_, saved)


def sklearn_search_numbers(table, search_class=None):
    from sklearn.model_selection import GridSearchCV
    from sklearn.tree import DecisionTreeClassifier

    X = pandas_read(table).select_dtypes("number")
    y = X.pop("late")
    tree = DecisionTreeClassifier(random_state=0)
    (search_class or GridSearchCV)(tree, GRID, cv=FOLDS, scoring="roc_auc").fit(X, y)


def _probabilities(saved, rows):
    import joblib

    return joblib.load(saved).predict_proba(rows)


def sklearn_predict(saved, table):
    import pandas as pd

    shares = _probabilities(saved, pandas_read(table))
    return pd.DataFrame(shares).assign(prediction=shares.argmax(axis=1))


def sklearn_predict_csv(saved, table):
    sklearn_predict(saved, table).to_csv(sys.stdout, index=False)


def sklearn_score(saved, table):
    """The score alone, where Tenfold gives an interval too."""
    from sklearn.metrics import roc_auc_score

    rows = pandas_read(table)
    return roc_auc_score(rows["late"], _probabilities(saved, rows)[:, 1])


def _optuna():
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def optuna_tune(trials, objective=loss, objectives=1, earlier=()):
    """TPE on SQLite, which like Tenfold keeps each result."""
    optuna = _optuna()
    with tempfile.TemporaryDirectory() as folder:
        study = optuna.create_study(
            storage=None if earlier else f"sqlite:///{folder}/optuna.db",
            sampler=optuna.samplers.TPESampler(seed=0),
            directions=["minimize"] * objectives,
        )
        study.add_trials(earlier)
        study.optimize(lambda t: objective(*(t.suggest_float(n, 0, 1) for n in "xy")), int(trials))


def optuna_folds(runs):
    optuna_tune(runs // FOLDS, lambda x, y: sum(loss(x, y, k) for k in range(FOLDS)) / FOLDS)


def optuna_objectives(trials):
    optuna_tune(trials, lambda x, y: (loss(x, y), x + y), objectives=2)


def optuna_program(trials):
    optuna_tune(trials, lambda x, _: float(subprocess.check_output(["echo", str(x)])))


def optuna_journal(path):
    storages = _optuna().storages
    return storages.JournalStorage(storages.journal.JournalFileBackend(str(path)))


def _history(journal):
    return _optuna().load_study(study_name="history", storage=optuna_journal(journal))


def optuna_start_from(journal):
    """In memory, since copying the earlier trials into SQLite would take far longer."""
    optuna_tune(SOURCED_TRIALS, earlier=_history(journal).trials)


def optuna_list(journal):
    return _optuna().get_all_study_summaries(optuna_journal(journal))


def optuna_best(journal):
    return _history(journal).best_trial


def optuna_frame(journal):
    return _history(journal).trials_dataframe()


def optuna_export(journal):
    return optuna_frame(journal).to_csv()


def optuna_report(journal):
    study, plots = _history(journal), _optuna().visualization
    charts = plots.plot_optimization_history, plots.plot_slice, plots.plot_parallel_coordinate
    return [chart(study).to_html(include_plotlyjs=chart is charts[0]) for chart in charts]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

"""Tunes a small neural network on handwritten digits, while Hyperband stops the weak runs early.

    tenfold serve &
    python examples/hyperband.py [TRIALS]

Any number of copies may run at once. After Ctrl-C, the same command goes on with the study.
"""

import sys

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import tenfold

EPOCHS = 27
SPACE = {
    "lr": {"type": "float", "low": 1e-4, "high": 1e-1, "log": True},
    "units": {"type": "int", "low": 8, "high": 64, "log": True},
    "optimizer": {"type": "categorical", "choices": ["sgd", "adam"]},
    "momentum": {"type": "float", "low": 0, "high": 0.99, "when": {"optimizer": ["sgd"]}},
}

images, digits = load_digits(return_X_y=True)
X_train, X_valid, y_train, y_valid = train_test_split(
    images / 16, digits, stratify=digits, random_state=0
)


def train(trial: tenfold.Trial) -> float:
    params = trial.params
    network = MLPClassifier(
        hidden_layer_sizes=[params["units"]],
        solver=params["optimizer"],
        learning_rate_init=params["lr"],
        momentum=params.get("momentum", 0),
        random_state=trial.number,
    )
    for epoch in range(1, EPOCHS + 1):
        network.partial_fit(X_train, y_train, classes=range(10))
        loss = log_loss(y_valid, network.predict_proba(X_valid))
        trial.report(loss, step=epoch)  # a pruned trial ends here
    trial.annotate(metrics={"accuracy": network.score(X_valid, y_valid)})
    return loss


with tenfold.Client() as client:
    study = client.create_study(
        name="digits",
        space=SPACE,
        sampler="bohb",
        pruner={"type": "hyperband", "max_step": EPOCHS},
    )
    best = study.optimize(train, trials=int(sys.argv[1]) if sys.argv[1:] else 40)
    trials = study.trials_dataframe()

print(f"Trained {trials['step'].sum()} epochs of {len(trials) * EPOCHS}.")
if best:
    print(f"Best: trial {best.trial}, log loss {best.value:.3f}, {best.params}")

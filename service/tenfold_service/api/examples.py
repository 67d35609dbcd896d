"""Example bodies for the OpenAPI document."""

from typing import Any

from fastapi import Body


def examples(**bodies: dict[str, Any]) -> Any:
    """Marks a route's body, with these examples."""
    return Body(
        openapi_examples={
            name: {"summary": name.replace("_", " ").capitalize(), "value": body}
            for name, body in bodies.items()
        }
    )


STUDY = examples(
    ask_and_tell={
        "name": "resnet",
        "direction": "minimize",
        "space": {
            "lr": {"type": "float", "low": 1e-5, "high": 1e-1, "log": True},
            "optimizer": {"type": "categorical", "choices": ["sgd", "adam"]},
            "momentum": {"type": "float", "low": 0, "high": 0.99, "when": {"optimizer": ["sgd"]}},
        },
        "pruner": {"type": "hyperband", "max_step": 50},
        "budget": {"trials": 100},
    },
    cross_validated={
        "data": {"dataset": "the id that POST /v1/datasets gave", "target": "target"},
        "models": {
            "svm": {
                "steps": [
                    {"name": "scaler", "class": "sklearn.preprocessing.StandardScaler"},
                    {"name": "svm", "class": "sklearn.svm.SVC"},
                ],
                "space": {"svm__C": {"type": "categorical", "choices": [0.1, 1, 10]}},
            }
        },
        "cv": {"type": "stratified", "folds": 3},
        "outer_cv": {"type": "stratified", "folds": 5},
        "metric": "roc_auc",
        "sampler": "grid",
    },
)
CHANGE = examples(
    raise_the_budget={"budget": {"trials": 200}},
    another_sampler={"sampler": "tpe"},
    add_a_parameter={
        "space": {"dropout": {"type": "float", "low": 0, "high": 0.5}},
        "past_values": {"dropout": 0},
    },
    widen_a_range={"space": {"lr": {"type": "float", "low": 1e-6, "high": 1.0, "log": True}}},
)
VOID = examples(a_bug={"reason": "It was scored on the training rows."})
SUGGEST = examples(one_trial={}, a_batch={"count": 8, "worker": "gpu-3", "lease_seconds": 600})
REPORT = examples(
    final_value={"results": [{"trial": 0, "value": 0.31, "metrics": {"accuracy": 0.9}}]},
    progress={"results": [{"trial": 0, "step": 3, "value": 0.52}]},
    failure={"results": [{"trial": 0, "error": "Out of memory"}]},
    renewal={"results": [{"trial": 0}]},
)
NEW_TRIALS = examples(
    queue={"trials": [{"params": {"lr": 0.001, "optimizer": "adam"}}]},
    add_a_result={"trials": [{"params": {"lr": 0.01, "optimizer": "adam"}, "value": 0.4}]},
)
TOKEN = examples(a_dashboard={"name": "wallboard", "role": "viewer"})

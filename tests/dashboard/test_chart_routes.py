"""The routes that keep a study's pictures small."""

import random
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest

from tests.support.api import served

LINEAR = {"linear": {"steps": [{"name": "ridge", "class": "sklearn.linear_model.Ridge"}]}}


def study_of(api, values, **spec):
    name = api.create(**spec)
    for start in range(0, len(values), 1000):
        trials = [{"params": {"x": 0.5}, "value": value} for value in values[start : start + 1000]]
        api.ok("POST", f"/studies/{name}/trials", {"trials": trials})
    return name


def sampled(api, name):
    sample = api.ok("GET", f"/studies/{name}/sample")
    return sample, [trial["number"] for trial in sample["trials"]]


@pytest.mark.parametrize("count", [0, 1000])
def test_a_small_study_is_sent_whole(api, count):
    sample, numbers = sampled(api, study_of(api, [0.0] * count))
    assert (numbers, sample["stride"], sample["total"]) == (list(range(count)), 1, count)


def test_a_sample_has_the_best_the_latest_and_every_record(database_url):
    rng = random.Random(0)
    values = [round(rng.gauss(0, 1), 1) for _ in range(2100)]  # with many ties
    with served(database_url) as api:
        for direction, sign in [("minimize", 1), ("maximize", -1)]:
            sample, numbers = sampled(api, study_of(api, values, direction=direction))
            losses = [sign * value for value in values]
            records = {losses.index(best) for best in accumulate(losses, min)}
            best = np.argsort(losses, kind="stable")[:50].tolist()
            assert numbers == sorted({*range(0, 2100, 4), *records, *best, *range(2050, 2100)})
            assert (sample["stride"], sample["total"]) == (4, 2100)


def test_a_sample_stays_small_when_every_trial_sets_a_record(api):
    _, numbers = sampled(api, study_of(api, [-float(n) for n in range(4100)]))
    assert numbers[-1] == 4099 and len(numbers) < 1200


def test_curves_are_thinned_and_sent_again_only_if_changed(api):
    name = api.create()
    api.suggest(name, count=2)
    api.report(name, *({"trial": 0, "step": step, "value": -step} for step in range(1000)))
    first = api.ok("GET", f"/studies/{name}/curves")
    steps, values = first["curves"][0]["steps"], first["curves"][0]["values"]
    assert (steps[0], steps[-1]) == (0, 999) and 100 < len(steps) <= 201
    assert values == [-step for step in steps]
    api.report(name, {"trial": 1, "step": 7, "value": 0.5})
    later = api.ok("GET", f"/studies/{name}/curves", params={"changed_since": first["revision"]})
    assert later["numbers"] == [0, 1]
    assert later["curves"] == [{"number": 1, "steps": [7], "values": [0.5]}]


@pytest.mark.parametrize(
    ("order", "roles", "loops"),
    [
        ("group", {"groups": "key"}, {"cv": {"folds": 3}, "outer_cv": {"folds": 4}}),
        ("time", {"time": "key"}, {"cv": {"folds": 3}, "outer_cv": "none"}),
        ("row", {}, {"cv": "loo", "outer_cv": "none"}),
    ],
)
def test_the_picture_of_the_splits_agrees_with_the_folds(api, order, roles, loops):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"key": rng.integers(40, size=200), "x": rng.random(200)})
    data = {"dataset": api.upload(frame.assign(y=rng.random(200))), "target": "y", **roles}
    name = api.create(data=data, models=LINEAR, **loops)
    listed = api.ok("GET", f"/studies/{name}/folds?page_size=1000")
    outer = 1 if listed["outer_folds"] else None
    picture = api.ok("GET", f"/studies/{name}/splits?search={2 if outer else 0}")
    rows = picture["rows"]
    assert (picture["order"], len(set(rows))) == (order, 120)
    assert (frame.key[rows] if roles else pd.Series(rows)).is_monotonic_increasing
    assert picture["inner_splits"] == len(listed["folds"])
    inner = [fold for fold in listed["folds"] if fold["outer"] == outer]
    for loop, folds in [(picture["inner"], inner), (picture["outer"], listed["outer_folds"])]:
        assert (loop["count"] if loop else 0) == len(folds)
        sketches = loop["splits"] if loop else []
        assert len(sketches) == min(len(folds), 20)
        for split in sketches:
            train, test = (set(folds[split["index"]][side]) for side in ("train", "test"))
            expected = "".join("t" if r in train else "v" if r in test else "-" for r in rows)
            assert (split["roles"], split["train"], split["test"]) == (
                expected,
                len(train),
                len(test),
            )
            assert "v" in expected
    assert "no search 9" in api.refused(404, "GET", f"/studies/{name}/splits?search=9")


def test_an_ask_tell_study_has_no_splits(api):
    assert "ask/tell" in api.refused(409, "GET", f"/studies/{api.create()}/splits")

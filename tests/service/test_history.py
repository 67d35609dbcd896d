"""Lists, pages and exports."""

import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

VALUES = [3, None, 1, 3, 2, None, 1, 3, 0.1 + 0.2, None, -5]


@pytest.fixture(scope="module")
def mixed(api):
    """A study whose values have ties and gaps."""
    name = api.create()
    for number, value in enumerate(VALUES):
        api.suggest(name, worker=f"w{number % 2}")
        api.report(
            name, {"trial": number} | ({"error": "no"} if value is None else {"value": value})
        )
    return name


def numbers(trials):
    return [trial["number"] for trial in trials]


@settings(max_examples=20)
@given(size=st.integers(1, 12), descending=st.booleans())
def test_pages_in_order_of_value_hold_each_trial_once(api, mixed, size, descending):
    sign = -1 if descending else 1
    order = sorted(range(len(VALUES)), key=lambda n: (VALUES[n] is None, sign * (VALUES[n] or 0)))
    found = api.trials(mixed, page_size=size, order_by="-value" if descending else "value")
    assert numbers(found) == order


def test_trials_are_filtered(api, mixed):
    assert numbers(api.trials(mixed, state="failed")) == [1, 5, 9]
    assert numbers(api.trials(mixed, worker="w1", state=["complete", "pruned"])) == [3, 7]
    assert numbers(api.trials(mixed, min_value=1, max_value=2, order_by="-number")) == [6, 4, 2]


def test_a_bad_query_is_refused_with_the_near_miss(api, mixed):
    path = f"/studies/{mixed}/trials"
    token = api.ok("GET", path, params={"page_size": 1})["next_page_token"]
    for query, cause in [
        ({"page_size": 1001}, "page_size"),
        ({"page_token": "junk"}, "page_token"),
        ({"page_token": token, "order_by": "value"}, "page_token"),
        ({"state": "completed"}, "Did you mean 'complete'?"),
        ({"changed_snice": 1}, "Did you mean 'changed_since'?"),
    ]:
        assert cause in api.refused(422, "GET", path, params=query)
    assert f"Did you mean {mixed!r}?" in api.refused(404, "GET", f"/studies/{mixed}x")


def test_changed_since_sends_only_what_changed_in_a_long_history(api):
    name = api.create()
    api.suggest(name)
    batch = {"trials": [{"params": {"x": n / 1000}, "value": n} for n in range(1000)]}
    for _ in range(3):
        api.ok("POST", f"/studies/{name}/trials", batch)
    pages = list(api.pages(f"/studies/{name}/trials", page_size=1000))
    assert [len(page["trials"]) for page in pages] == [1000, 1000, 1000, 1]
    revision = pages[-1]["revision"]
    assert api.trials(name, changed_since=revision) == []

    api.report(name, {"trial": 0, "step": 1, "value": 2})
    (changed,) = api.trials(name, changed_since=revision, curves=True)
    assert changed["curve"] == [{"attempt": 1, "step": 1, "value": 2, "fold": None}]


def test_a_change_made_between_two_pages_is_not_missed(api):
    name = api.create()
    api.suggest(name, count=4)
    pages = api.pages(f"/studies/{name}/trials", page_size=2)
    next(pages)
    api.report(name, {"trial": 0, "value": 1})
    assert numbers(api.trials(name, changed_since=next(pages)["revision"])) == [0]


def test_studies_are_searched_filtered_and_ordered(api):
    for letter in "bca":
        api.create(name=f"list-{letter}", description="100% Wide" if letter != "c" else "100 wide")
    api.ok("POST", "/studies/list-a/pause")

    def names(**query):
        return [
            s["name"][-1] for p in api.pages("/studies", page_size=2, **query) for s in p["studies"]
        ]

    assert names(search="list-") == ["a", "c", "b"]
    assert names(search="LIST-", order_by="name") == ["a", "b", "c"]
    assert names(search="0% w", order_by="-name") == ["b", "a"]
    assert names(search="list-", state="paused", kind="ask_tell", owner="admin") == ["a"]
    assert names(search="list-", kind="cross_validated") == []


def test_importances_find_the_parameter_that_matters(api):
    unit = {"type": "float", "low": 0, "high": 1}
    name = api.create(space={"matters": unit, "noise": unit})
    assert api.ok("GET", f"/studies/{name}/importances") == {"importances": {}}
    trials = api.suggest(name, count=60)["trials"]
    api.report(name, *({"trial": t["number"], "value": t["params"]["matters"]} for t in trials))
    assert api.ok("GET", f"/studies/{name}/importances")["importances"]["matters"] > 0.8


def test_exports_keep_numbers_exact_and_text_as_text(api):
    space = {
        "text": {"type": "categorical", "choices": ["=1+1", "plain"]},
        "z": {"type": "categorical", "choices": [1, "1"], "when": {"text": ["plain"]}},
    }
    name = api.create(space=space, sampler="grid")
    api.suggest(name, count=3, worker="@host")
    first = {"trial": 0, "value": -(0.1 + 0.2), "attributes": {"=key": "-cmd|x", "n": 2}}
    api.report(name, first, {"trial": 1, "error": "+bad,\n line"})

    rows = list(csv.DictReader(io.StringIO(api.get(f"/studies/{name}/export").text)))
    assert float(rows[0]["value"]) == -(0.1 + 0.2)
    cells = [rows[0][column] for column in ("params.text", "worker", "attributes.=key")]
    assert [*cells, rows[1]["reason"]] == ["'=1+1", "'@host", "'-cmd|x", "'+bad,\n line"]

    frame = pd.read_parquet(io.BytesIO(api.get(f"/studies/{name}/export?format=parquet").content))
    assert frame["value"][0] == -(0.1 + 0.2)
    assert list(frame["params.text"]) == ["=1+1", "plain", "plain"]
    assert list(frame["params.z"][1:]) == ["1", '"1"']


def test_an_export_of_ever_new_metric_names_stays_narrow(api):
    name = api.create()
    metrics = [{f"{trial}-{n}": 1.0 for n in range(600)} for trial in range(2)]
    batch = [{"params": {"x": 0}, "value": 0, "metrics": each} for each in metrics]
    api.ok("POST", f"/studies/{name}/trials", {"trials": batch})
    rows = csv.DictReader(io.StringIO(api.get(f"/studies/{name}/export").text))
    assert [json.loads(row["metrics"]) for row in rows] == metrics

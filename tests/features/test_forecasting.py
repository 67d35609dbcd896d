import numpy as np
import pandas as pd
import pytest

from tenfold.errors import InvalidInput
from tenfold_ml.models import load_model
from tests.features.making import FORECAST, LOG_FORECAST, Study, shops
from tests.pipelines.test_models import run

LAST, SEASON = {"model": "last_value"}, {"model": "last_season"}


def test_the_naive_baselines_repeat_each_series():
    table = shops(3, 30).sample(frac=1, random_state=0)
    table = table[~((table.shop == "shop1") & (table.month == "2021-06-30"))]
    study, y = Study(table, time="month"), table.set_index(["shop", "month"]).y
    new = pd.DataFrame({"shop": ["shop0", "shop1", "shop2", "new"], "month": "2022-08-31"})
    last = [y["shop0", "2021-06-30"], y["shop1", "2021-05-31"], y["shop2", "2021-06-30"]]
    unseen = (last[0] + last[2]) / 2
    assert study.fit(LAST).predict(new) == pytest.approx([*last, unseen])
    a_season_before = [y[f"shop{n}", "2020-08-31"] for n in range(3)]
    assert study.fit(SEASON).predict(new) == pytest.approx([*a_season_before, unseen])


@pytest.mark.parametrize(
    ("times", "season"),
    [
        (pd.date_range("2024-01-01", periods=150, freq="h"), 24),
        (pd.date_range("2024-01-01", periods=700, freq="h"), 168),
        (pd.date_range("2024-01-01", periods=100), 7),
        (pd.date_range("2020-01-05", periods=200, freq="W"), 52),
        ([f"{2000 + n // 4}-Q{n % 4 + 1}" for n in range(60)], 4),
        (np.arange(1000, 1600, 5), 11),
    ],
)
def test_the_season_is_found_in_spite_of_gaps_and_a_trend(times, season):
    rng, steps = np.random.default_rng(0), np.arange(len(times))
    y = rng.normal(0, 5, season)[steps % season] - steps / 20 + rng.normal(0, 0.1, len(steps))
    study = Study(pd.DataFrame({"t": times, "y": y})[rng.random(len(y)) > 0.1], time="t")
    assert study.fit(SEASON)[0].history_.season_ == season
    assert study.score(FORECAST) > 0.9


def test_a_random_walk_has_no_season():
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    study = Study(pd.DataFrame({"t": np.arange(300), "y": walk}), time="t")
    assert study.fit(SEASON)[0].history_.season_ == 1
    assert not study.plan.findings


def test_series_of_all_sizes_are_forecast_better_than_naively():
    study = Study(shops(), time="month")
    assert study.score(LOG_FORECAST) > study.score(SEASON) > 0.95 > study.score(LAST)
    assert study.score() > 0.95


def test_growth_goes_on_beyond_the_training_range():
    growth = 100 * 1.05 ** np.arange(60) * np.random.default_rng(0).lognormal(0, 0.005, 60)
    table = pd.DataFrame({"year": np.arange(1960, 2020), "y": growth})
    assert Study(table, time="year").score(LOG_FORECAST) > 0.95


def test_series_are_told_apart_by_the_columns_that_name_them():
    rng = np.random.default_rng(0)
    grid = pd.MultiIndex.from_product([range(30), [7, 8, 9], ["tea", "rice"]])
    table = grid.to_frame(name=["t", "store", "item"]).assign(
        stock=rng.integers(80, size=180), sky=rng.choice(["sun", "rain"], 180), y=rng.random(180)
    )
    assert Study(table, time="t").plan.derived.series == ["item", "store"]
    assert Study(table, time="t", drop=["store", "item"]).plan.derived.series == []
    assert Study(table, time="t", groups="store").plan.derived.series == []


def test_history_holds_nothing_of_a_rows_own_time_or_later():
    table = shops(4, 40)
    study, cut = Study(table, time="month"), table.month[30]
    history = study.prepare().transformers[-1][1]
    before = history.fit(table, table.y).summaries(table)
    after = history.fit(table, table.y.where(table.month < cut, 2 * table.y)).summaries(table)
    blind = table.month.between(table.month[1], cut)
    for name, values in before.items():
        assert after[name][blind] == pytest.approx(values[blind]), name
    assert after["last"][table.month > cut] != pytest.approx(before["last"][table.month > cut])


def test_with_groups_no_row_gets_its_own_groups_past():
    study = Study(shops(), time="month", groups="shop")
    assert study.plan.features == ["month"]
    assert [name for name, *_ in study.prepare().transformers] == ["time"]
    assert any("A new group has no past" in note for note in study.plan.notes)


@pytest.mark.parametrize("labels", [["off", "on"], ["a", "b", "c"]])
def test_classes_have_a_naive_baseline_too(labels):
    machine, t = np.repeat(np.arange(12), 30), np.tile(np.arange(30), 12)
    y = np.array(labels)[(machine + (t >= 20)) % len(labels)]
    table = pd.DataFrame({"t": t, "machine": [f"m{n}" for n in machine], "y": y})
    study = Study(table, {"metric": "accuracy"}, time="t")
    assert study.score(LAST) == 1
    chances = study.fit(LAST).predict_proba(table)
    assert chances.min() > 0 and chances.sum(axis=1) == pytest.approx(1)


def test_zeros_suit_a_deviance():
    counts = np.random.default_rng(0).poisson(0.3, 120).astype(float)
    table = pd.DataFrame({"t": np.arange(120), "y": counts})
    study = Study(table, {"metric": "neg_mean_poisson_deviance"}, time="t")
    assert all(study.score(params) > -20 for params in (LAST, SEASON, FORECAST, LOG_FORECAST))


def test_a_dropped_time_column_only_orders_the_folds():
    plan = Study(shops(), time="month", drop=["month"]).plan
    assert plan.features == ["shop"] and "last_value" not in plan.models


def test_own_models_cannot_name_a_forecaster():
    models = {"m": {"steps": [{"name": "naive", "class": "tenfold.Naive"}]}}
    with pytest.raises(InvalidInput, match="only for the default families"):
        Study(shops(), {"models": models}, time="month")


@pytest.mark.parametrize("params", [None, SEASON, LOG_FORECAST])
def test_a_saved_model_forecasts_new_periods_and_new_series(params, tmp_path, caplog):
    table = shops(36, 24)
    table["month"] = table.month.dt.strftime("%YM%m")
    fitted, path = Study(table, time="month").save(tmp_path, params)
    new = pd.DataFrame({"shop": ["shop3", "shop3", "other"], "month": ["2021M07", None, "2022M01"]})
    new.to_csv(tmp_path / "new.csv", index=False)
    found = load_model(path).predict(tmp_path / "new.csv")
    assert found == pytest.approx(fitted.predict(new)) and np.isfinite(found).all()
    assert found[0] == pytest.approx(table.y[3 * 24 + 18], rel=0.3)
    assert [record.message[:13] for record in caplog.records] == ["Column 'shop'"]
    assert [float(line) for line in run(path, tmp_path / "new.csv").split()[1:]] == pytest.approx(
        found
    )
    with pytest.raises(InvalidInput, match="that the model needs: 'month'"):
        load_model(path).predict(new[["shop"]])

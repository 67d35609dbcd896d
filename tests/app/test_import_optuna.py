"""Every source here is written by Optuna itself."""

import json
import math
import sqlite3
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import optuna
import psycopg
import pytest
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from sqlalchemy import NullPool

from tests.support.api import UNIT_SPACE
from tests.support.commands import tenfold

optuna.logging.set_verbosity(optuna.logging.ERROR)


def set_constraint(trial, name, value):
    if hasattr(trial, "set_constraint"):
        trial.set_constraint(name, value)
    else:  # Optuna 4, which can still read a storage that Optuna 5 wrote
        trial.storage.set_trial_system_attr(trial._trial_id, f"constraints:{name}", value)


@pytest.fixture
def journal(tmp_path):
    """The storage that is quickest to write."""
    return tmp_path / "optuna.log"


def storage_at(location):
    if str(location).endswith(".log"):
        return JournalStorage(JournalFileBackend(str(location)))
    return RDBStorage(
        location.replace("postgresql:", "postgresql+psycopg:"), {"poolclass": NullPool}
    )


def source_study(location, name="source", **options):
    sampler = optuna.samplers.RandomSampler(0)
    return optuna.create_study(
        storage=storage_at(location), study_name=name, sampler=sampler, **options
    )


def imported(location, *options):
    """Each study's outcome by its name in the source, with its notes as one text."""
    outcomes = json.loads(tenfold("import-optuna", location, "--json", *options).out)["studies"]
    return {each["source"]: each | {"notes": "\n".join(each["notes"])} for each in outcomes}


def plain(trial):
    return trial.suggest_float("x", 0, 1)


def network(trial):
    lr = trial.suggest_float("lr", 1e-4, 1, log=True)
    trial.set_user_attr("host", {"name": "é", "gpus": [0, 1]})
    if trial.number == 3:
        raise MemoryError
    if trial.suggest_categorical("optimizer", ["sgd", "adam", None]) == "sgd":
        trial.suggest_float("momentum", 0, 0.9, step=0.1)
    trial.suggest_int("batch", 16, 64, step=16)
    for step in range(3):
        trial.report(lr + step, step)
        if trial.number % 5 == 2:
            raise optuna.TrialPruned
    return lr


@contextmanager
def time_zone(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        yield
    time.tzset()


def contents(location):
    if not location.startswith("postgresql"):
        return Path(location.removeprefix("sqlite:///")).read_bytes()
    with psycopg.connect(location) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {t: connection.execute(f"SELECT xmin, * FROM {t}").fetchall() for (t,) in tables}


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "journal"])
def test_a_study_comes_over_whole_once_and_can_be_continued(client, kind, tmp_path, request):
    location = {
        "sqlite": f"sqlite:///{tmp_path}/my runs #1.db",
        "journal": f"{tmp_path}/j.log",
    }.get(kind) or request.getfixturevalue("postgres_url")
    with time_zone("XXX-5:30"):
        began = time.time()
        source = source_study(location, "resnet", direction="maximize")
        source.set_user_attr("dataset", "cifar")
        source.optimize(network, 12, catch=[MemoryError])
        ended, before = time.time(), contents(location)
        assert imported(location)["resnet"]["added"] == 12
        times = [
            (t.datetime_start.timestamp(), t.datetime_complete.timestamp()) for t in source.trials
        ]
    assert contents(location) == before

    study = client.get_study("resnet")
    spec = study.info().spec
    assert (spec.direction, spec.pruner.type) == ("maximize", "median")
    assert '"dataset": "cifar"' in spec.description
    assert {n: p.model_dump(exclude_defaults=True) for n, p in spec.space.items()} == {
        "lr": {"type": "float", "low": 1e-4, "high": 1, "log": True},
        "optimizer": {"type": "categorical", "choices": ["sgd", "adam", None]},
        "batch": {"type": "int", "low": 16, "high": 64, "step": 16},
        "momentum": {
            "type": "float",
            "low": 0,
            "high": 0.9,
            "step": 0.1,
            "when": {"optimizer": ["sgd"]},
        },
    }
    states = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
    for there, here, moments in zip(source.trials, study.trials(curves=True), times, strict=True):
        assert (here.number, here.state) == (there.number, states[there.state.name])
        assert here.params == pytest.approx(there.params)
        assert here.value == (there.value if here.state == "complete" else None)
        assert {point.step: point.value for point in here.curve} == there.intermediate_values
        assert here.attributes == there.user_attrs | {"optuna.number": there.number}
        assert (here.started_at.timestamp(), here.finished_at.timestamp()) == moments
        assert began <= moments[0] <= ended
    # Optuna 4's own `best_trial` fails on psycopg 3.
    complete = source.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert study.best().trial == max(complete, key=lambda trial: trial.value).number

    assert study.optimize(lambda trial: 1 + trial.params["lr"], trials=2).trial >= 12
    revision = study.info().revision
    assert imported(location)["resnet"]["added"] == 0
    assert (study.info().revision, len(client.list_studies())) == (revision, 1)


def test_a_source_that_grew_adds_its_new_trials_and_widens_the_space(client, journal):
    def wider(trial):
        trial.suggest_int("depth", 1, 3)
        return trial.suggest_float("x", -1, 0)

    source = source_study(journal)
    source.optimize(plain, 3)
    imported(journal)
    study = client.get_study("source")
    study.optimize(lambda trial: 1, trials=2)
    source.optimize(wider, 4)
    source.set_user_attr("phase", 2)

    outcome = imported(journal)["source"]
    assert (outcome["trials"], outcome["added"]) == (7, 4)
    assert "depth is new" in outcome["notes"]
    spec = study.info().spec
    assert (spec.space["x"].low, spec.space["x"].high) == (-1, 1)
    assert '"phase": 2' in spec.description
    assert [t.params for t in study.trials()[5:]] == [t.params for t in source.trials[3:]]
    assert imported(journal)["source"]["added"] == 0

    study.change(description="Mine now")
    source.optimize(lambda trial: trial.suggest_float("x", 0, 5), 1)
    assert imported(journal)["source"]["added"] == 1
    assert (study.info().description, study.info().spec.space["x"].high) == ("Mine now", 5)


def test_waiting_and_running_trials_are_queued_and_their_results_follow(client, journal):
    def draw(trial):
        trial.suggest_float("x", 0, 1), trial.suggest_int("n", 1, 1000)
        return trial

    source = source_study(journal)
    source.tell(draw(source.ask()), 1)
    run_here, run_there = draw(source.ask()), draw(source.ask())
    run_there.report(0.5, 1)
    for params in {"x": 0.25, "n": 2}, {"x": 0.75}, {"x": 7, "n": 2}:
        source.enqueue_trial(params)

    notes = imported(journal)["source"]["notes"]
    assert "Trials 1, 2: running in Optuna" in notes
    assert "Trial 4: queued, with random values" in notes
    assert "Trial 5: waiting with values outside the space" in notes
    study = client.get_study("source")
    trials = study.trials()
    assert [trial.state for trial in trials] == ["complete", *["queued"] * 4, "failed"]
    assert (trials[3].params, trials[4].params["x"]) == ({"x": 0.25, "n": 2}, 0.75)
    assert trials[2].attributes["optuna.curve"] == [[1, 0.5]]
    assert imported(journal)["source"]["added"] == 0

    taken = study.ask()
    assert taken.params == run_here.params
    taken.tell(10)
    source.tell(run_here, 11)
    source.tell(run_there, 12)
    assert imported(journal)["source"]["added"] == 2
    assert [trial.value for trial in study.trials()] == [1, 10, 12, None, None, None, 11]
    assert imported(journal)["source"]["added"] == 0

    study.cancel()
    source.tell(draw(source.ask()), 13)
    source.enqueue_trial({"x": 0.5, "n": 5})
    outcome = imported(journal)["source"]
    assert (outcome["added"], study.trials()[-1].value) == (1, 13)
    assert "Trial 6: not queued" in outcome["notes"]


def test_names_are_made_valid_and_never_mixed_with_another_studys(client, journal, tmp_path):
    client.create_study(name="mine", space=UNIT_SPACE)
    names = {"a b": "a-b-optuna", "a-b": "a-b", "_Größe/2": "Gro-e-2", "模型": "study"}
    names |= {"mine": "mine-optuna", "n" * 200: "n" * 128}
    for name in names:
        source_study(journal, name).optimize(plain, 1)
    for added in 1, 0:
        outcomes = imported(journal)
        assert {name: outcome["name"] for name, outcome in outcomes.items()} == names
        assert {outcome["added"] for outcome in outcomes.values()} == {added}
    assert "It is mine-optuna here" in outcomes["mine"]["notes"]
    assert client.get_study("mine").trials() == []

    source_study(other := tmp_path / "other.log", "a-b").optimize(plain, 2)
    assert imported(other)["a-b"]["name"] == "a-b-optuna-2"
    client.get_study("a-b").delete()
    assert imported(other)["a-b"]["added"] == 0


def test_what_has_no_counterpart_is_kept_aside_and_reported(client, journal):
    def objective(trial):
        trial.suggest_categorical("clip", [1.0, math.inf])
        set_constraint(trial, "memory", 1 if trial.number == 1 else -1)
        if trial.number == 2:
            trial.report(math.nan, 1), trial.report(1, 2**40), trial.report(2, 2)
            for name, value in (
                ("score", math.nan),
                ("blob", "x" * 70_000),
                ("", 1),
                ("f", "\udc80"),
            ):
                trial.set_user_attr(name, value)
        return [-math.inf, 1, 2][trial.number]

    source = source_study(journal)
    source.set_user_attr("notes", "x" * 20_000)
    source.enqueue_trial({"clip": math.inf})
    source.optimize(objective, 3)
    source.add_trial(optuna.trial.create_trial(value=3, system_attrs={"artifacts:1": "{}"}))

    notes = imported(journal)["source"]["notes"]
    for expected in [
        "Trial 0: failed, as the value is infinite",
        "Trial 3: constraint.memory is set to 0",
        "Trial 2: points of the curve",
        "Trial 2: the attribute 'blob'",
        "Trial 2: the attribute ''",
        "Trial 3: the parameters do not match",
        "clip has choices that JSON lacks",
        "Trial 2: attribute values that JSON lacks",
        "description is cut off",
        "left out: artifacts",
    ]:
        assert expected in notes
    study = client.get_study("source")
    infinite, infeasible, odd, _ = study.trials()
    assert (infinite.params, infinite.attributes["optuna.value"]) == ({"clip": "inf"}, "-inf")
    assert infeasible.metrics == {"constraint.memory": 1}
    assert (infeasible.state, infeasible.value, infeasible.feasible) == ("complete", 1, False)
    assert (odd.attributes["score"], odd.step) == ("nan", 2)
    assert odd.attributes["f"] == r"\udc80"
    assert odd.attributes["optuna.curve"] == [[1, "nan"], [2**40, 1]]
    assert study.best().trial == 2


def test_five_objectives_need_a_choice_and_an_empty_study_has_no_space(client, journal):
    source_study(journal, "empty")
    both = source_study(journal, "both", directions=["minimize", *["maximize"] * 4])
    both.optimize(lambda trial: (plain(trial), *[trial.number] * 4), 3)
    out = tenfold("import-optuna", journal).out
    assert "empty: not imported" in out
    assert "both: not imported (3 trials)\n  - It has 5 objectives" in out
    assert client.list_studies() == []

    assert list(imported(journal, "--objective", "1", "--study", "both")) == ["both"]
    best = client.get_study("both").best()
    assert (best.value, best.metrics["objective_0"]) == (2, best.params["x"])
    assert imported(journal, "--objective", "0")["both"]["name"] == "both-optuna"
    assert "Did you mean 'both'" in tenfold("import-optuna", journal, "--study", "boht", code=1).err


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_study_with_several_objectives_and_constraints_comes_over_whole(client, journal):
    def objective(trial):
        x, y = plain(trial), trial.suggest_float("y", 0, 1)
        set_constraint(trial, "memory", -math.inf if trial.number == 1 else y - 0.7)
        return x + y, math.inf if trial.number == 2 else x * x + (1 - y) / 4

    source = source_study(journal, directions=["maximize", "minimize"])
    source.set_metric_names(["score", "latency"])
    for added in (20, 5):
        source.optimize(objective, added)
        assert imported(journal)["source"]["added"] == added
    study = client.get_study("source")
    objectives = study.info().spec.objectives
    assert list(objectives.items()) == [("score", "maximize"), ("latency", "minimize")]
    feasible = [t for t in source.trials if t.params["y"] <= 0.7 or t.number == 1]
    points = {t.number: (-t.values[0], t.values[1]) for t in feasible if t.number != 2}
    front = {
        n for n, p in points.items() if not any(q < p and q[1] < p[1] for q in points.values())
    }
    assert {each.trial: list(each.values.values()) for each in study.front()} == {
        number: source.trials[number].values for number in front
    }
    assert len(front) > 2 and len(study.trials(feasible=False)) == 25 - len({*points, 2}) > 0
    assert study.trial(2).state == "failed"
    assert imported(journal, "--objective", "0")["source"]["name"] == "source-optuna"
    assert imported(journal)["source"]["added"] == 0


def test_a_trial_that_breaks_a_constraint_newer_than_the_import_does_not_lead(client, journal):
    source = source_study(journal)
    source.optimize(plain, 1)
    imported(journal)
    source.optimize(lambda trial: set_constraint(trial, "late", 1) or plain(trial) - 1, 1)
    assert "Trial 1: failed for breaking a constraint" in imported(journal)["source"]["notes"]
    assert client.get_study("source").best().trial == 0


def test_one_studys_fault_does_not_stop_the_others(client, journal):
    source_study(journal, "flat").optimize(plain, 1)
    source_study(journal, "curved").optimize(network, 2)
    ran = tenfold("import-optuna", journal, "--sampler", "bohb", code=1)
    assert "hyperband needs the last step" in ran.out
    assert "1 of 2 studies" in ran.err
    spec = client.get_study("curved").info().spec
    assert (spec.sampler.type, spec.pruner.type, spec.pruner.max_step) == ("bohb", "hyperband", 2)


def test_long_curves_are_sent_in_several_requests(client, journal, monkeypatch):
    monkeypatch.setattr("tenfold_app.optuna_import.importing._BATCH_BYTES", 1_000)
    source_study(journal).optimize(network, 10, catch=[MemoryError])
    assert imported(journal)["source"]["added"] == 10
    trials = client.get_study("source").trials()
    assert [trial.attributes["optuna.number"] for trial in trials] == list(range(10))
    assert len({trial.created_at for trial in trials}) > 2


def test_what_is_no_storage_is_refused_and_left_as_it_was(client, tmp_path, postgres_url):
    (text := tmp_path / "notes.txt").write_text("hello")
    for location, cause in [
        (f"sqlite:///{tmp_path}/typo.db", "No such file"),
        (text, "neither a SQLite database nor"),
        (postgres_url.replace("postgres@", "postgres:secret@"), "version_info"),
        ("nosuch://user:secret@/db", "Cannot read studies"),
        ("://", "not a database URL"),
    ]:
        message = tenfold("import-optuna", location, code=1).err
        assert cause in message
        assert "secret" not in message
    assert (list(tmp_path.iterdir()), contents(postgres_url)) == ([text], {})


def test_a_database_of_an_older_optuna_is_not_upgraded(client, tmp_path):
    source_study(location := f"sqlite:///{tmp_path}/old.db")
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'v2.6.0.a'")
    before = contents(location)
    assert "upgrade it, or a copy" in tenfold("import-optuna", location, code=1).err
    assert contents(location) == before


def test_without_optuna_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "pip install optuna" in tenfold("import-optuna", "sqlite:///optuna.db", code=1).err

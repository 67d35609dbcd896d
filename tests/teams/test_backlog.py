"""The counts of waiting and running trials in /metrics."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.studies import regression_table


def backlog(api, **labels):
    """(waiting, running) of a study, or of a kind of study."""
    name = "tenfold_study_trials" if "study" in labels else "tenfold_trials"
    families = text_string_to_metric_families(api.get(f"{api.url}/metrics").text)
    samples = next(family for family in families if family.name == name).samples
    found = {s.labels["state"]: s.value for s in samples if labels.items() <= s.labels.items()}
    return found.get("waiting"), found.get("running")


def test_waiting_is_what_would_be_handed_out(api):
    assert backlog(api, kind="ask_tell") == (0, 0)
    name = api.create(budget={"trials": 5, "parallel": 3})
    assert backlog(api, study=name) == (3, 0)
    api.suggest(name, count=3)
    assert backlog(api, study=name) == backlog(api, kind="ask_tell") == (0, 3)
    api.report(name, *({"trial": n, "value": n} for n in (0, 1)), {"trial": 2, "release": True})
    assert backlog(api, study=name) == (3, 0)
    assert len(api.suggest(name, count=9)["trials"]) == 3
    api.report(name, *({"trial": n, "value": n} for n in (2, 3, 4)))
    assert backlog(api, study=name) == (None, None)


def test_folds_count_apart_and_a_confirming_run_keeps_an_agent(api):
    name = api.create(folds=3, confirm=2, budget={"trials": 2})
    assert backlog(api, study=name) == (6, 0)
    runs = api.suggest(name, count=2)["trials"]
    assert backlog(api, study=name) == (4, 2)
    runs += api.suggest(name, count=9)["trials"]
    api.report(name, *({"trial": r["number"], "fold": r["fold"], "value": 1} for r in runs))
    assert backlog(api, study=name) == (1, 0)


def test_a_study_without_a_limit_wants_one_more_unless_it_is_paused(api):
    api.suggest(name := api.create(), count=2)
    assert backlog(api, study=name) == (1, 2)
    api.ok("POST", f"/studies/{name}/pause")
    assert backlog(api, study=name) == (0, 2)


def test_a_table_study_waits_for_workers_that_are_not_there_yet(api):
    data = {"dataset": api.upload(regression_table()), "target": "y"}
    api.create(data=data, budget={"trials": 7})
    assert sum(backlog(api, kind="cross_validated")) == 7

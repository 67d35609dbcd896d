"""GET /v1/trials, against sorting and filtering every study's own list."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from tenfold import Client
from tenfold_service.queries.all_trials import HistoryQuery, list_all_trials
from tenfold_service.storage import trial_scans
from tests.support.api import TOKEN

START = datetime(2024, 5, 1, tzinfo=UTC)
NOON = (START + timedelta(hours=12)).isoformat()
FILTERS = [
    ({}, lambda t: True),
    ({"tag": "odd"}, lambda t: t["n"] % 2),
    (
        {"tag": ["odd", "early"], "state": "failed"},
        lambda t: t["n"] < 2 and t["n"] % 2 and t["error"],
    ),
    ({"study": ["h0", "h5"]}, lambda t: t["n"] in (0, 5)),
    ({"owner": "ann", "state": ["queued", "complete"]}, lambda t: t["n"] > 2 and not t["reason"]),
    ({"min_value": 0, "max_value": 1}, lambda t: t["value"] in (0, 1)),
    ({"finished_after": NOON}, lambda t: t["finished_at"] and t["finished_at"] >= "2024-05-01T12"),
    ({"metric": "f1", "tag": "odd"}, lambda t: t["n"] % 2 and "f1" in t["metrics"]),
    ({"tag": "absent"}, lambda t: False),
]


def result(rng):
    """A trial to add. Values and times have many ties."""
    trial = {"params": {"x": rng.random()}}
    if outcome := rng.choice([{"value": rng.randint(-2, 3)}] * 4 + [{"error": "Oh"}, None]):
        ended = (START + timedelta(hours=rng.randrange(24))).isoformat()
        metrics = {"f1": rng.randrange(9) / 8} if rng.random() < 0.7 else {}
        trial |= outcome | {
            "started_at": START.isoformat(),
            "finished_at": ended,
            "metrics": metrics,
        }
    return trial


@pytest.fixture(scope="module")
def everything(api):
    rng, found = random.Random(0), []
    for n in range(6):
        name = api.create(name=f"h{n}", tags=["odd"] * (n % 2) + ["early"] * (n < 2))
        api.ok("POST", f"/studies/{name}/trials", {"trials": [result(rng) for _ in range(11)]})
        api.ok("PATCH", f"/studies/{name}", {"owner": "ann" if n > 2 else "bob"})
        found += [trial | {"study": name, "n": n} for trial in api.trials(name)]
    return found


def listed(api, **query):
    return [trial for page in api.pages("/trials", **query) for trial in page["trials"]]


def names(trials):
    return [(trial["study"], trial["number"]) for trial in trials]


@pytest.mark.parametrize(
    "order", ["created_at", "-created_at", "-finished_at", "value", "-value", "metric", "-metric"]
)
def test_every_filter_gives_its_trials_in_order_over_pages(api, everything, order, monkeypatch):
    # With these, some pages come from the index over all studies, and some from merging studies.
    monkeypatch.setattr(trial_scans, "_WINDOW_PAGES", 2)
    monkeypatch.setattr(trial_scans, "_FEW_STUDIES", 2)
    key = order.lstrip("-")

    def sort_key(trial):
        value = trial["metrics"]["f1"] if key == "metric" else trial[key]
        return value, trial["n"], trial["number"]

    for filters, keeps in FILTERS:
        query = filters | {"order_by": order} | ({"metric": "f1"} if key == "metric" else {})
        kept = [t for t in everything if keeps(t) and (key != "metric" or "f1" in t["metrics"])]
        keyed = [trial for trial in kept if sort_key(trial)[0] is not None]
        found = listed(api, **query, page_size=4 if "tag" in filters else 13)
        assert sorted(names(found)) == sorted(names(kept)), query
        expected = sorted(keyed, key=sort_key, reverse=order != key)
        assert names(found[: len(keyed)]) == names(expected), query


def test_the_client_gives_a_data_frame(api, everything):
    with Client(api.url, TOKEN) as client:
        frame = client.trials_dataframe(metric="f1", order_by="-metric", limit=5)
        empty = client.trials_dataframe(finished_before=START)
        moment = client.trials(limit=1)[0].created_at
        assert client.trials(created_after=moment.astimezone().replace(tzinfo=None))
        assert moment not in [trial.created_at for trial in client.trials(created_before=moment)]
    best = sorted((t["metrics"]["f1"] for t in everything if t["metrics"]), reverse=True)[:5]
    assert list(frame["metrics.f1"]) == best and frame["study"].str.fullmatch(r"h\d").all()
    assert list(empty.columns[:2]) == ["study", "number"] and empty.empty


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("order_by=metric", "name the metric"),
        ("order_by=value&changed_since=0", "order of changes"),
        ("created_after=yesterday", "created_after"),
        ("page_token=abc", "page_token"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(api, query, cause):
    assert cause in api.refused(422, "GET", f"/trials?{query}")


def follow(api, mirror, revision, **query):
    """Reads the changes into `mirror`. Gives the next revision, and how many came."""
    pages = list(api.pages("/trials", changed_since=revision, **query))
    trials = [trial for page in pages for trial in page["trials"]]
    mirror |= {(t["study"], t["number"]): (t["state"], t["revision"]) for t in trials}
    return pages[-1]["revision"], len(trials)


def test_a_reader_that_follows_changes_misses_none_while_others_write(api):
    studies = [api.create(tags=["busy"]) for _ in range(3)]

    def work(name):
        for _ in range(6):
            number = api.suggest(name, count=2)["trials"][0]["number"]
            api.report(name, {"trial": number, "step": 1, "value": 1})
            api.report(name, {"trial": number, "value": 2})

    def read(writers):
        mirror, revision, is_last = {}, 0, False
        while not is_last:
            is_last = all(writer.done() for writer in writers)
            revision, _ = follow(api, mirror, revision, tag="busy", page_size=3)
        return mirror, revision

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(work, name) for name in studies]
        readers = [pool.submit(read, writers) for _ in range(2)]
    truth = {(s, t["number"]): (t["state"], t["revision"]) for s in studies for t in api.trials(s)}
    for mirror, revision in (reader.result() for reader in readers):
        assert mirror == truth and len(truth) == 36
        assert follow(api, {}, revision, tag="busy") == (revision, 0)


@pytest.mark.parametrize("api", ["postgres"], indirect=True)  # SQLite has one writer at a time
def test_a_change_that_commits_after_a_later_one_is_not_missed(api):
    slow, fast, mirror, polls = api.create(tags=["late"]), api.create(tags=["late"]), {}, []

    def overtake(_):
        api.suggest(fast)
        polls.append(follow(api, mirror, 0, tag="late"))

    api.suggest(slow)
    with api.service.studies.edit(slow) as (study, connection):
        event.listen(connection, "commit", overtake, once=True)
        study.engine.cancel()
    assert mirror[slow, 0][0] == "running" and (fast, 0) in mirror
    assert follow(api, mirror, polls[0][0], tag="late")[1] == 1 and mirror[slow, 0][0] == "pruned"


def test_the_feed_sends_only_changes_and_all_of_a_study_that_gains_the_tag(api):
    name = api.create()
    api.suggest(name, count=3)
    with Client(api.url, TOKEN) as client:
        trials, revision = client.changed_since(tag="gained")
        assert trials == []
        client.get_study(name).change(tags=["gained"])
        trials, revision = client.changed_since(revision, tag="gained")
        assert [trial.number for trial in trials] == [0, 1, 2]
        api.report(name, {"trial": 1, "value": 5, "metrics": {"late": 2}})
        trials, revision = client.changed_since(revision, tag="gained", metric="late")
        assert [(trial.study, trial.value) for trial in trials] == [(name, 5)]


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)  # only SQLite counts its steps
def test_a_page_takes_no_more_steps_in_a_longer_history(api):
    database, steps = api.service.database, []

    def cost(**query):
        steps.clear()
        list_all_trials(database, HistoryQuery(page_size=5, **query), redact=False)
        return len(steps)

    def counting(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 20)

    def add(name, count):
        trials = [{"params": {"x": 0}, "value": -n, "metrics": {"m": n}} for n in range(count)]
        api.ok("POST", f"/studies/{name}/trials", {"trials": trials})

    queries = [{"order_by": key} for key in ("value", "-created_at", "-finished_at")]
    queries += [{"order_by": "-metric", "metric": "m"}]
    queries += [query | {"tag": ["few"]} for query in queries] + [{"state": ["pruned"]}]
    add(api.create(tags=["few"]), 100)
    add(many := api.create(), 200)
    event.listen(database.engine, "checkout", counting)
    before = [cost(**query) for query in queries]
    add(many, 1000)
    after = [cost(**query) for query in queries]
    event.remove(database.engine, "checkout", counting)
    assert all(late < 1.5 * early + 20 for early, late in zip(before, after, strict=True)), after


def test_an_objective_sorts_as_a_metric(api):
    name = api.create(objectives={"accuracy": "maximize", "latency": "minimize"})
    api.suggest(name, count=3)
    results = [{"trial": n, "values": {"accuracy": n, "latency": 9 - n}} for n in range(3)]
    api.report(name, *results)
    assert names(listed(api, metric="latency", order_by="metric")) == [(name, n) for n in (2, 1, 0)]

"""Budgets stay exact with many clients, several servers on one database, and restarts."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenfold.wire import canonical
from tests.support.api import Api, served

SMALL = {
    "a": {"type": "categorical", "choices": ["p", "q", "r"]},
    "b": {"type": "int", "low": 0, "high": 1},
    "c": {"type": "categorical", "choices": [True, False]},
}
SAMPLERS = ["auto", "grid", "coarse_to_fine", "random", "tpe", "gp", "forest", "bohb"]


@pytest.fixture(scope="module")
def servers(api):
    """Two servers on one database."""
    with served(api.service.settings.database) as other:
        yield [api, other]


def loss(params):
    return float(sum(value for value in params.values() if not isinstance(value, str)))


def work(url, name, **request):
    """One client's loop; the trials that it finished."""
    done = []
    with Api(url) as client:
        while (reply := client.suggest(name, **request))["status"] != "finished":
            for trial in reply["trials"]:
                client.report(name, {"trial": trial["number"], "value": loss(trial["params"])})
                done.append(trial)
            if not reply["trials"]:
                client.ok("GET", f"/studies/{name}?wait=0.05")
    return done


def work_together(servers, name, clients, **request):
    with ThreadPoolExecutor(clients) as pool:
        urls = [servers[n % len(servers)].url for n in range(clients)]
        return [t for done in pool.map(lambda url: work(url, name, **request), urls) for t in done]


@pytest.mark.parametrize("sampler", ["random", "gp"])
def test_eight_clients_on_two_servers_get_exactly_the_budget(servers, sampler):
    name = servers[0].create(sampler=sampler, budget={"trials": 15})
    done = work_together(servers, name, clients=8, count=2)
    assert sorted(trial["number"] for trial in done) == list(range(15))
    assert servers[1].study(name)["counts"]["complete"] == len(servers[0].trials(name)) == 15


def test_the_parallel_budget_holds_across_servers(servers):
    name = servers[0].create(budget={"parallel": 3})
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: servers[n % 2].suggest(name, count=2), range(8))
        assert sum(len(reply["trials"]) for reply in replies) == 3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_finite_space_is_tried_once_and_then_finished(servers, sampler):
    pruner = {"type": "hyperband", "max_step": 9} if sampler == "bohb" else None
    name = servers[0].create(space=SMALL, sampler=sampler, pruner=pruner)
    done = work_together(servers, name, clients=4)
    assert len(done) == len({canonical(trial["params"]) for trial in done}) == 12
    assert servers[0].study(name)["state"] == "complete"


def test_a_grid_ends_with_each_point_once_though_a_client_is_killed(servers):
    name = servers[0].create(space={"n": {"type": "int", "low": 1, "high": 8}}, sampler="grid")
    servers[0].suggest(name, lease_seconds=0.3)
    done = work_together(servers, name, clients=4)
    assert sorted(trial["params"]["n"] for trial in done) == list(range(1, 9))


def test_a_lease_renewed_on_one_server_holds_on_the_other(servers):
    name = servers[0].create()
    servers[0].suggest(name)
    servers[1].suggest(name, lease_seconds=0.01)
    with servers[0].service.studies.view(name) as study:
        # As if its copy were a day behind the renewals.
        study.engine.final.trials[0].runs[0].lease_ends = 1.0
    servers[1].ok("GET", f"/studies/{name}?wait=0.05")
    assert [trial["number"] for trial in servers[0].suggest(name, count=2)["trials"]] == [1, 2]


def test_32_clients_and_a_reader_on_a_new_sqlite_file_get_no_error():
    with served() as api:
        name, finished = api.create(budget={"trials": 200}), threading.Event()

        def read():
            revision, seen = 0, {}
            while True:
                is_last = finished.wait(0.01)
                for page in api.pages(f"/studies/{name}/trials", changed_since=revision):
                    seen |= {trial["number"]: trial["state"] for trial in page["trials"]}
                revision = page["revision"]
                if is_last:
                    return seen

        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(read)
            try:
                assert len(work_together([api], name, clients=32)) == 200
            finally:
                finished.set()
            assert reader.result() == dict.fromkeys(range(200), "complete")


@pytest.mark.parametrize("sampler", ["random", "tpe", "gp", "forest", "auto"])
def test_a_seeded_study_gives_the_same_trials_across_a_restart(sampler):
    space = SMALL | {"x": {"type": "float", "low": 1e-3, "high": 1, "log": True}}
    spec = {"space": space, "sampler": sampler, "seed": 7}

    def run(api, name, trials):
        api.ok("PATCH", f"/studies/{name}", {"budget": {"trials": trials}})
        work(api.url, name)
        return [trial["params"] for trial in api.trials(name)]

    with served() as api:
        straight = run(api, api.create(**spec), 18)
        other_seed = run(api, api.create(**spec | {"seed": 8}), 4)
        run(api, name := api.create(**spec), 13)
    with served() as api:
        assert run(api, name, 18) == straight
    assert other_seed != straight[:4]


def test_first_requests_leave_the_warning_filters_of_other_threads_alone(monkeypatch):
    changes = []
    with served() as api, monkeypatch.context() as patch:
        patch.setattr(warnings, "simplefilter", lambda *how, **_: changes.append(how))
        assert len(api.suggest(api.create())["trials"]) == 1
    assert changes == []

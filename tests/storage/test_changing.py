"""What a change of a study costs: two servers share a database, and their statements are noted."""

import pytest
from sqlalchemy import event

from tests.support.api import UNIT_SPACE, served

STEPS = 200


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def servers(request, tmp_path_factory):
    if request.param == "sqlite":
        database = f"sqlite:///{tmp_path_factory.mktemp('db') / 'tenfold.db'}"
    else:
        database = request.getfixturevalue("postgres_server").create_database()
    with served(database) as first, served(database) as second:
        first.ok("POST", "/tokens", {"name": "bob", "role": "member"})
        yield first, second


@pytest.fixture
def reads(servers):
    """For each reading of steps: the revision that it starts after, and whether under a lock."""
    found = []

    def begun(connection):
        connection.info["locked"] = False

    def executed(connection, cursor, statement, parameters, context, many):
        if statement == "BEGIN IMMEDIATE" or "FOR NO KEY UPDATE" in statement:
            connection.info["locked"] = True
        elif "FROM steps" in statement and "since" in (named := context.compiled_parameters[0]):
            found.append((named["since"], connection.info.get("locked")))

    listeners = [
        (api.service.database.engine, name, listener)
        for api in servers
        for name, listener in [("begin", begun), ("before_cursor_execute", executed)]
    ]
    for each in listeners:
        event.listen(*each)
    yield found
    for each in listeners:
        event.remove(*each)


@pytest.fixture
def study(servers):
    """A study with two trials of its three, and many steps. Both servers have a copy."""
    name = servers[0].create(budget={"trials": 3})
    for api in servers:
        number = api.suggest(name)["trials"][0]["number"]
        steps = [{"trial": number, "step": step, "value": 1.0} for step in range(STEPS)]
        api.report(name, *steps, {"trial": number, "value": number})
    return name


def from_the_start(reads):
    return [locked for since, locked in reads if since < 0]


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"description": "Wider layers"}, 1),
        ({"tags": ["vision"], "editors": ["bob"], "owner": "bob"}, 1),
        ({"budget": {"trials": 6}}, 4),
    ],
    ids=["description", "sharing", "budget"],
)
def test_no_server_reads_the_history_again(servers, study, reads, change, left):
    first, second = servers
    changed = first.ok("PATCH", f"/studies/{study}", change)
    assert changed["spec"]["description"] == change.get("description", "")
    assert len(second.suggest(study, count=9)["trials"]) == left
    assert first.suggest(study)["status"] == "wait"
    assert reads
    assert from_the_start(reads) == []


def test_a_description_needs_no_copy_of_the_study(servers, study, reads):
    with served(servers[0].service.settings.database) as fresh:
        fresh.ok("PATCH", f"/studies/{study}", {"description": "Mine"})
        assert fresh.study(study)["description"] == "Mine"
        with fresh.service.studies.hold(study) as slot:
            assert slot.study is None
    raised = servers[1].ok("PATCH", f"/studies/{study}", {"budget": {"trials": 4}})
    assert raised["description"] == raised["spec"]["description"] == "Mine"


def test_a_lowered_budget_ends_the_study_and_a_raised_one_reopens_it(servers, study):
    first, second = servers
    assert first.ok("PATCH", f"/studies/{study}", {"budget": {"trials": 2}})["state"] == "complete"
    assert second.suggest(study)["status"] == "finished"
    assert second.ok("PATCH", f"/studies/{study}", {"budget": {"trials": 5}})["state"] == "running"
    assert len(first.suggest(study, count=9)["trials"]) == 3


def test_a_wider_space_is_taken_in_with_no_reading(servers, study, reads):
    first, second = servers
    wider = {"x": UNIT_SPACE["x"] | {"high": 1e9}}
    first.ok("PATCH", f"/studies/{study}", {"space": wider})
    assert second.suggest(study)["trials"][0]["params"]["x"] > 1
    assert from_the_start(reads) == []


def test_a_copy_that_must_be_read_afresh_is_read_with_no_lock(servers, study, reads):
    first, second = servers
    with first.service.studies.edit(study) as (stored, _):
        stored.invalidate()
    assert second.suggest(study)["trials"][0]["number"] == 2
    assert from_the_start(reads) == [False]


def test_a_server_that_is_far_behind_catches_up_with_no_lock(servers, study, reads):
    first, second = servers
    first.suggest(study)
    for step in range(60):
        first.report(study, {"trial": 2, "step": step, "value": 1.0})
    reads.clear()
    assert second.report(study, {"trial": 2, "value": 5.0}) == ["complete"]
    assert reads[0][1] is False

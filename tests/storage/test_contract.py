"""What storage promises, written once and run on SQLite and Postgres."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import exc

from tenfold.errors import DiskFull, InvalidInput, NotFound, Unavailable
from tenfold.jobs import UnitKey, UnitResult, WorkerInfo
from tenfold_service.engine.records import Changes, Status, StepValue, Trial
from tenfold_service.storage import file_records, jobs, studies, trials, units
from tenfold_service.storage.bulk import write_rows
from tenfold_service.storage.database import Database
from tenfold_service.storage.migrate import migrate
from tests.support.servers import free_port

KEY = UnitKey("search", 0, 0, 0, 0)


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    migrate(database)
    yield database
    database.close()


def create(database, name="s"):
    columns = {"name": name, "owner": "o", "description": "", "direction": "minimize"}
    columns |= {"created_at": 0.0, "spec": {}, "first_spec": {}}
    with database.write() as connection:
        return studies.create(connection, columns, Status(running_since=0.0, sampler="random"))


def add_trial(connection, study, trial):
    write_rows(
        connection, trials.writes_for(study, trial.revision, [Changes(added={trial.number: trial})])
    )


def test_a_name_is_taken_once_and_an_id_is_never_used_again(database):
    first = create(database)
    assert create(database) is None
    with database.write() as connection:
        studies.remove(connection, first)
        with pytest.raises(NotFound):
            studies.get(connection, "s")
    assert create(database) > first


def test_a_trial_comes_back_exactly(database):
    study = create(database)
    params = {"z": 1.0, "a": [1, True, None, "\0é"], "tiny": 5e-324}
    trial = Trial(0, 0, params, 1.5, revision=3, state="complete", value=0.1 + 0.2)
    with database.write() as connection:
        add_trial(connection, study, trial)
    with database.read() as connection:
        (stored,) = trials.changed_since(connection, study, 2)
        assert trials.changed_since(connection, study, 3) == []
    assert repr(stored) == repr(trial)


def test_rows_that_are_written_together_come_back_exactly(database):
    study = create(database)
    values = [5e-324, 1.7976931348623157e308, -1 / 3, 1e22, 123456789.123456789]
    batch = {n: Trial(0, n, {"n": n}, 1767225600.123456 + n) for n in range(len(values))}
    with database.write() as connection:
        write_rows(connection, trials.writes_for(study, 2**40, [Changes(added=batch)]))
        for trial, value in zip(batch.values(), values, strict=True):
            trial.complete(2.0, value)
            trial.worker = 'a "quoted" \\u0000 \\ \n\x1f 😀 null'
        write_rows(connection, trials.writes_for(study, 2**40 + 1, [Changes(changed=batch)]))
    with database.read() as connection:
        assert repr(trials.changed_since(connection, study, 2**40)) == repr(list(batch.values()))


def test_a_study_is_saved_together_with_a_new_trial_and_its_steps(database):
    study = create(database)
    trial, first, again = (
        Trial(0, 0, {"x": 1}, 0.0),
        StepValue(0, 0, 1, 1, 0.5),
        StepValue(0, 0, 1, 1, 0.25),
    )
    writes = trials.writes_for(study, 7, [Changes(added={0: trial}, steps=[first, again])])
    with database.write() as connection:
        studies.save(connection, study, {"revision": 7, "counts": {"queued": 1}}, writes)
    with database.read() as connection:
        head = studies.head(connection, "s", lock=False)
        assert (head.revision, head.status.counts) == (7, {"queued": 1})
        assert trials.changed_since(connection, study, 6) == [trial]
        assert list(trials.steps_since(connection, study, 6)) == [again]


def test_a_new_trial_never_takes_the_place_of_a_stored_one(database):
    study = create(database)
    with database.write() as connection:
        add_trial(connection, study, Trial(0, 0, {"x": 1}, 0.0))
    with pytest.raises(exc.IntegrityError), database.write() as connection:
        add_trial(connection, study, Trial(0, 0, {"x": 2}, 0.0))


@pytest.mark.parametrize(
    "fields", [{"state": "complete"}, {"value": 1.0}, {"state": "done"}, {"number": 0}]
)
def test_a_broken_invariant_undoes_its_whole_transaction(database, fields):
    study = create(database)
    broken = Trial(**{"search": 0, "number": 1, "params": {}, "created_at": 0.0} | fields)
    with pytest.raises(exc.IntegrityError), database.write() as connection:
        add_trial(connection, study, Trial(0, 0, {}, 0.0))
        add_trial(connection, study, broken)
    with database.read() as connection:
        assert trials.changed_since(connection, study, -1) == []


def test_the_lock_on_a_study_keeps_out_other_processes_connections(database, database_url):
    create(database)
    others = [Database(database_url) for _ in range(4)]

    def count_up(own):
        for _ in range(10):
            with own.write() as connection:
                head = studies.head(connection, "s", lock=True)
                studies.save(connection, head.id, {"fits": head.status.fits + 1})
        own.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, others))
    with database.read() as connection:
        assert studies.get(connection, "s", "fits").fits == 40


def test_a_frozen_server_loses_its_lock_on_postgres(postgres_url, monkeypatch):
    healthy = Database(postgres_url)
    migrate(healthy)
    create(healthy)
    monkeypatch.setattr("tenfold_service.storage.database._STALLED_SECONDS", 1)
    frozen = Database(postgres_url)
    with pytest.raises(Unavailable), frozen.write() as stalled:
        studies.head(stalled, "s", lock=True)
        with healthy.write() as connection:
            studies.head(connection, "s", lock=True)
    healthy.close()
    frozen.close()


def test_a_units_first_result_is_the_one_kept(database):
    study, other = create(database), KEY._replace(fold=1)
    for revision, score in enumerate([0.25, 0.75], 1):
        with database.write() as connection:
            result = UnitResult(key=KEY, scores={"r2": score}, predictions=b"\0\xff")
            units.record(connection, study, revision, [("w", result)])
    with database.read() as connection:
        (kept,) = units.predictions(connection, study, "search", "r2")
        assert (kept.score, kept.predictions) == (0.25, b"\0\xff")
        assert units.finished(connection, study, [KEY, other]) == {KEY}
        assert list(units.recorded_since(connection, study, 1)) == []


def test_one_of_many_workers_gets_a_job(database):
    study = create(database)
    with database.write() as connection:
        jobs.add(connection, study, {"j": ["work"]})
    together = threading.Barrier(6)

    def take(worker):
        together.wait()
        with database.write() as connection:
            return jobs.take(connection, [("j", worker)], 10.0).get(("j", worker))

    with ThreadPoolExecutor(6) as pool:
        assert [taken for taken in pool.map(take, "abcdef") if taken] == [["work"]]


def test_an_ended_lease_can_be_renewed_until_another_worker_takes_the_job(database):
    study = create(database)
    with database.write() as connection:
        jobs.add(connection, study, {"j": []})
        jobs.take(connection, [("j", "a")], 10.0)
        assert not jobs.expire(connection, "j", 9.0)
        assert jobs.expire(connection, "j", 11.0) and jobs.queued(connection) == ["j"]
        assert jobs.renew(connection, [("j", "a")], 20.0) and jobs.depth(connection) == (0, 1)
        assert jobs.expire(connection, "j", 21.0)
        jobs.take(connection, [("j", "b")], 30.0)
        assert not jobs.renew(connection, [("j", "a")], 40.0)
        jobs.finish(connection, [("j", "a")])
        assert jobs.running(connection) == {"b": ("j", "s")}


def test_leases_that_are_renewed_or_ended_together_each_need_their_own_holder(database):
    study = create(database)
    with database.write() as connection:
        jobs.add(connection, study, {job: [] for job in "ijk"})
        jobs.take(connection, [("i", "a"), ("j", "b"), ("k", "c")], 10.0)
        asked = [("i", "a"), ("j", "c"), ("k", "b"), ("gone", "a")]
        assert jobs.renew(connection, asked, 20.0) == {("i", "a")}
        assert sorted(job for job, _ in jobs.overdue(connection, 15.0)) == ["j", "k"]
        jobs.finish(connection, asked)
        assert jobs.find(connection, ["i", "j", "k"]).keys() == {"j", "k"}


def test_of_claims_that_come_together_the_holders_wins_and_otherwise_the_first(database):
    study = create(database)
    with database.write() as connection:
        jobs.add(connection, study, {job: [job] for job in "ijkl"})
        jobs.take(connection, [("i", "a"), ("k", "d")], 10.0)
        asked = [("i", "b"), ("i", "a"), ("j", "c"), ("j", "b"), ("k", "b"), ("gone", "e")]
        assert jobs.take(connection, asked, 20.0) == {("i", "a"): ["i"], ("j", "c"): ["j"]}
        assert [tuple(row) for row in jobs.overdue(connection, 15.0)] == [("k", "d")]
        assert jobs.queued(connection) == ["l"]


def test_of_heartbeats_that_are_stored_together_a_workers_last_one_counts(database):
    beats = [WorkerInfo(id=id_, host="h", versions={"x": v}) for id_, v in ("b1", "a2", "b3")]
    with database.write() as connection:
        jobs.record_heartbeats(connection, beats, 100.0)
        assert sorted(row.versions["x"] for row in jobs.alive(connection, 101.0)) == ["2", "3"]


def test_removing_a_study_removes_its_rows_and_no_others(database):
    ids = [create(database, name) for name in "ab"]
    with database.write() as connection:
        for study in ids:
            add_trial(connection, study, Trial(0, 0, {}, 0.0))
            write_rows(
                connection,
                trials.writes_for(study, 1, [Changes(steps=[StepValue(0, 0, 1, 1, 0.5)])]),
            )
            units.record(connection, study, 1, [(None, UnitResult(key=KEY))])
            jobs.add(connection, study, {str(study): []})
            studies.attach_file(connection, study, "shared")
        studies.remove(connection, ids[0])
        assert file_records.named(connection) == {"shared"}
        for table in ("trials", "steps", "units", "jobs", "study_files"):
            assert connection.exec_driver_sql(f"SELECT study_id FROM {table}").all() == [(ids[1],)]


def test_sqlite_commits_durably_and_says_when_it_is_full(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'new' / 'tenfold.db'}")
    migrate(database)
    study = create(database)
    with pytest.raises(DiskFull), database.write() as connection:
        pragmas = ("journal_mode", "synchronous", "max_page_count = 1")
        assert [connection.exec_driver_sql(f"PRAGMA {p}").scalar() for p in pragmas][:2] == [
            "wal",
            2,
        ]
        add_trial(connection, study, Trial(0, 0, {"x": "x" * 10**6}, 0.0))
    database.close()


def test_errors_about_a_url_never_show_its_password():
    for url in ("mysql://me:hunter2@host/db", "me:hunter2@host", "sqlite://"):
        with pytest.raises(InvalidInput, match="postgresql://USER") as refusal:
            Database(url)
        assert "hunter2" not in str(refusal.value)
    with pytest.raises(Unavailable) as failure:
        migrate(Database(f"postgres://me:hunter2@127.0.0.1:{free_port()}/db"))
    assert "hunter2" not in str(failure.value)

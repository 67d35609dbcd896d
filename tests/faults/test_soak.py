import pytest

from benchmarks.soak import soak


@pytest.mark.usefixtures("postgres_server", "redis_server")
def test_a_short_soak_loses_nothing(tmp_path):
    outcome = soak(faults=6, seed=1, folder=tmp_path, note=print)
    assert outcome.problems == []
    assert outcome.faults.total() == 6
    assert outcome.acknowledged > 300

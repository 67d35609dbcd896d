import pytest

from benchmarks.soak import AGENT_FAULTS, FAILOVERS, soak
from tests.support.servers import NotInstalled


@pytest.mark.infrastructure
def test_a_short_soak_loses_nothing(tmp_path):
    try:
        first = AGENT_FAULTS + FAILOVERS
        outcome = soak(faults=10, seed=1, folder=tmp_path, note=print, first=first)
    except NotInstalled as missing:
        pytest.skip(str(missing))
    assert outcome.problems == []
    assert outcome.faults.total() == 10
    assert outcome.repeated_runs > 0
    assert outcome.recoveries.keys() == set(FAILOVERS)
    assert outcome.acknowledged > 300

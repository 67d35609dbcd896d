import pytest

from benchmarks.soak import FAILOVERS, soak
from tests.support.servers import NotInstalled


@pytest.mark.infrastructure
def test_a_short_soak_loses_nothing(tmp_path):
    try:
        outcome = soak(faults=8, seed=1, folder=tmp_path, note=print, first=FAILOVERS)
    except NotInstalled as missing:
        pytest.skip(str(missing))
    assert outcome.problems == []
    assert outcome.faults.total() == 8
    assert outcome.recoveries.keys() == set(FAILOVERS)
    assert outcome.acknowledged > 300

"""Reports of runs that were handed out by a database's state which has since been lost."""

import pytest

from tenfold.trials import Report
from tests.engine.test_runs import ask, one, study_of


def entry(run, **more):
    names = run.model_dump(mode="json", include={"fold", "outer", "attempt", "created_at"})
    return {"trial": run.number} | names | more


@pytest.mark.parametrize("spec", [{}, {"folds": 3}], ids=["plain", "folds"])
def test_lost_runs_are_set_aside_and_the_rest_of_their_batch_counts(spec):
    before, after = study_of(**spec), study_of(**spec)
    before.tick(1000.0)
    after.tick(1030.0)
    lost = ask(before, 9).trials
    kept = one(after)
    entries = [entry(lost[0], value=-1.0), entry(kept, value=0.5), entry(lost[-1], value=-1.0)]
    entries.append(entry(kept, attempt=2, value=-1.0))

    verdicts = after.report(Report(results=entries)).results

    assert [v.state for v in verdicts] == ["pruned", "complete", "pruned", "pruned"]
    assert [v.superseded for v in verdicts] == [True, False, True, True]
    assert [run.value for trial in after.final.trials for run in trial.runs] == [0.5]

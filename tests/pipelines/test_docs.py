import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.pipelines.studies import corner, fit, make_plan, make_table


def test_the_manuals_families_fit():
    pytest.importorskip("lightgbm")
    page = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    plan, table = make_plan(**YAML(typ="safe").load(example)), make_table()
    assert list(plan.models) == ["boosted", "voted"]
    for name in plan.models:
        model = fit(plan, table, corner(plan, name, "high"))
        assert model.score(table[plan.features], table.outcome) > 0.8

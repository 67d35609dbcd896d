"""Commands start quickly because of what they do not import."""

import re
import subprocess
import sys

import pandas as pd
import pytest

from tenfold_app.connection import connected
from tenfold_app.hosting import LocalWorkers
from tenfold_service.api.app import _FIRST_FOR_COMMANDS, _MODULES, _routes

NEVER = {"alembic", "jinja2", "pandas", "prometheus_client", "pyarrow", "redis", "scipy.special"}
NEVER |= {"sklearn", "tenfold_service.api.work", "tenfold_service.dashboard"}
ENGINE = {"numpy", "tenfold_service.engine.samplers"}
LISTING_MODULES = """
import sys
from tenfold_app.cli import main
try:
    main()
finally:
    print(*sys.modules)
"""


def imported_by(*arguments):
    command = [sys.executable, "-W", "error", "-c", LISTING_MODULES, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_reading_a_finished_study_loads_only_what_it_needs(tmp_path):
    table = pd.DataFrame({"x": [n % 20 + n / 100 for n in range(60)], "y": [0, 0, 1] * 20})
    tree = {"steps": [{"name": "tree", "class": "sklearn.tree.DecisionTreeClassifier"}]}
    with connected(None, LocalWorkers(1)) as client:
        data = {"dataset": client.upload_dataset(table).id, "target": "y"}
        study = client.create_study({"data": data, "models": {"tree": tree}}, name="done")
        assert study.info(wait=300).state == "complete"

    for command in ["list"], ["show", "done"]:
        modules = imported_by(*command)
        assert "tenfold_service.api.studies" in modules
        assert not modules & (NEVER | ENGINE)
    assert not imported_by("model", "done", "--output", tmp_path / "model.skops") & NEVER
    assert not imported_by("predictions", "done") & {"sklearn", "scipy.stats"}


def test_the_command_line_alone_loads_no_wire_types():
    assert not imported_by("--version") & (NEVER | ENGINE | {"pydantic", "sqlalchemy", "fastapi"})


@pytest.mark.parametrize("modules", [_MODULES, _FIRST_FOR_COMMANDS + _MODULES])
def test_no_route_hides_another_in_either_order(modules):
    routes = list(_routes(modules))
    for route in routes:
        path = re.sub(r"{.*?}", "7", route.path)
        assert next(each for each in routes if each.matches(route.method, path)) is route

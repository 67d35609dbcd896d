"""What matters most where only tenfold-client is installed, with an old pydantic."""

import importlib
import json
import pkgutil
import subprocess
import sys

import tenfold
from tenfold.spec import StudySpec
from tenfold.wire import parse
from tests.support.api import TOKEN

WITHOUT = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in {"pandas", "pyarrow", "numpy", "sklearn", "tenfold_app", "tenfold_ml"}:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Absent())
import tenfold

client = tenfold.Client(*sys.argv[1:])
study = client.create_study(space={"x": {"type": "int", "low": 3, "high": 3}}, sampler="random")
study.optimize(lambda trial: trial.params["x"], trials=1)
print(study.best().value)
for feature in (
    study.trials_dataframe,
    lambda: client.upload_dataset(object()),
    lambda: tenfold.SearchCV,
    tenfold.Client.local,
):
    try:
        feature()
    except ImportError as error:
        print(error)
"""


def test_every_module_imports_without_a_warning():
    names = [each.name for each in pkgutil.walk_packages(tenfold.__path__, "tenfold.")]
    assert "tenfold.client.transport" in names
    for name in names:
        importlib.import_module(name)


def test_a_study_runs_without_other_packages_and_the_rest_says_what_to_install(api):
    command = [sys.executable, "-W", "error::UserWarning", "-c", WITHOUT, api.url, TOKEN]
    best, frame, upload, search, local = subprocess.check_output(command, text=True).splitlines()
    assert best == "3.0"
    assert frame.endswith("Run `pip install pandas`.")
    assert upload.endswith("Run `pip install pandas pyarrow`.")
    assert search.startswith("tenfold.SearchCV needs the full Tenfold package")
    assert local.startswith("Client.local() needs the full Tenfold package")


def test_a_spec_is_written_with_the_keys_that_it_is_read_with():
    models = {"m": {"steps": [{"name": "ridge", "class": "sklearn.linear_model.Ridge"}]}}
    spec = parse(StudySpec, {"data": {"dataset": "table", "target": "y"}, "models": models})
    assert spec.model_dump(exclude_unset=True)["models"] == models
    assert json.loads(spec.model_dump_json(exclude_unset=True))["models"] == models

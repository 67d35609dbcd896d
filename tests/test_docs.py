"""The manual and the examples stay true."""

import json
import re
import subprocess

import jsonschema_rs
import pytest
import typer
from ruamel.yaml import YAML

from tenfold.spec import StudySpec
from tenfold.wire import parse
from tenfold_app.cli import app
from tests.support.cluster import ROOT, TENFOLD

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_readmes_python_runs_without_a_server():
    (example,), names = blocks("README.md", "python"), {}
    exec(example, names)
    assert names["best"].params["x"] == pytest.approx(2, abs=0.5)


def test_every_command_is_documented_with_an_example_and_a_variable_for_each_option():
    manual, commands = (ROOT / "docs/commands.md").read_text(), typer.main.get_command(app).commands
    for name, command in commands.items():
        assert f"`tenfold {name}" in manual
        assert f"Example: tenfold {name}" in command.epilog
        for option in command.params:
            if option.param_type_name == "option":
                flag = max(option.opts, key=len).lstrip("-")
                assert option.envvar == f"TENFOLD_{flag.upper().replace('-', '_')}", (name, flag)


def test_the_schema_is_current_and_agrees_with_the_studies_shown():
    stored = (ROOT / "docs/study.schema.json").read_text()
    printed = subprocess.check_output([TENFOLD, "schema"], text=True)
    assert stored == printed, "Run: tenfold schema > docs/study.schema.json"
    validator = jsonschema_rs.validator_for(json.loads(stored))
    files = [path.read_text() for path in ROOT.glob("examples/*.yaml")]
    for text in [*files, *blocks("docs/study-file.md", "yaml")]:
        study = YAML(typ="safe", pure=True).load(text)
        parse(StudySpec, study)
        assert validator.is_valid(study)
        assert not validator.is_valid(study | {"sampler": "gird"})


def run_example(*arguments):
    command = [TENFOLD, "run", *arguments, "--json"]
    done = subprocess.run(command, cwd=ROOT / "examples", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_grouped_example_is_not_fooled_by_what_identifies_a_patient():
    result = run_example("patients.yaml")
    assert result["estimate"]["method"] == "nested"
    assert 0.55 < result["estimate"]["value"] < 0.85  # 0.64 to 0.74 over five seeds


def test_the_forecasting_example_beats_its_baseline():
    result = run_example("forecast.yaml")
    assert result["chosen"] == "simplest"
    assert result["estimate"]["value"] > result["baseline"]["value"]


def test_the_custom_estimator_example_runs_on_workers():
    result = run_example("custom.yaml", "--allow", "centroids")
    assert result["best"]["params"]["model"] == "centroids"
    assert result["estimate"]["value"] > 0.9

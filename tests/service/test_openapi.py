"""Schemathesis against our own OpenAPI document: no 5xx, and no reply off its schema."""

import subprocess
import sys
from pathlib import Path

from tests.support.api import TOKEN, served
from tests.support.studies import RIDGE, choices, family, regression_table

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)
CONFIGURATION = """
[parameters]
"path.name" = "{name}"
"path.number" = 0
"query.wait" = 0
"""


def fuzz(api, folder, study, *options):
    (folder / "schemathesis.toml").write_text(CONFIGURATION.format(name=study))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", CHECKS, "--seed", "1"]
    command += ["--phases", "examples,fuzzing", "--generation-database", "none", "--no-color"]
    command += ["--suppress-health-check", "all", "--max-examples", "15", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def test_generated_requests_get_no_server_error_and_replies_on_schema(postgres_url, tmp_path):
    with served(postgres_url, workers=1) as api:
        asked = api.create(name="asked", pruner="median")
        api.suggest(asked, count=50)
        data = {"dataset": api.upload(regression_table()), "target": "y"}
        models = {"ridge": family(RIDGE, ridge__alpha=choices(1, 10))}
        api.result(
            api.create(name="folded", data=data, models=models, sampler="grid", outer_cv="auto")
        )

        ends = "cancel_study|delete_study"
        fuzz(api, tmp_path, asked, "--exclude-operation-id-regex", ends)
        fuzz(api, tmp_path, "folded", "--include-path-regex", r"/studies/\{name\}")
        assert len(api.trials(asked)) > 50, "the generated requests should reach a real study"


def test_the_documented_ask_tell_examples_are_accepted():
    with served() as api:
        paths = api.ok("GET", f"{api.url}/openapi.json")["paths"]

        def examples(path, method="post"):
            content = paths[f"/v1{path}"][method]["requestBody"]["content"]["application/json"]
            return {name: example["value"] for name, example in content["examples"].items()}

        name = api.ok("POST", "/studies", examples("/studies")["ask_and_tell"])["name"]
        for route, method in [("/suggest", "post"), ("/trials", "post"), ("", "patch")]:
            for body in examples(f"/studies/{{name}}{route}", method).values():
                api.ok(method.upper(), f"/studies/{name}{route}", body)
        for number, body in enumerate(examples("/studies/{name}/report").values()):
            api.report(name, body["results"][0] | {"trial": number})
        assert api.study(name)["counts"] == {
            "queued": 1,
            "running": 7,
            "complete": 2,
            "pruned": 0,
            "failed": 1,
        }

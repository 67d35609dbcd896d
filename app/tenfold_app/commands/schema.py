"""`tenfold schema`."""

import json

import typer


def schema() -> None:
    """Print the JSON Schema of a study file, for an editor to check and complete it."""
    from tenfold.spec import StudySpec

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    typer.echo(json.dumps(dialect | StudySpec.model_json_schema(), indent=1))

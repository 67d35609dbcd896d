"""Puts each field's docstring into its model's JSON Schema.

Pydantic's `use_attribute_docstrings` would read the source at every import, and not only when a
schema is asked for.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import zip_longest
from typing import Any

from pydantic import BaseModel


def field_docs(model: type[BaseModel]) -> dict[str, str]:
    """The docstring of each field that has one."""
    docs: dict[str, str | None] = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        docs |= _docstrings(base.__module__).get(base.__name__, {})
    return {name: doc for name in model.model_fields if (doc := docs.get(name))}


def describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Add a description to each property whose field has a docstring."""
    for name, doc in field_docs(model).items():
        if (key := model.model_fields[name].alias or name) in schema["properties"]:
            schema["properties"][key].setdefault("description", doc)


@cache
def _docstrings(module: str) -> dict[str, dict[str, str | None]]:
    """For each class of a module, its fields and their docstrings."""
    return {
        node.name: {
            ast.unparse(statement.target): _as_docstring(following)
            for statement, following in zip_longest(node.body, node.body[1:])
            if isinstance(statement, ast.AnnAssign)
        }
        for node in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(node, ast.ClassDef)
    }


def _as_docstring(statement: ast.stmt | None) -> str | None:
    match statement:
        case ast.Expr(ast.Constant(str(text))):
            return inspect.cleandoc(text)
    return None

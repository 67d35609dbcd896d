"""What all wire types share: strict reading, and errors that name the field and the near miss."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import (
    VERSION,
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    JsonValue,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from tenfold import limits
from tenfold.errors import InvalidInput, near_miss
from tenfold.field_docs import describe_fields

Params = dict[str, Any]
"""A configuration: each active parameter's name and JSON value."""

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
USER_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._@+'-]{0,127}$"
"""A person's name may also be an email address."""

_PYDANTIC = tuple(int(number) for number in VERSION.split(".")[:2])
KEEPS_NAN = ConfigDict(ser_json_inf_nan="strings" if _PYDANTIC >= (2, 8) else "constants")
"""The configuration of a model whose NaN and infinities are written as such, and not as null."""

_IN_REPLY = {"reply": True}
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode


def canonical(value: object) -> str:
    """One text for each JSON value. Unlike `==`, it tells 1 from 1.0 and from true."""
    return _encode(value)


def _finite(value: JsonValue) -> JsonValue:
    try:
        canonical(value)
    except ValueError:
        raise ValueError("NaN and infinity are not JSON values") from None
    return value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {canonical(value)}")
    return value


@dataclass(frozen=True)
class AtMost:
    """An annotation that limits a mapping's size. Pydantic alone would check every entry first."""

    entries: int

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        limited: Any = {**handler(source), "max_length": self.entries}
        return core_schema.no_info_before_validator_function(self._check, limited)

    def _check(self, value: object) -> object:
        if isinstance(value, dict) and len(value) > self.entries:
            raise ValueError(f"there may be {self.entries} entries, and there are {len(value)}")
        return value


NotBoolean = BeforeValidator(_not_boolean)
Json = Annotated[JsonValue, AfterValidator(_finite)]
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
UserName = Annotated[str, Field(pattern=USER_PATTERN)]
Label = Annotated[str, Field(min_length=1, max_length=500)]
Number = Annotated[float, Field(allow_inf_nan=False), NotBoolean]
Seconds = Annotated[float, Field(gt=0, le=1e9, allow_inf_nan=False), NotBoolean]
Count = Annotated[int, Field(ge=0, le=limits.COUNT), NotBoolean]
Positive = Annotated[int, Field(ge=1, le=limits.COUNT), NotBoolean]


@cache
def _keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


class _WireModel(BaseModel):
    """The base of all wire types. Fields are written under their aliases, such as `class`."""

    model_config = ConfigDict(
        serialize_by_alias=True,
        json_schema_extra=describe_fields,
        protected_namespaces=(),
        # A type's validator is built at its first use, where threads can safely do that together.
        defer_build=_PYDANTIC >= (2, 14),
    )

    if not TYPE_CHECKING and _PYDANTIC < (2, 11):  # which ignores `serialize_by_alias`
        model_dump = partialmethod(BaseModel.model_dump, by_alias=True)
        model_dump_json = partialmethod(BaseModel.model_dump_json, by_alias=True)


class Request(_WireModel):
    """The base of types that users write. Unknown keys are errors, except in `parse_reply`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, dict):
            known = _keys_of(cls)
            if info.context is _IN_REPLY:
                return {key: each for key, each in value.items() if key in known}
            for key in value:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}. {near_miss(key, known)}")
        return value


class Typed(Request):
    """A request for which a bare word is short for its `type`, as in `sampler: tpe`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        reference = handler(schema)
        definition = handler.resolve_ref_schema(reference)
        if "anyOf" not in definition:
            full = dict(definition)
            word = {"type": "string", "enum": full["properties"]["type"]["enum"]}
            definition.clear()
            definition |= {"description": full["description"], "anyOf": [word, full]}
        return reference


class Reply(_WireModel):
    """The base of types that Tenfold writes. Unknown keys are ignored: a server may be newer."""


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], value: object) -> M:
    """`value` as a `model`, or InvalidInput that names each bad field."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InvalidInput(explain(error.errors())) from None


def parse_reply(model: type[M], body: bytes) -> M:
    """A server's reply as a `model`, or ValidationError.

    The server may be newer, so unknown keys are ignored even in a spec that the reply repeats.
    """
    return model.model_validate_json(body, context=_IN_REPLY)


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line for each, the first ten only."""
    lines = list(dict.fromkeys(_line(error) for error in errors))
    return "\n".join(lines[:10])


def _line(error: Mapping[str, Any]) -> str:
    # Pydantic puts a parameter's type into the path, where users never wrote it.
    where = re.sub(
        r"(space\..+?)\.(?:float|int|categorical)(?=\.|$)", r"\1", ".".join(map(str, error["loc"]))
    )
    context, given = error.get("ctx", {}), error.get("input")
    match error["type"]:
        case "value_error":
            problem = str(context["error"])
        case "literal_error" | "union_tag_invalid":
            word = context.get("tag", given)
            known = re.findall(r"'([^']*)'", context.get("expected") or context["expected_tags"])
            problem = f"unknown value {repr(word)[:80]}. {near_miss(word, known)}"
        case "union_tag_not_found":
            problem = "`type` is missing"
        case "missing":
            problem = "is missing"
        case "model_type" | "model_attributes_type" | "dict_type":
            problem = f"expected keys and values, got {repr(given)[:80]}"
        case "string_pattern_mismatch" if context["pattern"] == NAME_PATTERN:
            problem = "use up to 128 letters, digits and . _ -, starting with a letter or digit"
        case "string_pattern_mismatch" if context["pattern"] == USER_PATTERN:
            problem = (
                "use up to 128 letters, digits and . _ - @ + ', starting with a letter or digit"
            )
        case _:
            shown = f", got {repr(given)[:80]}" if isinstance(given, str | int | float) else ""
            problem = error["msg"][0].lower() + error["msg"][1:] + shown
    return f"{where}: {problem}" if where else problem

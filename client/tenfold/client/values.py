"""Users' Python values as JSON. Arrays and tensors are known by their methods, never imported."""

import json
import math
import re
import reprlib
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, SupportsFloat

from pydantic import BaseModel

from tenfold.errors import InvalidInput

Value = SupportsFloat | Sequence[SupportsFloat] | Mapping[str, SupportsFloat]
"""A final value: a number, or one for each of several objectives, in their order or by name."""


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    raise TypeError(f"{reprlib.repr(value)} is not a JSON value")


_encode = json.JSONEncoder(separators=(",", ":"), default=_plain).encode


def to_json(value: object) -> bytes:
    """A request's body. NaN is written as such, which the server reads."""
    try:
        return _encode(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(
            f"This cannot be sent: {error}. Use numbers, text, booleans, None, lists and dicts; "
            "for any other object, send a name and look it up in your code."
        ) from None


def as_json(value: Any) -> Any:
    """The value with what JSON lacks spelled out: NaN, bytes that are not UTF-8, other objects."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [as_json(each) for each in value]
    if isinstance(value, Mapping):
        return {as_json(str(key)): as_json(each) for key, each in value.items()}
    if value is None or isinstance(value, int | float):
        return value
    # An address would differ between the clients of one study.
    return as_json(getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", str(value)))


def value_fields(value: Any, objectives: Sequence[str], field: str) -> dict[str, Any]:
    """A value as the `value` of an entry, or as its `values` if objectives have names."""
    if not objectives:
        is_wrapped = isinstance(value, tuple) and len(value) == 1
        return {"value": as_number(value[0] if is_wrapped else value, field)}
    given = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(given, list | tuple) and len(given) == len(objectives):
        given = dict(zip(objectives, given, strict=True))
    if not isinstance(given, Mapping) or given.keys() != set(objectives):
        raise InvalidInput(
            f"{field}: expected a number for each of {', '.join(objectives)}, "
            f"got {reprlib.repr(value)}"
        )
    return {"values": {name: as_number(given[name], f"{field}: {name}") for name in objectives}}


def as_number(value: SupportsFloat, field: str) -> float:
    """A float from a number, or from an array or tensor that holds exactly one."""
    try:
        # `item` comes first because PyTorch warns of `float` on a tensor that needs gradients.
        number = value.item() if hasattr(value, "item") else value
        if not isinstance(number, bool | str | bytes):
            return float(number)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        pass
    raise InvalidInput(f"{field}: expected one number, got {reprlib.repr(value)}")

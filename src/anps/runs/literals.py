"""An environment's arguments in TOML, such that they come back exactly as they were.

A tuple read back as a list would silently make a different environment. What TOML can't hold is
written as a Python literal: `goal = { "$python" = "(3, 0)" }`.
"""

import ast
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import tomli_w

from anps.errors import UsageError
from anps.settings.resolve import plain

_TAG = "$python"


def encode(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings`, with their `env_kwargs` ready for TOML."""
    return _convert(plain(settings), _encode)


def decode(settings: Mapping[str, Any]) -> dict[str, Any]:
    return _convert(settings, _decode)


def _convert(settings: Mapping[str, Any], convert: Callable[[str, Any], Any]) -> dict[str, Any]:
    kwargs = settings.get("env_kwargs")
    if not isinstance(kwargs, Mapping):
        return dict(settings)
    return {**settings, "env_kwargs": {name: convert(name, kwargs[name]) for name in kwargs}}


def _encode(name: str, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if _survives(value, lambda: tomllib.loads(tomli_w.dumps({"it": value}))["it"]):
        return value
    if _survives(value, lambda: ast.literal_eval(repr(value))):
        return {_TAG: repr(value)}
    raise UsageError(
        f"The environment's argument '{name}', a {type(value).__name__}, can't be saved in "
        "config.toml. Use plain Python values, or pass a function that makes the environment."
    )


def _survives(value: Any, round_trip: Callable[[], Any]) -> bool:
    with suppress(TypeError, ValueError, SyntaxError):
        returned = round_trip()
        return type(returned) is type(value) and bool(returned == value)
    return False


def _decode(name: str, value: Any) -> Any:
    if not (isinstance(value, dict) and value.keys() == {_TAG}):
        return value
    try:
        return ast.literal_eval(value[_TAG])
    except ValueError, SyntaxError:
        raise UsageError(f"{name} is not a Python literal: {value[_TAG]}") from None

"""Kinds of setting value, each read as people type it in flags, TOML or Python."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WrapValidator

_MULTIPLIERS = {"k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


@dataclass(frozen=True, repr=False)
class Plugin:
    """A user's own code, under the name that a run's files give it."""

    name: str
    code: Any = None
    """None until a reference such as `my_net.py:Net` has been loaded."""

    def __repr__(self) -> str:
        return self.name


def as_plugin(value: Any) -> Plugin | None:
    if callable(value):
        return Plugin(f"<{getattr(value, '__name__', type(value).__name__)}>", value)
    if isinstance(value, str) and (":" in value or value.startswith("<")):
        return Plugin(value.strip())
    return value if isinstance(value, Plugin) else None


def _plugin_or(value: Any, validate: Callable[[Any], Any]) -> Any:
    return as_plugin(value) or validate(value)


def _only_a_plugin(value: Any) -> Plugin | None:
    if value is not None and not as_plugin(value):
        raise ValueError("it should be a class, a function, or FILE.py:NAME")
    return as_plugin(value)


def _count(value: Any) -> int:
    text = str(value).strip().lower()
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", text):
        raise ValueError("the dot could be a decimal point or mark thousands; leave it out")
    if re.fullmatch(r"\d{1,3}([,\s]\d{3})+", text):
        text = re.sub(r"\D", "", text)
    multiplier = _MULTIPLIERS.get(text[-1:], 1)
    try:
        number = Decimal(text[:-1] if multiplier > 1 else text)
    except InvalidOperation:
        number = Decimal("nan")
    if number.is_finite() and number.adjusted() > 20:
        raise ValueError("it is far too large")
    if not number.is_finite() or number * multiplier != int(number * multiplier):
        raise ValueError("it should be a whole number, such as 64, 500k, 1M or 1e6")
    return int(number * multiplier)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _widths(value: Any) -> Any:
    """One number or several, in a list or in text such as `64 64` or `[64, 64]`."""
    parts = value if isinstance(value, list | tuple) else [value]
    return [word for part in parts for word in re.findall(r"[^\s,\[\]()]+", str(part))]


def _place(value: Any) -> Any:
    return str(Path(value).expanduser().absolute()) if isinstance(value, str | Path) else value


def _place_or_id(value: Any) -> Any:
    is_id = isinstance(value, str) and not Path(value).expanduser().exists()
    return value.strip() if is_id else _place(value)


def tidy_name(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_count)]
Count = Annotated[Whole, Field(ge=1, le=10**6)]
Steps = Annotated[Whole, Field(ge=1, le=10**15)]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]
Widths = Annotated[tuple[Count, ...], BeforeValidator(_widths), Field(min_length=1, max_length=64)]

Unbounded = Annotated[float, BeforeValidator(_not_boolean)]
Real = Annotated[Unbounded, Field(allow_inf_nan=False)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]

OrOwn = WrapValidator(_plugin_or)
Own = Annotated[Any, BeforeValidator(_only_a_plugin)]
Place = BeforeValidator(_place)
PlaceOrId = BeforeValidator(_place_or_id)
Name = BeforeValidator(tidy_name)
Auto = BeforeValidator(lambda value: None if tidy_name(value) == "auto" else value)

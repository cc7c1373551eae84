"""Kinds of setting value, each read as people type it in flags, TOML or Python."""

import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_MULTIPLIERS = {"k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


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

Name = BeforeValidator(tidy_name)
Auto = BeforeValidator(lambda value: None if tidy_name(value) == "auto" else value)

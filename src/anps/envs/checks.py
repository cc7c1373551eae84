"""Checks on how host environments are made, and on what they return."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, SupportsFloat

import numpy as np
from jaxtyping import Shaped

from anps.errors import RunError, UsageError, describe, suggest

_MOST_ENVS = 10_000
# Made once, since these are checked at every step.
_NUMBERS, _SEQUENCES = (float, int, np.generic), (tuple, list)


class EnvFault(Exception):
    """What an environment did wrong, worded to follow "the environment"."""

    def __init__(self, what: str, env: int | None = None) -> None:
        super().__init__(what, env)
        self.what, self.env = what, env

    def __str__(self) -> str:
        return self.what + ("" if self.env is None else f" (environment {self.env})")


def as_fault(error: Exception, first_env: int = 0) -> EnvFault:
    if not isinstance(error, EnvFault):
        return EnvFault(f"raised {describe(error)}")
    return EnvFault(error.what, None if error.env is None else first_env + error.env)


def fault_at(when: str, error: Exception) -> RunError:
    return RunError(f"{when}, the environment {as_fault(error)}.")


def check_count(count: int) -> None:
    if count > _MOST_ENVS:
        raise UsageError(f"num_envs is {count:,}; the limit for this suite is {_MOST_ENVS:,}.")


def refuse_fixed(kwargs: Mapping[str, Any], fixed: Iterable[str]) -> None:
    for key in sorted(kwargs.keys() & fixed):
        raise UsageError(
            f"env_kwargs can't set '{key}'. anps runs whole games with true scores, and has the "
            "settings clip_rewards, end_on_life_loss, num_envs and seed."
        )


def refuse_unknown(name: str, kwargs: Mapping[str, Any], known: Collection[str]) -> None:
    for key in sorted(kwargs.keys() - known):
        near = "repeat_action_probability" if "sticky" in key else key
        raise UsageError(f"{name} has no argument '{key}'.{suggest(near, known)}")


def shaped(value: Any, shape: tuple[int, ...], field: str) -> Any:
    """`value`, unless NumPy would have to broadcast it to give it `shape`."""
    actual = value.shape if isinstance(value, np.ndarray) else np.shape(value)
    if actual != shape:
        raise EnvFault(f"returned {field} of shape {actual}, where {shape} was expected")
    return value


def scalar(value: Any, field: str) -> Any:
    """One number, which environments often wrap in an array."""
    if isinstance(value, _NUMBERS):
        return value
    if isinstance(value, SupportsFloat) and not hasattr(value, "shape"):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise EnvFault(f"returned {field} = {value!r}, where one number was expected")
    return array.item()


def unpack(result: Any, call: str, fields: tuple[str, ...]) -> tuple[Any, ...]:
    if not isinstance(result, _SEQUENCES) or len(result) != len(fields):
        raise EnvFault(f"must return ({', '.join(fields)}) from {call}(), as Gymnasium specifies")
    return tuple(result)


def check_finite(batch: Shaped[np.ndarray, "envs ..."], field: str) -> None:
    # This runs at every step, and counting is twice as quick as `all`.
    if batch.dtype.kind == "f" and np.count_nonzero(np.isfinite(batch)) < batch.size:
        where = tuple(np.argwhere(~np.isfinite(batch))[0])
        value = "NaN" if np.isnan(batch[where]) else "an infinity"
        raise EnvFault(f"returned {value} in its {field}", int(where[0]))

"""The spaces that anps learns on, described with Gymnasium's classes for every suite."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from anps.errors import UsageError

# Bounds beyond this stand for "no bound": they say nothing of how large actions should be.
_LARGEST_REAL_BOUND = 1e6


@dataclass(frozen=True)
class Spaces:
    observation: Box | Discrete
    action: Box | Discrete

    def __hash__(self) -> int:
        # Gymnasium's spaces have no hash, and compiled code is looked up by one.
        return hash((self.observation.shape, self.action.shape))


def supported(observation: Space | None, action: Space | None) -> Spaces:
    return Spaces(_supported(observation, "observation"), _supported(action, "action"))


def _supported(space: Space | None, role: str) -> Box | Discrete:
    if space is None:
        raise UsageError(f"The environment has no {role}_space. Set one in its constructor.")
    if not isinstance(space, Box | Discrete):
        wrapper = " gymnasium.wrappers.FlattenObservation makes it a Box."
        raise UsageError(
            f"The {role} space is a {type(space).__name__}, but anps takes only Box and Discrete."
            + (wrapper if role == "observation" else "")
        )
    if 0 in (space.shape or ()):
        raise UsageError(f"The {role} space {space} is empty.")
    return space


def is_image(space: Space) -> bool:
    """A grid of bytes, or a three-axis grid of numbers in [0, 1] or [0, 255]."""
    if not isinstance(space, Box) or len(space.shape) not in (2, 3):
        return False
    if space.low.min() != 0 or float(space.high.max()) not in (1, 255):
        return False
    return sorted(space.shape)[-2] >= 3 and (len(space.shape) == 3 or space.dtype == np.uint8)


def has_channels_first(shape: tuple[int, ...]) -> bool:
    """The channel axis is the odd one out of a square image, and otherwise the shorter end."""
    if len(shape) == 2 or shape[0] == shape[1]:
        return False
    return shape[1] == shape[2] or shape[0] < shape[2]


def storage_dtype(space: Box | Discrete) -> np.dtype:
    """How observations are kept: bytes stay bytes, and nothing is wider than 32 bits."""
    if isinstance(space, Discrete):
        return np.dtype(np.int32)
    return np.dtype(np.uint8 if space.dtype == np.uint8 else np.float32)


def action_decoder(space: Box | Discrete) -> Callable[[Any], Any]:
    """Turn a batch of a network's actions, NumPy or JAX, into members of `space`.

    A network gives an index from zero, or a flat vector on which ±1 are the Box's bounds.
    """
    if isinstance(space, Discrete):
        return lambda actions: actions.astype(_dtype_for(actions, space)) + int(space.start)

    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    bounded = (low > -_LARGEST_REAL_BOUND) & (high < _LARGEST_REAL_BOUND)
    near, far = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
    # With one bound, start on it rather than far outside, where every action would clip alike.
    centre, radius = ((near + far) / 2).clip(low, high), (far - near) / 2
    is_whole = not np.issubdtype(space.dtype, np.floating)

    def decode(actions: Any) -> Any:
        scaled = (actions.reshape(-1, *space.shape) * radius + centre).clip(low, high)
        return (scaled.round() if is_whole else scaled).astype(_dtype_for(actions, space))

    return decode


def _dtype_for(actions: Any, space: Box | Discrete) -> Any:
    # JAX has no 64-bit types by default, and its environments expect none.
    return space.dtype if isinstance(actions, np.ndarray) else actions.dtype


def require_same_layout(trained_on: Spaces, offered: Spaces) -> None:
    """Refuse an environment that a policy would misread, or answer with invalid actions."""
    seen, shown = trained_on.observation, offered.observation
    alike = seen == shown or (
        isinstance(seen, Box) and isinstance(shown, Box) and seen.shape == shown.shape
    )
    actions_alike = _without_dtype(trained_on.action) == _without_dtype(offered.action)
    if not (alike and actions_alike):
        raise UsageError(
            f"The policy was trained on observations {seen} and actions {trained_on.action}, "
            f"but this environment has {shown} and {offered.action}."
        )


def _without_dtype(space: Box | Discrete) -> Any:
    if isinstance(space, Discrete):
        return int(space.n), int(space.start)
    return space.shape, np.array([space.low, space.high], np.float32).tolist()

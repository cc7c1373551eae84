"""The spaces that anps learns on, described with Gymnasium's classes for every suite."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from jaxtyping import Int

from anps.errors import UsageError

Simple = Box | Discrete | MultiBinary | MultiDiscrete
MaskSource = Literal["observation", "info", "method"]
MASK_KEY = "action_mask"
_HOW_TO_DROP = " To drop it, make the environment with gymnasium.wrappers.FilterObservation."


class Leaf(NamedTuple):
    """A simple space, and the keys that lead to it through any Dicts and Tuples."""

    path: tuple[Any, ...]
    space: Simple

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape or ()

    def within(self, value: Any) -> Any:
        return reduce(operator.getitem, self.path, value)

    def name(self, whole: str) -> str:
        return whole + "".join(f"[{key!r}]" for key in self.path)


@dataclass(frozen=True)
class Spaces:
    observation: Space
    action: Space
    mask_source: MaskSource | None = None

    @cached_property
    def observed(self) -> list[Leaf]:
        return list(_leaves(self.observation, "observation"))

    @cached_property
    def acted(self) -> list[Leaf]:
        return list(_leaves(self.action, "action"))

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """How many options each discrete part of an action has."""
        return tuple(int(n) for leaf in self.acted for n in discrete_ranges(leaf.space)[1])

    @cached_property
    def reals(self) -> int:
        """How many numbers of an action come from a Box."""
        return sum(leaf.space.low.size for leaf in self.acted if isinstance(leaf.space, Box))

    @property
    def has_images(self) -> bool:
        return any(is_image(leaf.space) for leaf in self.observed)

    def __hash__(self) -> int:
        # Gymnasium's spaces have no hash, and compiled code is looked up by one.
        return hash(tuple((leaf.path, leaf.shape) for leaf in self.observed + self.acted))


def supported(observation: Any, action: Any) -> Spaces:
    for role, space in {"observation": observation, "action": action}.items():
        if space is None:
            raise UsageError(f"The environment has no {role}_space. Set one in its constructor.")
        if not list(_leaves(space, role)):
            raise UsageError(f"The {role} space {space} is empty.")
    spaces = Spaces(observation, action)
    has_mask = isinstance(observation, Dict) and MASK_KEY in observation.spaces and spaces.choices
    return Spaces(observation, action, "observation") if has_mask else spaces


def _leaves(space: Space, role: str, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    if isinstance(space, Dict | Tuple):
        for key, part in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _leaves(part, role, (*path, key))
    elif not isinstance(space, Simple):
        whole = Leaf(path, Discrete(1)).name(f"{role}_space")
        raise UsageError(
            f"{whole} is a {type(space).__name__}, which has no fixed shape that anps knows. It "
            "takes Box, Discrete, MultiBinary and MultiDiscrete, alone or in any Dict or Tuple."
            + (_HOW_TO_DROP if role == "observation" and len(path) == 1 else "")
        )
    elif 0 not in (space.shape or ()):
        yield Leaf(path, space)


def discrete_ranges(space: Simple) -> tuple[Int[np.ndarray, " parts"], Int[np.ndarray, " parts"]]:
    """The lowest value and the number of values of each discrete part. A Box has none."""
    if isinstance(space, Discrete):
        return np.array([space.start], int), np.array([space.n], int)
    if isinstance(space, MultiDiscrete):
        return space.start.ravel().astype(int), space.nvec.ravel().astype(int)
    count = np.prod(space.shape, dtype=int) if isinstance(space, MultiBinary) else 0
    return np.zeros(count, int), np.full(count, 2)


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


def storage_dtype(space: Simple) -> np.dtype:
    """How observations are kept: bytes stay bytes, and nothing is wider than 32 bits."""
    if isinstance(space, Discrete | MultiDiscrete):
        return np.dtype(np.int32)
    return np.dtype(np.uint8 if space.dtype == np.uint8 else np.float32)


def has_same_layout(one: Spaces, other: Spaces) -> bool:
    def layout(leaves: list[Leaf], *, with_bounds: bool) -> list[Any]:
        return [
            (leaf.path, leaf.shape, np.array(discrete_ranges(leaf.space)).tolist())
            + ((_bounds(leaf.space),) if with_bounds else ())
            for leaf in leaves
        ]

    ours, theirs = (
        (layout(each.observed, with_bounds=False), layout(each.acted, with_bounds=True))
        for each in (one, other)
    )
    return ours == theirs


def require_same_layout(trained_on: Spaces, offered: Spaces) -> None:
    """Refuse an environment that a policy would misread, or answer with invalid actions."""
    if not has_same_layout(trained_on, offered):
        raise UsageError(
            f"The policy was trained on observations {trained_on.observation} and actions "
            f"{trained_on.action}, but this environment has {offered.observation} and "
            f"{offered.action}."
        )


def require_playable(trained_on: Spaces, offered: Spaces) -> None:
    require_same_layout(trained_on, offered)
    if trained_on.mask_source and not offered.mask_source:
        raise UsageError(
            "The policy learned with action masks, and this environment gives none, so it could "
            "choose forbidden actions."
        )


def _bounds(space: Simple) -> Any:
    return isinstance(space, Box) and np.array([space.low, space.high], np.float32).tolist()

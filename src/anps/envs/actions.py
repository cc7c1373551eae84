"""From a network's actions to members of the action space.

For a Discrete space a network gives an index from zero. For any other it gives one flat vector:
an index for each discrete part, then the Box numbers, on which ±1 are the bounds.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, Tuple
from jaxtyping import Bool, Float, Real

from anps.envs.spaces import Simple, Spaces, discrete_ranges

# Bounds beyond this stand for "no bound": they say nothing of how large actions should be.
LARGEST_REAL_BOUND = 1e6

Decoder = Callable[[Any], Any]


def action_decoder(spaces: Spaces) -> Decoder:
    """For a batch, in NumPy or JAX. A Dict or Tuple of actions holds a batch in each place."""
    if isinstance(spaces.action, Simple):
        return _simple_decoder(spaces.action)
    decode_leaves = leaves_decoder(spaces)
    return lambda actions: nested(spaces.action, iter(decode_leaves(actions)), len(actions))


def leaves_decoder(spaces: Spaces) -> Callable[[Any], list[Any]]:
    if isinstance(spaces.action, Discrete):
        decode = _simple_decoder(spaces.action)
        return lambda actions: [decode(actions)]
    places, next_free = [], {False: 0, True: len(spaces.choices)}
    for leaf in spaces.acted:
        is_box = isinstance(leaf.space, Box)
        start, next_free[is_box] = next_free[is_box], next_free[is_box] + math.prod(leaf.shape)
        places.append((_simple_decoder(leaf.space), slice(start, next_free[is_box])))
    return lambda actions: [decode(actions[:, place]) for decode, place in places]


def one_of(actions: Any, index: int | slice) -> Any:
    """One environment's action, or those of several."""
    if isinstance(actions, np.ndarray):
        return actions[index]
    if isinstance(actions, dict):
        return {key: one_of(part, index) for key, part in actions.items()}
    return tuple(one_of(part, index) for part in actions)


def random_actions(spaces: Spaces, masks: Any, count: int, random: np.random.Generator) -> Any:
    """A batch of allowed actions, as an untrained network might give them."""
    scores = random.random((count, sum(spaces.choices))) + (0 if masks is None else masks)
    groups = np.split(scores, np.cumsum(spaces.choices, dtype=int), axis=1)[:-1]
    reals = random.uniform(-1, 1, (count, spaces.reals))
    return action_decoder(spaces)(np.column_stack([*(x.argmax(axis=1) for x in groups), reals]))


def _simple_decoder(space: Simple) -> Decoder:
    shape = (-1, *(space.shape or ()))
    if not isinstance(space, Box):
        lowest = discrete_ranges(space)[0].reshape(shape[1:]).astype(space.dtype)
        return lambda actions: _cast(actions.reshape(shape), space, np.int32) + lowest

    low, high, centre, radius = _scaling(space)
    is_whole = not np.issubdtype(space.dtype, np.floating)
    if space.dtype == np.float32 and not centre.any() and (radius == 1).all():
        return lambda actions: actions.reshape(shape).clip(space.low, space.high).astype(np.float32)

    def decode(actions: Any) -> Any:
        scaled = (actions.reshape(shape) * radius + centre).clip(low, high)
        return _cast(scaled.round() if is_whole else scaled, space, np.float32)

    return decode


def is_bounded(space: Box) -> Bool[np.ndarray, "..."]:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    return (low > -LARGEST_REAL_BOUND) & (high < LARGEST_REAL_BOUND)


def encode_actions(spaces: Spaces, actions: Any) -> Real[np.ndarray, "batch ..."]:
    """A batch of the space's actions as a network would give them. Box numbers are clipped."""
    indices, reals = [], []
    for leaf in spaces.acted:
        part = np.reshape(leaf.within(actions), (-1, math.prod(leaf.shape)))
        if isinstance(leaf.space, Box):
            low, high, centre, radius = (x.ravel() for x in _scaling(leaf.space))
            reals.append((part.clip(low, high) - centre) / np.where(radius > 0, radius, 1))
        else:
            indices.append(part - discrete_ranges(leaf.space)[0])
    if isinstance(spaces.action, Discrete):
        return indices[0][:, 0].astype(np.int32)
    return np.hstack(indices + reals).astype(np.float32)


def real_ranges(spaces: Spaces) -> Float[np.ndarray, "3 reals"]:
    """Of each Box number: its bounds in a network's units, and the size of that unit."""
    boxes = [leaf.space for leaf in spaces.acted if isinstance(leaf.space, Box)]
    scalings = [np.reshape(_scaling(box), (4, -1)) for box in boxes]
    low, high, centre, radius = np.hstack([np.empty((4, 0)), *scalings])
    radius = np.where(radius > 0, radius, 1)
    with np.errstate(over="ignore"):
        return np.array([(low - centre) / radius, (high - centre) / radius, radius], np.float32)


def _scaling(space: Box) -> tuple[Float[np.ndarray, "..."], ...]:
    """The bounds, then the centre and radius that a network's 0 and 1 stand for."""
    low, high, bounded = (
        space.low.astype(np.float64),
        space.high.astype(np.float64),
        is_bounded(space),
    )
    near, far = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
    # With one bound, start on it rather than far outside, where every action would clip alike.
    return low, high, ((near + far) / 2).clip(low, high), (far - near) / 2


def _cast(actions: Any, space: Simple, on_device: Any) -> Any:
    # JAX has no 64-bit types by default, and its environments expect none.
    return actions.astype(space.dtype if isinstance(actions, np.ndarray) else on_device)


def nested(space: Space, leaves: Iterator[Any], count: int) -> Any:
    if isinstance(space, Dict):
        return {key: nested(part, leaves, count) for key, part in space.items()}
    if isinstance(space, Tuple):
        return tuple(nested(part, leaves, count) for part in space)
    shape = space.shape or ()
    return np.empty((count, *shape), space.dtype) if 0 in shape else next(leaves)

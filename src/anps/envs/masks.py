"""Action masks, read into one flag for each option of each discrete part of an action."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Space, Tuple
from jaxtyping import Bool, Int

from anps.envs.actions import nested
from anps.envs.checks import EnvFault
from anps.envs.spaces import MASK_KEY, Spaces

MASK_METHOD = "action_masks"
# A part that a mask leaves out is flattened to ones, so column 1 must always allow.
_FIRST_COLUMN = 2


def flat_mask(raw: Any, spaces: Spaces) -> Bool[np.ndarray, " options"]:
    """`raw` is flat, or is nested like the action space. None allows everything."""
    mask = _sized(raw, spaces)
    if mask.dtype != bool and not ((mask == 0) | (mask == 1)).all():
        raise EnvFault(f"gave the action mask {raw!r:.80}, which should hold only 0 and 1")
    return mask.astype(bool)


def observed_masks(arrays: Sequence[Any], spaces: Spaces) -> Bool[Any, "batch options"]:
    """From the parts of a batch of observations, in NumPy or JAX."""
    xp = arrays[0].__array_namespace__()
    pairs = zip(spaces.observed, arrays, strict=True)
    flags = [x.reshape(x.shape[0], -1) != 0 for leaf, x in pairs if leaf.path[0] == MASK_KEY]
    free = xp.ones((arrays[0].shape[0], _FIRST_COLUMN), bool)
    return xp.concatenate([free, *flags], axis=1)[:, mask_columns(spaces)]


@cache
def mask_columns(spaces: Spaces) -> Int[np.ndarray, " options"]:
    """Where each option's flag is, found by flattening a mask that holds its own positions."""
    sizes = [math.prod(leaf.shape) for leaf in spaces.observed if leaf.path[0] == MASK_KEY]
    positions = np.split(np.arange(sum(sizes)) + _FIRST_COLUMN, np.cumsum(sizes)[:-1])
    whole: Any = spaces.observation
    return _sized(nested(whole[MASK_KEY], iter(positions), 1), spaces).astype(int)


def current_masks(
    reported: Bool[np.ndarray, "envs options"],
    shown: Sequence[Any],
    spaces: Spaces,
    idle: Any = False,
) -> Bool[np.ndarray, "envs options"] | None:
    """The `reported` masks or the `shown` observations' own. `idle` environments ignore actions."""
    if not spaces.mask_source:
        return None
    masks = observed_masks(shown, spaces) if spaces.mask_source == "observation" else reported
    masks = masks | np.reshape(idle, (-1, 1))
    check_masks(masks, spaces)
    return masks


def reached_masks(
    reported: Bool[np.ndarray, "envs options"], reached: Sequence[Any], spaces: Spaces
) -> Bool[np.ndarray, "envs options"] | None:
    """Unchecked, since an episode's last mask need not allow anything."""
    if spaces.mask_source == "observation":
        return observed_masks(reached, spaces)
    return reported.copy() if spaces.mask_source else None


def check_masks(masks: Bool[np.ndarray, "envs options"], spaces: Spaces) -> None:
    if len(spaces.choices) == 1:
        is_open = masks.any(axis=1)
    else:
        is_open = np.logical_or.reduceat(masks, np.cumsum([0, *spaces.choices[:-1]]), axis=1)
    if not is_open.all():
        raise EnvFault("gave an action mask that allows no action, and did not end the episode")


def late_mask() -> EnvFault:
    return EnvFault(f'gave info["{MASK_KEY}"] only now. Give it from reset() onwards')


def _sized(raw: Any, spaces: Spaces) -> np.ndarray:
    mask, options = _flattened(raw, spaces.action), sum(spaces.choices)
    if mask.shape != (options,):
        raise EnvFault(
            f"gave an action mask of {mask.size} entries, where {options} were expected: one for "
            "each option of each discrete part of the action"
        )
    return mask


def _flattened(raw: Any, space: Space) -> np.ndarray:
    if raw is None:
        return np.ones(sum(Spaces(space, space).choices), bool)
    if isinstance(space, Dict) and isinstance(raw, Mapping):
        if strange := raw.keys() - space.keys():
            raise EnvFault(f"gave a mask for {strange.pop()!r}, which is not part of the action")
        return np.concatenate([_flattened(raw.get(key), part) for key, part in space.items()])
    if not isinstance(raw, tuple | list) or all(map(np.isscalar, raw)):
        return np.ravel(raw)
    if isinstance(space, Tuple) and len(raw) == len(space):
        return np.concatenate([*map(_flattened, raw, space, strict=True)])
    return np.concatenate([_flattened(part, space) for part in raw])

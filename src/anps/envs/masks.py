"""Action masks, read into one flag for each option of each discrete part of an action."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Space, Tuple
from jaxtyping import Bool

from anps.envs.checks import EnvFault
from anps.envs.spaces import MASK_KEY, Spaces

MASK_METHOD = "action_masks"


def flat_mask(raw: Any, spaces: Spaces) -> Bool[np.ndarray, " options"]:
    """`raw` is flat, or is nested like the action space. None allows everything."""
    options = sum(spaces.choices)
    mask = _flattened(raw, spaces.action)
    if mask.shape != (options,):
        raise EnvFault(
            f"gave an action mask of {mask.size} entries, where {options} were expected: one for "
            "each option of each discrete part of the action"
        )
    if mask.dtype != bool and not ((mask == 0) | (mask == 1)).all():
        raise EnvFault(f"gave the action mask {raw!r:.80}, which should hold only 0 and 1")
    return mask.astype(bool)


def check_masks(masks: Bool[np.ndarray, "envs options"], spaces: Spaces) -> None:
    if len(spaces.choices) == 1:
        is_open = masks.any(axis=1)
    else:
        is_open = np.logical_or.reduceat(masks, np.cumsum([0, *spaces.choices[:-1]]), axis=1)
    if not is_open.all():
        raise EnvFault("gave an action mask that allows no action, and did not end the episode")


def late_mask() -> EnvFault:
    return EnvFault(f'gave info["{MASK_KEY}"] only now. Give it from reset() onwards')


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
        return np.concatenate([*map(_flattened, raw, space)])
    return np.concatenate([_flattened(part, space) for part in raw])

"""A picture of an environment: its own, or else what the policy sees."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from jaxtyping import UInt8

from anps.envs.spaces import Spaces, has_channels_first, is_image
from anps.errors import UsageError

Picture = UInt8[np.ndarray, "height width 3"]

_LEAST_SIDE = 240
_COLOURS = np.array(
    [
        [130, 130, 130],
        [230, 159, 0],
        [86, 180, 233],
        [0, 158, 115],
        [240, 228, 66],
        [213, 94, 0],
        [204, 121, 167],
    ]
)


def picture_of(envs: Any, spaces: Spaces, observations: Sequence[np.ndarray]) -> Picture:
    try:
        drawn = envs.render() if hasattr(envs, "render") else None
    except NotImplementedError:
        drawn = None
    except gymnasium.error.DependencyNotInstalled as error:
        raise UsageError(str(error)) from None
    if drawn is not None and np.ndim(drawn) == 3:
        return np.asarray(drawn)[..., :3].astype(np.uint8)
    for leaf, batch in zip(spaces.observed, observations, strict=True):
        if is_image(space := leaf.space):
            return _from_observation(batch[0], float(space.high.max()))  # type: ignore[union-attr]
    raise UsageError(
        "There is nothing to record. The environment needs image observations, or to take "
        'render_mode="rgb_array" and return an array from render().'
    )


def enlarged(picture: Picture) -> Picture:
    """By a whole factor, and to even sides, which MP4 needs."""
    factor = -(-_LEAST_SIDE // max(picture.shape[:2]))
    picture = picture.repeat(factor, axis=0).repeat(factor, axis=1)
    return np.pad(picture, [(0, len(picture) % 2), (0, picture.shape[1] % 2), (0, 0)], "edge")


def _from_observation(image: np.ndarray, brightest: float) -> Picture:
    is_grid = brightest == 1 and np.isin(image, (0, 1)).all()
    image = np.moveaxis(image, 0, -1) if has_channels_first(image.shape) else np.atleast_3d(image)
    if is_grid:  # Each channel marks one kind of thing.
        colours = image @ np.resize(_COLOURS, (image.shape[2], 3))
    else:  # Colour, or else the latest of a stack of grey frames.
        colours = (image if image.shape[2] == 3 else image[..., [-1] * 3]) * (255 / brightest)
    return colours.clip(0, 255).astype(np.uint8)

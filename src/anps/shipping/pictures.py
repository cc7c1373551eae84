"""A picture of an environment: its own, or else what the policy sees."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from jaxtyping import UInt8

from anps.envs.spaces import Spaces, has_channels_first, is_image
from anps.errors import UsageError

Picture = UInt8[np.ndarray, "height width 3"]

_NEEDS = 'or its function must take render_mode="rgb_array", and render() must give an array'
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


class Camera:
    def __init__(self, envs: Any, spaces: Spaces) -> None:
        self._envs, self._spaces = envs, spaces
        self._shows_observations, self._is_blank = False, True

    def picture(self, observations: Sequence[np.ndarray]) -> Picture:
        picture = self._drawing()
        if picture is None:
            picture, self._shows_observations = self._image_among(observations), True
        self._is_blank &= bool((picture == picture[0, 0]).all())
        return _enlarged(picture)

    def notices(self) -> Iterator[str]:
        if self._shows_observations:
            yield f"The video shows what the policy sees. To draw itself, an environment {_NEEDS}."
        if self._is_blank:
            yield "Every frame is blank. Check what the environment's render() returns."

    def _drawing(self) -> Picture | None:
        try:
            drawn = self._envs.render() if hasattr(self._envs, "render") else None
        except NotImplementedError:
            return None
        except gymnasium.error.DependencyNotInstalled as error:
            raise UsageError(str(error)) from None
        drawn = np.asarray(drawn)
        return drawn[..., :3].astype(np.uint8) if drawn.ndim == 3 else None

    def _image_among(self, observations: Sequence[np.ndarray]) -> Picture:
        for (_, space), batch in zip(self._spaces.observed, observations, strict=True):
            if isinstance(space, gymnasium.spaces.Box) and is_image(space):
                return _from_observation(batch[0], float(space.high.max()))
        raise UsageError(
            f"There is nothing to record. Without images to show, an environment {_NEEDS}."
        )


def _enlarged(picture: Picture) -> Picture:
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

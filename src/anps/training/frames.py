"""How replay holds one part of the observations: for each step, the one acted on and the next."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import psutil
from jaxtyping import Bool, Int, Shaped

from anps.envs.spaces import has_channels_first
from anps.errors import RunError

Positions = Int[np.ndarray, "..."]
Arrays = dict[str, np.ndarray]

_LEAST_FRAME_BYTES = 256
_DEEPEST_STACK = 32
# Room for the frames with which episodes start.
_MARGIN = 1 + 1 / 32


class Ring:
    """The latest rows of an endless array. Memory is taken only as it is first written."""

    def __init__(self, size: int, shape: tuple[int, ...], dtype: Any) -> None:
        self.rows = np.zeros((size, *shape), dtype)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: Positions) -> np.ndarray:
        return self.rows.take(positions % len(self), axis=0)

    def put(self, start: int, rows: np.ndarray) -> None:
        self.rows[np.arange(start, start + len(rows)) % len(self)] = rows


class Pairs:
    """Both observations whole, which is quickest for small ones."""

    def __init__(self, size: int, like: np.ndarray) -> None:
        self._sides = [Ring(size, like.shape, like.dtype) for _ in range(2)]
        self.bytes_a_step = 2 * like.nbytes

    def take(self, positions: Positions, side: int) -> np.ndarray:
        return self._sides[side][positions]

    def add(self, start: int, pair: tuple[np.ndarray, np.ndarray], *_: Any) -> None:
        for ring, steps in zip(self._sides, pair, strict=True):
            ring.put(start, steps.reshape(-1, *steps.shape[2:]))

    def piece(self, positions: Positions) -> Arrays:
        return {"seen": self.take(positions, 0), "reached": self.take(positions, 1)}

    def restore(self, start: int, count: int, piece: Mapping[str, np.ndarray], _: int) -> None:
        for ring, name in zip(self._sides, ("seen", "reached"), strict=True):
            ring.put(start, piece[name][:count])


class Frames:
    """Each frame once, with each observation as the places of its frames.

    What repeats is found by comparing, so nothing rests on how an environment stacks its frames.
    """

    def __init__(self, size: int, like: np.ndarray) -> None:
        shape = self._shape = like.shape
        is_stack = like.ndim == 4 or (like.ndim == 3 and has_channels_first(shape))
        self._depth = shape[0] if is_stack and shape[0] <= _DEEPEST_STACK else 1
        self._places = Ring(size, (2, self._depth), np.int64)
        self._frames = Ring(math.ceil(size * _MARGIN), (like.size // self._depth,), like.dtype)
        self._count = 0
        # Three planes are more likely colours than successive frames.
        new_bytes = like.nbytes if self._depth == 3 else like.nbytes / self._depth
        self.bytes_a_step = math.ceil(new_bytes * _MARGIN) + self._places.rows[0].nbytes

    def take(self, positions: Positions, side: int) -> np.ndarray:
        frames = self._frames[self._places[positions][..., side, :]]
        return frames.reshape(*positions.shape, *self._shape)

    def add(
        self,
        start: int,
        pair: tuple[Shaped[np.ndarray, "time envs ..."], Shaped[np.ndarray, "time envs ..."]],
        repeats: Bool[np.ndarray, "time envs"],
        oldest: int,
    ) -> None:
        """`repeats`: the observation is the one that the step before reached."""
        time, envs = repeats.shape
        both = np.stack(pair, axis=2).reshape(time, envs, 2, self._depth, -1)
        is_new = np.ones(both.shape[:4], bool)
        is_new[:, :, 0] = ~repeats[..., None]
        is_new[:, :, 1, :-1] = (both[:, :, 1, :-1] != both[:, :, 0, 1:]).any(axis=3)
        places = self._count + is_new.cumsum().reshape(is_new.shape) - 1
        latest = self._places[np.arange(start - envs, start)][:, 1]
        for row, known in zip(places, ~is_new, strict=True):
            np.copyto(row[:, 0], latest, where=known[:, 0])
            np.copyto(row[:, 1, :-1], row[:, 0, 1:], where=known[:, 1, :-1])
            latest = row[:, 1]
        self._places.put(start, places.reshape(time * envs, 2, -1))
        self._append(both[is_new], np.arange(oldest, oldest + envs), start + time * envs - oldest)

    def piece(self, positions: Positions) -> Arrays:
        places = self._places[positions]
        return {"places": places, "frames": self._frames[np.arange(places.min(), places.max() + 1)]}

    def restore(self, start: int, count: int, piece: Mapping[str, np.ndarray], oldest: int) -> None:
        places, first = piece["places"][:count], int(piece["places"].min())
        self._places.put(start, places)
        self._count = first  # Pieces share the frames at their borders.
        frames = piece["frames"][: places.max() + 1 - first]
        self._append(frames, np.arange(oldest, oldest + count), start + count - oldest)

    def _append(self, frames: np.ndarray, oldest: Positions, steps_held: int) -> None:
        first = int(self._places[oldest].min())
        needed = self._count + len(frames) - first
        if needed > len(self._frames):
            at_this_pace = needed * max(1, len(self._places) / steps_held)
            self._grow(math.ceil(at_this_pace * _MARGIN), first)
        self._frames.put(self._count, frames)
        self._count += len(frames)

    def _grow(self, size: int, first: int) -> None:
        old = self._frames
        if (needed := size * old.rows[0].nbytes) > psutil.virtual_memory().total:
            raise RunError(
                f"Replay would need {needed / 1e9:,.1f} GB, more than the machine has, because "
                "these observations share few frames. Start again with a lower buffer_size."
            )
        grown = Ring(size, old.rows.shape[1:], old.rows.dtype)
        for start in range(first, self._count, 1024):
            grown.put(start, old[np.arange(start, min(start + 1024, self._count))])
        self._frames = grown


def holder_for(size: int, like: np.ndarray) -> Pairs | Frames:
    return (Pairs if like.nbytes < _LEAST_FRAME_BYTES else Frames)(size, like)

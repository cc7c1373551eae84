"""A batch of observations as anps holds it: one array, or else `Parts`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from anps.envs import checks
from anps.envs.spaces import Leaf, Spaces, discrete_ranges, storage_dtype


class Parts(NamedTuple):
    arrays: tuple[Any, ...]
    """One for each leaf of the observation space."""
    mask: Any = None


Observations = Any


def joined(arrays: Sequence[Any], mask: Any = None) -> Observations:
    return arrays[0] if len(arrays) == 1 and mask is None else Parts(tuple(arrays), mask)


def parts_of(observations: Observations) -> Parts:
    return observations if isinstance(observations, Parts) else Parts((observations,))


def blank(spaces: Spaces, count: int) -> Observations:
    mask = np.ones((count, sum(spaces.choices)), bool) if spaces.mask_source else None
    return joined(Reader(spaces).empty(count), mask)


class Reader:
    """Copies raw observations into arrays, and refuses any that would spoil a network."""

    def __init__(self, spaces: Spaces) -> None:
        self._leaves = spaces.observed
        self._layout = [(leaf.shape, storage_dtype(leaf.space)) for leaf in self._leaves]
        self._is_whole = [dtype.kind in "iu" for _, dtype in self._layout]
        self._names = [leaf.name("observation") for leaf in self._leaves]
        self._ranges = [
            discrete_ranges(space) if isinstance(space, Discrete | MultiDiscrete) else None
            for _, space in self._leaves
        ]

    def empty(self, count: int) -> list[np.ndarray]:
        return [np.zeros((count, *shape), dtype) for shape, dtype in self._layout]

    def write(self, batch: list[np.ndarray], index: int, raw: Any) -> None:
        for number, leaf in enumerate(self._leaves):
            value = _part(leaf, raw) if leaf.path else raw
            if getattr(value, "shape", None) != self._layout[number][0]:
                checks.shaped(value, leaf.shape, f"an {self._names[number]}")
            batch[number][index] = value
            if self._is_whole[number]:
                self._check_cast(number, value, batch[number][index])

    def arrays(self, raw: Any) -> list[np.ndarray]:
        """Of one observation or a batch, whatever their shapes."""
        arrays = []
        for number, leaf in enumerate(self._leaves):
            value = _part(leaf, raw)
            arrays.append(np.array(value, self._layout[number][1]))
            if self._is_whole[number]:
                self._check_cast(number, value, arrays[-1])
        return arrays

    def check_shapes(self, batch: list[np.ndarray], leading: tuple[int, ...]) -> None:
        for array, (shape, _), name in zip(batch, self._layout, self._names, strict=True):
            checks.shaped(array, leading + shape, f"an {name}")

    def check_values(self, batch: list[np.ndarray]) -> None:
        for number, ranges in enumerate(self._ranges):
            if ranges is None:
                checks.check_finite(batch[number], self._names[number])
                continue
            offsets = batch[number].reshape(-1, len(ranges[0])) - ranges[0]
            if (outside := (offsets < 0) | (offsets >= ranges[1])).any():
                value, space = batch[number][outside.any(axis=1)][0], self._leaves[number].space
                raise checks.EnvFault(
                    f"returned the {self._names[number]} {value}, outside {space}"
                )

    def _check_cast(self, number: int, value: Any, stored: Any) -> None:
        if isinstance(value, int | np.integer) or getattr(value, "dtype", None) == stored.dtype:
            return
        if len(changed := np.flatnonzero(stored != value)):
            raise checks.EnvFault(
                f"returned {np.ravel(value)[changed[0]]:.6g} in its {self._names[number]}, outside "
                f"the whole numbers of {self._leaves[number].space}"
            )


def _part(leaf: Leaf, raw: Any) -> Any:
    try:
        return leaf.within(raw)
    except LookupError, TypeError:
        raise checks.EnvFault(f"returned no {leaf.name('observation')}") from None

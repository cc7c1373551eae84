"""Independent streams of randomness from one seed."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from jaxtyping import UInt32


class Stream(IntEnum):
    TRAINING = 0
    PERIODIC_EVALUATION = 1
    EPISODE = 2
    SAMPLING = 3
    TEST = 4


def key_for(seed: int, stream: Stream, index: int = 0) -> UInt32[np.ndarray, "2"]:
    """A JAX key, made without compiling anything."""
    return np.random.SeedSequence(seed, spawn_key=(stream, index)).generate_state(2)


def seeds_from(key: Sequence[int] | UInt32[np.ndarray, "2"], count: int) -> list[int]:
    """Seeds small enough for any simulator, which may hold them in a signed 32-bit integer."""
    return (np.random.SeedSequence(list(key)).generate_state(count) >> 2).tolist()

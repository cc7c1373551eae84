"""What the hosts of one run say to each other."""

import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import PyTree

from anps.errors import LostHost
from anps.maths.shares import of_first_device
from anps.processes import pickled
from anps.training.compiled import jit
from anps.training.devices import spread

_FAILED_EXCHANGE = re.compile(r"gloo|nccl|coordination|connection", re.IGNORECASE)
_from_first = jit(of_first_device)


def from_leader(message: Any = None) -> Any:
    """The first host's `message`. Every host must call this."""
    content = pickled(message)
    with in_contact():
        send = spread(tuple(jax.devices()), _from_first)
        words = int(send(np.int32(len(content) // 4 + 1)))
        # Few sizes, since each is compiled.
        padded = content.ljust(4 * max(256, 1 << words.bit_length()), b"\0")
        return pickle.loads(np.asarray(send(np.frombuffer(padded, np.uint32))).tobytes())


def own_part(count: int) -> slice:
    """Of that many environments."""
    size = count // jax.process_count()
    return slice(jax.process_index() * size, (jax.process_index() + 1) * size)


def from_every_host(tree: PyTree) -> PyTree:
    """With a new first axis, over hosts."""
    return multihost_utils.process_allgather(tree)


@contextmanager
def in_contact() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not _FAILED_EXCHANGE.search(str(error)):
            raise
        raise LostHost(LostHost.CAUSE) from error

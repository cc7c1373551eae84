"""One run on several hosts: the first drives it, and the others join in each round.

They are sent the settings, the environment and the state, so only the first reads or writes a file.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from anps.algos.registry import algorithm_for
from anps.envs.parcels import Parcel
from anps.envs.protocols import Source
from anps.errors import LostHost, RunError
from anps.settings.resolve import Config
from anps.training.collector import Collector, Columns, RoundsAround
from anps.training.collectors import collector_for
from anps.training.hosts import from_leader, in_contact
from anps.training.packed import Packed, packed, unpacked


class _Advance(NamedTuple):
    leaves: list[Any] | None
    """Of the state, unless it is still what the last round gave."""
    progress: Float[np.ndarray, " rounds"]
    steps_done: int

    def carry_out(self, collector: Collector, state: Packed) -> tuple[Packed, Columns]:
        if self.leaves is not None:
            state = jax.device_put(packed(state.layout.structure.unflatten(self.leaves)))
        with in_contact():
            return collector.advance(state, self.progress, self.steps_done)


class _End(NamedTuple):
    failure: str | None


class _Followers:
    are_listening = False
    """False in the middle of a round, and for good if one was cut short."""


def lead_or_follow[Result](lead: Callable[[], Result]) -> Result | None:
    """What `lead` gives. Any other hosts help with the runs that it makes, and get None."""
    if not jax.distributed.is_initialized() or jax.process_count() == 1:
        return lead()
    from_leader()  # Their first exchange must not wait long, as it would for a slow environment.
    if jax.process_index() > 0:
        _follow()
        return None
    _Followers.are_listening, failure = True, None
    try:
        return lead()
    except BaseException as error:
        failure = str(error) or "It was interrupted."
        raise
    finally:
        with suppress(LostHost), _leaving_if_cut_short():
            _tell(_End(failure))
        _Followers.are_listening = False


class LedRounds(RoundsAround):
    def __init__(self, collector: Collector, config: Config, source: Source) -> None:
        super().__init__(collector)
        self._collector = collector
        self._latest: Packed | None = None
        _tell(Parcel.of((config, source)))

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        is_known = state is self._latest
        leaves = None if is_known else jax.tree.leaves(jax.device_get(unpacked(state)))
        order = _tell(_Advance(leaves, progress, steps_done))
        _Followers.are_listening = False
        self._latest, metrics = order.carry_out(self._collector, state)
        _Followers.are_listening = True
        return self._latest, metrics


def _follow() -> None:
    """Do as the first host says until it has finished."""
    with _leaving_if_cut_short(), ExitStack() as resources:
        while not isinstance(order := from_leader(), _End):
            if isinstance(order, Parcel):
                resources.close()
                config, source = order.opened()
                collector = collector_for(config, source, algorithm_for(config.algorithm))
                resources.callback(collector.close)
                state = packed(collector.initial(jax.random.PRNGKey(0)))
            else:
                state, _ = order.carry_out(collector, state)
    if order.failure:
        raise RunError(f"The first host has stopped. {order.failure}")


@contextmanager
def _leaving_if_cut_short() -> Iterator[None]:
    """As Python exits, JAX would wait for hosts that will never come, and then abort."""

    def leave() -> None:
        sys.stdout.flush()
        os._exit(1)

    try:
        yield
    except BaseException:
        atexit.register(leave)
        raise


def _tell(message: Any) -> Any:
    if not _Followers.are_listening:
        raise LostHost("The other hosts have stopped, or were never told to train or resume.")
    _Followers.are_listening = False
    echo = from_leader(message)
    _Followers.are_listening = True
    return echo

"""Rounds that learn from replay, which a collector feeds or a dataset has filled."""

import math
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from anps.algos.replayed import Batch, Clock, ReplayAlgorithm
from anps.envs.protocols import Source
from anps.maths.products import with_quick_products
from anps.networks.agent import flatten
from anps.settings.off_policy import ReplaySettings
from anps.training.collector import (
    DIVERGED,
    Collector,
    Columns,
    RoundsAround,
    TrainState,
    has_diverged,
    most_host_rounds,
    one_row,
    round_keys,
)
from anps.training.compiled import jit, jit_side_by_side
from anps.training.packed import Packed, packed, unpacked
from anps.training.replay import Replay

# Of the batches in one compiled call.
_CALL_BYTES = 2**25
_NORMALISER_SAMPLES = 512
_NO_EPISODES = {"episodes": 0, "behaviour_return": np.nan, "behaviour_length": np.nan}


class ReplayRounds(RoundsAround):
    def __init__(
        self, collector: Collector, algorithm: ReplayAlgorithm, source: Source, replay: Replay
    ) -> None:
        super().__init__(collector)
        self._collector, self._algorithm, self._replay = collector, algorithm, replay
        settings = algorithm.settings
        self.most_rounds = most_host_rounds(settings)
        self._packed_algorithm = jax.device_put(packed(algorithm))
        most = math.ceil(settings.round_steps / settings.update_every)
        calls = math.ceil(most / max(1, _CALL_BYTES // batch_bytes(source, settings)))
        self._shape = (math.ceil(most / calls), settings.batch_size)

    @cached_property
    def _typical_reward(self) -> Float[np.ndarray, "1"]:
        """Of a whole dataset, since a sample of it may hold no reward at all."""
        rewards = self._replay.rewards_at(np.arange(self._replay.end))
        return np.sqrt(np.square(rewards, dtype=float).mean(keepdims=True)).astype(np.float32)

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        settings, replay = self._algorithm.settings, self._replay
        random = np.random.default_rng(np.asarray(_key_of(state)))
        new: Any
        if settings.data:
            picks = random.integers(replay.end, size=_NORMALISER_SAMPLES)
            new, metrics = (replay.observations_at(picks), self._typical_reward), _NO_EPISODES
        else:
            state, rollout, metrics = self._collector.gather(state, steps_done)
            replay.add(rollout)
            rewards = replay.rewards_at(np.arange(steps_done, replay.end))
            new = flatten(rollout.observation), rewards

        steps = steps_done + settings.round_steps
        updates = _updates_by(steps, settings) - _updates_by(steps_done, settings)
        clock = Clock._make((progress[0], np.bool_(steps >= settings.warmup_steps)))
        metrics, sums = metrics | {"updates": updates}, []
        for done in range(0, max(1, updates), self._shape[0]):
            batches, count = replay.sample(random, self._shape), min(updates - done, self._shape[0])
            state, results = _learn(
                self._packed_algorithm, state, None if done else new, batches, count, clock
            )
            once, summed = unpacked(results)
            metrics |= once
            sums.append(summed)
        metrics |= {name: _overall([each[name] for each in sums]) for name in sums[0]}
        return state, one_row(metrics)


def batch_bytes(source: Source, settings: ReplaySettings) -> int:
    observation = sum(x.nbytes for x in jax.tree.leaves(source.blank()))
    return settings.batch_size * (2 * settings.frame_stack * observation + 64)


def _updates_by(steps: int, settings: ReplaySettings) -> int:
    # A hair over, so that a period such as 0.1 loses no update to rounding.
    return int(max(0, steps - settings.warmup_steps) / settings.update_every + 1e-6)


def _overall(pairs: list[np.ndarray]) -> Any:
    total, count = sum(pairs[1:], pairs[0])
    return total if total.dtype.kind == "i" else total / count if count else np.nan


@jit
def _key_of(state: Packed) -> PRNGKeyArray:
    return unpacked(state).key


@jit_side_by_side
def _learn(
    packed_algorithm: Packed,
    packed_state: Packed,
    new: Any,
    batches: Batch,
    count: Int[Array, ""],
    clock: Clock,
) -> tuple[Packed, Packed]:
    """With the round's metrics, then each of the updates' as its sum and how many had it."""
    algorithm, (state, key, envs) = unpacked(packed_algorithm), unpacked(packed_state)
    key, _, learn_key = round_keys(key)
    keys = jax.random.split(learn_key, len(batches.reward))
    state, once = algorithm.observe(state, new[0], new[1], clock) if new else (state, {})

    @jax.jit  # Traced once, for its shapes and for the loop.
    def update(state: Any, index: Array) -> tuple[Any, dict[str, Array]]:
        batch, key = jax.tree.map(lambda x: x[index], (batches, keys))
        learn = with_quick_products(algorithm.learn, algorithm.settings.precision)
        state, metrics = learn(state, batch, clock, key)
        return state, {
            name: jnp.where(jnp.isnan(x), 0, jnp.array([x, 1])) for name, x in metrics.items()
        }

    def add(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        state, pairs = update(carry[0], index)
        return state, jax.tree.map(jnp.add, carry[1], pairs)

    zeros = jax.tree.map(jnp.zeros_like, update.eval_shape(state, jnp.int32(0))[1])
    state, sums = jax.lax.fori_loop(jnp.int32(0), count, add, (state, zeros))
    once |= {DIVERGED: has_diverged(algorithm.behaviour(state))}
    return packed(TrainState(state, key, envs)), packed((once, sums))

"""The least time that a piece of work could take: its simulator's, and its arithmetic at peak."""

import itertools
import math
import timeit
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from dialects import MEMORY_SIZE
from measure import CORES
from workloads import Work

from anps.envs.actions import random_actions
from anps.envs.lookup import find
from anps.envs.protocols import DeviceSource, Source
from anps.training.compiled import jit

# (channels, kernel, stride)
_CONVOLUTIONS = {"atari": ((32, 8, 4), (64, 4, 2), (64, 3, 1)), "minatar": ((16, 3, 1),)}
_STEPS = 200


def floor_of(work: Work) -> tuple[float, float]:
    """Seconds a step for the simulator, and for the matrix products on every core."""
    source = find(work.env, {})
    copies = min(len(CORES), work.seeds if isinstance(source, DeviceSource) else work.num_envs)
    copies = 1 if source.family == "atari" else copies  # Its emulator has threads of its own.
    return _simulator(source, work.num_envs) / copies, 2 * _products(work, source) / peak()


@cache
def peak() -> float:
    """Float32 operations a second."""
    square, product = jnp.ones((1536, 1536)), jax.jit(jnp.matmul)
    return 2 * len(square) ** 3 / _least_seconds(lambda: product(square, square), 20)


def _least_seconds(function: object, repeats: int = 3) -> float:
    return min(timeit.repeat(lambda: jax.block_until_ready(function()), number=1, repeat=repeats))


def _simulator(source: Source, count: int) -> float:
    """With random actions, and no checks but those of a batched suite's adapter."""
    random, steps = np.random.default_rng(0), min(_STEPS, 20_000 // count)
    actions = np.array([random_actions(source.spaces, None, count, random) for _ in range(steps)])
    if isinstance(source, DeviceSource):
        keys = random.integers(2**32, size=(steps, count, 2), dtype=np.uint32)
        first = jit(source.env.reset)(keys[0])[0]
        play = jit(lambda *xs: jax.lax.scan(lambda it, x: source.env.step(x[0], it, x[1]), *xs))
        return _least_seconds(lambda: play(first, (keys, actions))) / steps / count
    if not source.make_one:
        envs = source.open(count, 1)
        envs.reset(range(count))
        return _least_seconds(lambda: [envs.step(row).reward for row in actions]) / steps / count
    env = source.make_one()
    env.reset(seed=0)

    def play_one() -> None:
        for action in actions[:, 0]:
            if any(env.step(action)[2:4]):
                env.reset()

    return _least_seconds(play_one) / steps


def _products(work: Work, source: Source) -> float:
    """Multiplications a step. A gradient costs two more passes, but only one of the first layer."""
    spaces = source.spaces
    shape, actions = spaces.observation.shape, spaces.reals or sum(spaces.choices)

    def layers(inputs: int, outputs: int) -> list[int]:
        widths = (inputs, *work.hidden, outputs)
        return [a * b for a, b in itertools.pairwise(widths)]

    def learning(*networks: list[int]) -> int:
        return sum(3 * sum(each) - each[0] for each in networks)

    actor, critic = layers(math.prod(shape), actions), layers(math.prod(shape), 1)
    if work.torso == "cnn":
        side, channels, shared = shape[1], min(shape), []
        for outputs, kernel, stride in _CONVOLUTIONS[source.family]:
            side = (side - kernel) // stride + 1
            shared.append(side**2 * kernel**2 * channels * outputs)
            channels = outputs
        shared += layers(side**2 * channels, actions + 1)
        return sum(shared) + work.epochs * learning(shared)
    if work.recurrent:
        gates = 3 * MEMORY_SIZE * (work.hidden[-1] + MEMORY_SIZE)
        actor, critic = [*actor, gates], [*critic, gates]
    if not work.batch_size:
        return sum(actor) + sum(critic) + work.epochs * learning(actor, critic)

    critic = layers(math.prod(shape) + actions, 1)
    fitting = sum(actor) + 2 * sum(critic) + learning(critic, critic)
    update = {
        "dqn": sum(actor) + learning(actor),
        "sac": fitting + learning(actor) + 4 * sum(critic),
        "td3": fitting + (learning(actor) + 2 * sum(critic)) / 2,
    }[work.algo]
    return sum(actor) + update * work.batch_size / work.update_every

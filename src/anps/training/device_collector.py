"""Rounds on environments that are JAX functions: many rounds in one compiled call."""

import time
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree, Shaped

from anps.algos.protocol import Algorithm, Metrics
from anps.envs.actions import action_decoder
from anps.envs.checks import EnvFault, fault_at
from anps.envs.observations import Observations
from anps.envs.protocols import DeviceEnv, Transition
from anps.maths.shares import all_shares, least_of_shares, own_share
from anps.networks.agent import Agent
from anps.networks.memory import Memory, forgetting
from anps.training.collector import Columns, OpenEpisodes, TrainState, learn, round_keys
from anps.training.compiled import jit, jit_once
from anps.training.devices import Devices, spread
from anps.training.lockstep import jit_in_lockstep, least_of_all, runs_in_step
from anps.training.packed import Packed, packed, unpacked

# Short enough for Ctrl-C and the display to feel immediate, long enough to hide Python's overhead.
_CALL_SECONDS = 0.2
# Python records runs in lockstep one by one, so more than this many get longer calls.
_RUNS_A_CALL = 4
_MOST_ROUNDS = 256
_CHECKED_FIELDS = ("observation", "reward", "next_observation")


class EnvsState(NamedTuple):
    inner: PyTree
    observation: Observations
    memory: Memory | None
    episodes: OpenEpisodes


class DeviceCollector:
    most_rounds = _MOST_ROUNDS

    def __init__(self, env: DeviceEnv, algorithm: Algorithm, devices: Devices) -> None:
        self._env = env
        self._advance = spread(devices, _advance, env)
        self._algorithm = algorithm
        self._packed_algorithm = jax.device_put(packed(algorithm))
        self._rounds = 1

    def initial(self, key: PRNGKeyArray) -> TrainState:
        return _initial(self._env, self._algorithm, key)

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        rounds, started = min(len(progress), self._rounds), time.perf_counter()
        padded = np.pad(progress, (0, _MOST_ROUNDS - len(progress)))
        state, buffers, done = self._advance(self._packed_algorithm, state, padded, rounds)
        rounds, seconds = int(done), _CALL_SECONDS * max(1, runs_in_step() / _RUNS_A_CALL)
        columns = {name: np.asarray(buffer)[:rounds] for name, buffer in buffers.items()}
        self._rounds = max(1, round(rounds * seconds / (time.perf_counter() - started)))
        self._raise_on_fault(columns.pop("first_bad"), steps_done)
        return state, columns

    def gather(self, state: Packed, steps_done: int) -> tuple[Packed, Transition, Any]:
        state, results = _gather(self._env, self._packed_algorithm, state)
        rollout, metrics = jax.tree.map(np.asarray, unpacked(results))
        self._raise_on_fault(metrics.pop("first_bad")[None], steps_done)
        return state, rollout, metrics

    def interrupt_episodes(self) -> None:
        """Nobody else can: the environments' state is a value."""

    def close(self) -> None:
        """There is nothing to release."""

    def _raise_on_fault(self, first_bad: Int[np.ndarray, "rounds fields"], steps_done: int) -> None:
        round_steps = self._algorithm.settings.round_steps
        for index in np.flatnonzero(first_bad.min(axis=1) < round_steps):
            step = steps_done + int(index) * round_steps + int(first_bad[index].min()) + 1
            field = _CHECKED_FIELDS[first_bad[index].argmin()].removeprefix("next_")
            fault = EnvFault(f"returned NaN or an infinity in its {field}")
            raise fault_at(f"At step {step:,}", fault)


def collect(
    env: DeviceEnv, agent: Agent, envs: EnvsState, steps: int, key: PRNGKeyArray
) -> tuple[EnvsState, Transition, Metrics]:
    shape = (steps, len(envs.episodes.returns))
    decode = action_decoder(env.spaces)
    noise_key, env_key = jax.random.split(key)

    def step_once(envs: EnvsState, chance: tuple[Array, Array]) -> tuple[EnvsState, Transition]:
        (inner, observation, memory, _), (noise, keys) = envs, chance
        action, log_prob, next_memory = agent.act(observation, memory, noise)
        inner, step = env.step(keys, inner, decode(action))
        next_memory = forgetting(next_memory, step.starts_episode)
        transition = Transition.of(observation, memory, action, log_prob, step)
        return EnvsState(inner, step.observation, next_memory, envs.episodes), transition

    chance = (agent.noise(noise_key, shape), jax.random.split(env_key, shape))
    own, rollout = jax.lax.scan(step_once, own_share(envs), own_share(chance, axis=1))
    envs, rollout = all_shares(own), all_shares(rollout, axis=1)
    episodes, metrics = envs.episodes.add(
        rollout.reward, jnp.ones_like(rollout.reward), rollout.ended
    )
    return envs._replace(episodes=episodes), rollout, metrics


def start_envs(env: DeviceEnv, agent: Agent, count: int, key: PRNGKeyArray) -> EnvsState:
    zeros = jnp.zeros(count, jnp.float32)
    inner, observation = env.reset(jax.random.split(key, count))
    return EnvsState(
        inner, observation, agent.blank_memory(observation), OpenEpisodes(zeros, zeros)
    )


@partial(jit_once, static_argnums=0)
def _initial(env: DeviceEnv, algorithm: Algorithm, key: PRNGKeyArray) -> TrainState:
    key, init_key, env_key = jax.random.split(key, 3)
    state = algorithm.init(env.spaces, init_key)
    envs = start_envs(env, algorithm.behaviour(state), algorithm.settings.num_envs, env_key)
    return TrainState(state, key, envs)


@jit_in_lockstep(static=1)
def _advance(
    env: DeviceEnv,
    packed_algorithm: Packed,
    packed_state: Packed,
    progress: Float[Array, " most_rounds"],
    rounds: Int[Array, ""],
) -> tuple[Packed, dict[str, Array], Int[Array, ""]]:
    """The number of rounds is data, so however a run is cut up, the same code computes it."""
    algorithm, state = unpacked(packed_algorithm), unpacked(packed_state)
    rounds = least_of_shares(least_of_all(rounds))

    @jax.jit  # Traced once, for its shapes and for the loop.
    def one_round(state: TrainState, progress: Array) -> tuple[TrainState, Metrics]:
        key, _, learn_key = round_keys(state.key)
        envs, rollout, episodes = _checked_rollout(env, algorithm, state)
        learned, metrics = learn(algorithm, state.algorithm, rollout, progress, learn_key)
        return TrainState(learned, key, envs), metrics | episodes

    def record(index: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        state, metrics = one_round(carry[0], progress[index])
        return state, jax.tree.map(lambda rows, row: rows.at[index].set(row), carry[1], metrics)

    row = one_round.eval_shape(state, progress[0])[1]
    buffers = jax.tree.map(lambda x: jnp.zeros((len(progress), *x.shape), x.dtype), row)
    state, buffers = jax.lax.fori_loop(0, rounds, record, (state, buffers))
    return packed(state), buffers, rounds


@partial(jit, static_argnums=0)
def _gather(env: DeviceEnv, algorithm: Packed, packed_state: Packed) -> tuple[Packed, Packed]:
    state = unpacked(packed_state)
    envs, *results = _checked_rollout(env, unpacked(algorithm), state)
    return packed(state._replace(envs=envs)), packed(results)


def _checked_rollout(
    env: DeviceEnv, algorithm: Algorithm, state: TrainState
) -> tuple[EnvsState, Transition, Metrics]:
    agent, steps = algorithm.behaviour(state.algorithm), algorithm.settings.rollout_steps
    key = round_keys(state.key)[1]
    envs, rollout, episodes = collect(env, agent, state.envs, steps, key)
    fields = [jax.tree.leaves(getattr(rollout, name)) for name in _CHECKED_FIELDS]
    first_bad = jnp.array([jnp.array([*map(_first_bad, parts)]).min() for parts in fields])
    return envs, rollout, episodes | {"first_bad": first_bad}


def _first_bad(field: Shaped[Array, "time envs ..."]) -> Int[Array, ""]:
    """The index of the first step that is not finite, or the number of steps if all are."""
    steps = field.shape[0] * field.shape[1]
    if not jnp.issubdtype(field.dtype, jnp.floating):
        return jnp.int32(steps)
    return jax.lax.cond(
        jnp.isfinite(field).all(),
        lambda: jnp.int32(steps),
        lambda: jnp.isfinite(field).reshape(steps, -1).all(axis=1).argmin().astype(jnp.int32),
    )

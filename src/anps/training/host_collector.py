"""Rounds on environments that step in Python: one compiled call a step, and one to learn."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from anps.algos.protocol import Algorithm
from anps.envs.actions import action_decoder
from anps.envs.checks import fault_at
from anps.envs.observations import Observations
from anps.envs.protocols import HostEnv, Transition
from anps.envs.spaces import Spaces
from anps.errors import UsageError
from anps.networks.memory import Memory, forgetting
from anps.training.collector import (
    Columns,
    OpenEpisodes,
    TrainState,
    learn,
    most_host_rounds,
    one_row,
    round_keys,
)
from anps.training.compiled import jit, jit_once, ready_to_act
from anps.training.devices import Devices, spread
from anps.training.hosts import from_every_host, own_part
from anps.training.packed import Packed, packed, unpacked
from anps.training.seeding import seeds_from


class HostCollector:
    def __init__(
        self, env: HostEnv, spaces: Spaces, algorithm: Algorithm, devices: Devices
    ) -> None:
        self._learn = spread(devices, _learn)
        self._own = own_part(algorithm.settings.num_envs)
        self.most_rounds = most_host_rounds(algorithm.settings)
        self._env = env
        self._spaces = spaces
        self._algorithm = algorithm
        self._packed_algorithm = jax.device_put(packed(algorithm))
        self._decode = action_decoder(spaces)
        self.interrupt_episodes()

    def initial(self, key: PRNGKeyArray) -> TrainState:
        return _initial(self._spaces, self._algorithm, key)

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        state, rollout, episodes = self.gather(state, steps_done)
        if jax.process_count() > 1:
            rollout, episodes = _of_all_hosts(rollout, episodes)
        state, metrics = self._learn(self._packed_algorithm, state, rollout, progress[0])
        return state, one_row(unpacked(metrics) | episodes)

    def interrupt_episodes(self) -> None:
        self._situation: tuple[Observations, Memory | None] | None = None
        self._lives = np.full(self._env.num_envs, np.nan)
        self._episodes = OpenEpisodes(np.zeros(self._env.num_envs), np.zeros(self._env.num_envs))

    def close(self) -> None:
        self._env.close()

    def gather(self, state: Packed, steps_done: int) -> tuple[Packed, Transition, Any]:
        steps = self._algorithm.settings.rollout_steps
        taken, is_real, lives = self._play(state, steps_done)
        with np.errstate(invalid="ignore"):  # No finished episode: a mean of NaN.
            self._episodes, metrics = self._episodes.add(
                taken.reward, is_real.astype(float), taken.ended & is_real
            )
        if self._algorithm.settings.end_on_life_loss:
            taken = self._with_life_losses(taken, lives)
        rollout = taken if is_real.all() else _without_fillers(taken, is_real, steps)
        return state, rollout._replace(reward=rollout.reward.astype(np.float32)), metrics

    def _play(
        self, state: Packed, steps_done: int
    ) -> tuple[Transition, Bool[np.ndarray, "time envs"], list[Any]]:
        """Step until every environment has made a rollout's worth of real transitions."""
        env, steps = self._env, self._algorithm.settings.rollout_steps
        agent, noises = self._agent_and_noises(state)
        # One flat list, since a tuple kept for each step would keep the garbage collector busy.
        record: list[Any] = []
        played = skipped = most_skipped = 0
        try:
            if self._situation is None:
                seeds = seeds_from(unpacked(state).key, self._algorithm.settings.num_envs)
                seen = env.reset(seeds[self._own])
                self._situation = seen, jax.device_get(unpacked(agent).blank_memory(seen))
            observation, memory = self._situation
            for noise in noises:
                choices, remembered = _act(agent, observation, memory, noise)
                # A copy, because keeping thousands of JAX buffers alive triples the call's cost.
                choices = np.array(choices)
                step = env.step(self._decode(choices[:, 1:]))
                record += (observation, memory, choices, *step)
                observation, played = step.observation, played + 1
                if remembered:
                    memory = forgetting(jax.tree.map(np.array, remembered), step.starts_episode)
                if step.filler is not None:
                    skipped = skipped + step.filler
                    most_skipped = np.max(skipped)
                if played - most_skipped == steps:
                    break
        except Exception as error:
            step_number = steps_done + (played + 1) * env.num_envs
            raise fault_at(f"At step {step_number:,}", error) from error
        self._situation = observation, memory

        width = len(record) // played
        *columns, _, fillers, lives = (record[at::width] for at in range(width))
        seen, memories, choices, *outcomes = map(_stacked, columns)
        is_index = isinstance(self._spaces.action, Discrete)
        actions = choices[..., 1].astype(np.int32) if is_index else choices[..., 1:]
        taken = Transition._make((seen, actions, choices[..., 0], *outcomes, memories))
        is_real = np.ones(taken.reward.shape, bool) if fillers[0] is None else ~np.array(fillers)
        return taken, is_real, lives

    def _agent_and_noises(self, state: Packed) -> tuple[Packed, Iterator[np.ndarray]]:
        """Fillers can make a rollout take more steps than one block of noise covers."""
        blocks = (_ready(self._packed_algorithm, state, block) for block in itertools.count(1))
        agent, first = next(blocks)
        later = (row for _, noise in blocks for row in np.asarray(noise)[:, self._own])
        return ready_to_act(agent), itertools.chain(np.asarray(first)[:, self._own], later)

    def _with_life_losses(self, taken: Transition, lives: list[Any]) -> Transition:
        if all(each is None for each in lives):
            raise UsageError('end_on_life_loss needs an environment that gives info["lives"].')
        unknown = np.full(self._env.num_envs, np.nan)
        counts = np.array([unknown if each is None else each for each in lives])
        # A game's last count says nothing of the next game's first.
        before = np.vstack([self._lives, np.where(taken.ended, np.nan, counts)])
        self._lives = before[-1]
        return taken._replace(terminated=taken.terminated | (counts < before[:-1]))


def _of_all_hosts(rollout: Transition, episodes: dict[str, Any]) -> tuple[Transition, Any]:
    rollouts, episodes = from_every_host((rollout, episodes))
    counts = episodes.pop("episodes")
    with np.errstate(invalid="ignore"):
        means = {name: np.nansum(x * counts) / counts.sum() for name, x in episodes.items()}
    return jax.tree.map(np.hstack, rollouts), means | {"episodes": counts.sum()}


def _stacked(steps: list[Any]) -> Any:
    if isinstance(steps[0], tuple):
        return jax.tree.map(lambda *parts: np.array(parts), *steps)
    return None if steps[0] is None else np.array(steps)


def _without_fillers(
    taken: Transition, is_real: Bool[np.ndarray, "time envs"], steps: int
) -> Transition:
    """The first `steps` real transitions of each environment."""
    times = np.argsort(~is_real, axis=0, kind="stable")[:steps]
    return jax.tree.map(lambda field: field[times, np.arange(is_real.shape[1])], taken)


@jit
def _ready(packed_algorithm: Packed, packed_state: Packed, block: int) -> tuple[Packed, Array]:
    algorithm, state = unpacked(packed_algorithm), unpacked(packed_state)
    agent, settings = algorithm.behaviour(state.algorithm), algorithm.settings
    key = jax.random.fold_in(round_keys(state.key)[1], block)
    return packed(agent), agent.noise(key, (settings.rollout_steps, settings.num_envs))


@jit
def _act(
    agent: Packed, observation: Observations, memory: Memory | None, noise: Array
) -> tuple[Float[Array, "envs size"], Memory | None]:
    """Each action after its log-probability, since a second result would slow the call."""
    actions, log_probs, memory = unpacked(agent).act(observation, memory, noise)
    return jnp.column_stack([log_probs, actions]), memory


@partial(jit_once, static_argnums=0)
def _initial(spaces: Spaces, algorithm: Algorithm, key: PRNGKeyArray) -> TrainState:
    key, init_key = jax.random.split(key)
    return TrainState(algorithm.init(spaces, init_key), key, None)


@jit
def _learn(
    algorithm: Packed, packed_state: Packed, rollout: Transition, progress: Float[Array, ""]
) -> tuple[Packed, Packed]:
    state = unpacked(packed_state)
    key, _, learn_key = round_keys(state.key)
    learned, metrics = learn(unpacked(algorithm), state.algorithm, rollout, progress, learn_key)
    return packed(TrainState(learned, key, None)), packed(metrics)

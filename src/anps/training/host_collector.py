"""Rounds on environments that step in Python: one compiled call a step, and one to learn."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from anps.algos.protocol import Algorithm, Metrics
from anps.envs.actions import action_decoder
from anps.envs.checks import fault_at
from anps.envs.observations import Observations
from anps.envs.protocols import HostEnv, Transition
from anps.envs.spaces import Spaces
from anps.errors import UsageError
from anps.networks.agent import Agent
from anps.networks.memory import Memory, forgetting
from anps.training.collector import Columns, OpenEpisodes, TrainState, learn
from anps.training.compiled import bind, jit
from anps.training.seeding import seeds_from


class HostCollector:
    most_rounds = 1

    def __init__(self, env: HostEnv, spaces: Spaces, algorithm: Algorithm) -> None:
        self._env = env
        self._spaces = spaces
        self._algorithm = algorithm
        self._decode = action_decoder(spaces)
        self.interrupt_episodes()

    def initial(self, key: PRNGKeyArray) -> TrainState:
        return _initial(self._spaces, self._algorithm, key)

    def advance(
        self, state: TrainState, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[TrainState, Columns]:
        state, rollout, episodes = self.gather(state, steps_done)
        state, metrics = _learn(self._algorithm, state, rollout, progress[0])
        return state, {name: np.asarray(x)[None] for name, x in (metrics | episodes).items()}

    def gather(self, state: TrainState, steps_done: int) -> tuple[TrainState, Transition, Any]:
        agent = self._algorithm.behaviour(state.algorithm)
        return state, *self.collect(agent, state.key, steps_done)

    def interrupt_episodes(self) -> None:
        self._situation: tuple[Observations, Memory | None] | None = None
        self._lives = np.full(self._env.num_envs, np.nan)
        self._episodes = OpenEpisodes(np.zeros(self._env.num_envs), np.zeros(self._env.num_envs))

    def close(self) -> None:
        self._env.close()

    def collect(self, agent: Agent, key: PRNGKeyArray, steps_done: int) -> tuple[Transition, dict]:
        steps = self._algorithm.settings.rollout_steps
        taken, is_real, lives = self._play(agent, key, steps_done)
        with np.errstate(invalid="ignore"):  # No finished episode: a mean of NaN.
            self._episodes, metrics = self._episodes.add(
                taken.reward, is_real.astype(float), taken.ended & is_real
            )
        if self._algorithm.settings.end_on_life_loss:
            taken = self._with_life_losses(taken, lives)
        rollout = taken if is_real.all() else _without_fillers(taken, is_real, steps)
        return rollout._replace(reward=rollout.reward.astype(np.float32)), metrics

    def _play(
        self, agent: Agent, key: PRNGKeyArray, steps_done: int
    ) -> tuple[Transition, Bool[np.ndarray, "time envs"], list[Any]]:
        """Step until every environment has made a rollout's worth of real transitions."""
        env, steps = self._env, self._algorithm.settings.rollout_steps
        act = bind(Agent.act, agent)
        transitions: list[Transition] = []
        fillers, lives, skipped, most_skipped = [], [], 0, 0
        try:
            if self._situation is None:
                observation = env.reset(seeds_from(np.asarray(key), env.num_envs))
                self._situation = observation, jax.device_get(agent.blank_memory(observation))
            observation, memory = self._situation
            for noise in _noise_rows(agent, key, (steps, env.num_envs)):
                # Copies, because keeping thousands of JAX buffers alive triples the call's cost.
                action, log_prob, remembered = act(observation, memory, noise)
                action, log_prob = np.array(action), np.array(log_prob)
                step = env.step(self._decode(action))
                transitions.append(Transition.of(observation, memory, action, log_prob, step))
                observation = step.observation
                if remembered:
                    memory = forgetting(jax.tree.map(np.array, remembered), step.starts_episode)
                lives.append(step.lives)
                if step.filler is not None:
                    fillers.append(step.filler)
                    skipped = skipped + step.filler
                    most_skipped = np.max(skipped)
                if len(transitions) - most_skipped == steps:
                    break
        except Exception as error:
            step_number = steps_done + (len(transitions) + 1) * env.num_envs
            raise fault_at(f"At step {step_number:,}", error) from error
        self._situation = observation, memory
        taken = Transition._make(map(_stacked, zip(*transitions, strict=True)))
        return taken, ~np.array(fillers) if fillers else np.ones(taken.reward.shape, bool), lives

    def _with_life_losses(self, taken: Transition, lives: list[Any]) -> Transition:
        if all(each is None for each in lives):
            raise UsageError('end_on_life_loss needs an environment that gives info["lives"].')
        unknown = np.full(self._env.num_envs, np.nan)
        counts = np.array([unknown if each is None else each for each in lives])
        # A game's last count says nothing of the next game's first.
        before = np.vstack([self._lives, np.where(taken.ended, np.nan, counts)])
        self._lives = before[-1]
        return taken._replace(terminated=taken.terminated | (counts < before[:-1]))


def _stacked(steps: tuple[Any, ...]) -> Any:
    if isinstance(steps[0], tuple):
        return jax.tree.map(lambda *parts: np.array(parts), *steps)
    return None if steps[0] is None else np.array(steps)


def _without_fillers(
    taken: Transition, is_real: Bool[np.ndarray, "time envs"], steps: int
) -> Transition:
    """The first `steps` real transitions of each environment."""
    times = np.argsort(~is_real, axis=0, kind="stable")[:steps]
    return jax.tree.map(lambda field: field[times, np.arange(is_real.shape[1])], taken)


def _noise_rows(agent: Agent, key: PRNGKeyArray, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    for block in itertools.count(1):
        yield from np.asarray(_noise(shape, agent, key, block))


@partial(jit, static_argnums=0)
def _noise(shape: tuple[int, int], agent: Agent, key: PRNGKeyArray, block: int) -> Array:
    return agent.noise(jax.random.fold_in(jax.random.split(key, 3)[1], block), shape)


@partial(jit, static_argnums=0)
def _initial(spaces: Spaces, algorithm: Algorithm, key: PRNGKeyArray) -> TrainState:
    key, init_key = jax.random.split(key)
    return TrainState(algorithm.init(spaces, init_key), key, None)


@jit
def _learn(
    algorithm: Algorithm, state: TrainState, rollout: Transition, progress: Float[Array, ""]
) -> tuple[TrainState, Metrics]:
    key, _, learn_key = jax.random.split(state.key, 3)
    learned, metrics = learn(algorithm, state.algorithm, rollout, progress, learn_key)
    return TrainState(learned, key, None), metrics

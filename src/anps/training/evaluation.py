"""Playing whole episodes with a fixed agent.

Episode i is seeded by its number and every episode is played to its end, so the result neither
favours short episodes nor depends on how many are played side by side.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from anps.envs.checks import EnvFault, fault_at
from anps.envs.protocols import DeviceEnv, DeviceSource, HostEnv, HostSource, Source, Step
from anps.envs.spaces import action_decoder
from anps.networks.agent import Agent
from anps.settings.run import DEFAULT_EPISODE_CAP, EvalSettings
from anps.training.compiled import bind, jit
from anps.training.seeding import Stream, key_for, seeds_from

_DEFAULT_SIDE_BY_SIDE = 32


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    """Each episode's undiscounted return, in the environment's own units."""
    lengths: list[int]
    capped: int
    """How many episodes had not ended after `max_steps`, and were stopped."""
    max_steps: int

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    def cap_notice(self, setting: str) -> str:
        return (
            f"{self.capped} of {len(self.returns)} evaluation episodes had not ended after "
            f"{self.max_steps:,} steps and were stopped. Set {setting} to change this cap."
        )


class _Tally(NamedTuple):
    """Of one episode in each environment, in NumPy or JAX."""

    returns: Any
    lengths: Any
    playing: Any

    @classmethod
    def start(cls, episodes: int, dtype: Any) -> "_Tally":
        return cls(np.zeros(episodes, dtype), np.zeros(episodes, np.int32), np.ones(episodes, bool))

    def add(self, step: Step) -> "_Tally":
        return _Tally(
            self.returns + step.reward * self.playing,
            self.lengths + self.playing,
            self.playing & ~(step.terminated | step.truncated),
        )


class Evaluator:
    """Plays the same episodes each time that it is called."""

    def __init__(self, source: Source, settings: EvalSettings) -> None:
        self._source = source
        self._settings = settings
        self._cap = settings.max_steps or max(source.time_limit or 0, DEFAULT_EPISODE_CAP)
        self._width = min(settings.episodes, settings.num_envs or _DEFAULT_SIDE_BY_SIDE)
        self._host: HostEnv | None = None
        if isinstance(source, HostSource):
            self._host = source.open(source.ready_made or self._width)
            self._width = self._host.num_envs

    def __call__(self, agent: Agent) -> Evaluation:
        episodes, tallies = self._settings.episodes, []
        for first in range(0, episodes, self._width):
            numbers = range(first, first + self._width)
            keys = np.stack([key_for(self._settings.seed, Stream.EPISODE, i) for i in numbers])
            tallies.append(self._play(agent, keys))
        returns, lengths, capped = (
            np.concatenate(x)[:episodes] for x in zip(*tallies, strict=True)
        )
        if not np.isfinite(returns).all():
            raise fault_at("In evaluation", EnvFault("returned NaN or an infinity in its reward"))
        return Evaluation(returns.tolist(), lengths.tolist(), int(capped.sum()), self._cap)

    def close(self) -> None:
        if self._host is not None:
            self._host.close()

    def _play(self, agent: Agent, keys: UInt32[np.ndarray, "envs 2"]) -> _Tally:
        sample = not self._settings.deterministic
        if isinstance(self._source, DeviceSource):
            return _play_on_device(self._source.env, sample, agent, keys, self._cap)
        assert self._host is not None
        choose = bind(_sampled if sample else _most_likely, agent)
        decode = action_decoder(self._source.spaces.action)
        tally, time = _Tally.start(len(keys), np.float64), 0
        try:
            observation = self._host.reset([seeds_from(key, 1)[0] for key in keys])
            while time < self._cap and tally.playing.any():
                step = self._host.step(decode(np.asarray(choose(observation, keys, time))))
                tally, observation, time = tally.add(step), step.observation, time + 1
        except Exception as error:
            raise fault_at(f"At step {time + 1:,} of an evaluation episode", error) from error
        return tally


@partial(jit, static_argnums=(0, 1))
def _play_on_device(
    env: DeviceEnv, sample: bool, agent: Agent, keys: PRNGKeyArray, cap: Int[Array, ""]
) -> _Tally:
    choose, decode = _sampled if sample else _most_likely, action_decoder(env.spaces.action)
    reset_keys, step_keys, noise_keys = jax.vmap(partial(jax.random.split, num=3), out_axes=1)(keys)

    def step_once(carry: tuple) -> tuple:
        state, observation, tally, time = carry
        action = decode(choose(agent, observation, noise_keys, time))
        state, step = env.step(_at_time(step_keys, time), state, action)
        return state, step.observation, tally.add(step), time + 1

    start = (*env.reset(reset_keys), _Tally.start(len(keys), np.float32), jnp.int32(0))
    return jax.lax.while_loop(lambda c: (c[3] < cap) & c[2].playing.any(), step_once, start)[2]


def _most_likely(agent: Agent, observations: Array, keys: PRNGKeyArray, time: Array) -> Array:
    return agent.policy(observations).mode()


def _sampled(agent: Agent, observations: Array, keys: PRNGKeyArray, time: Array) -> Array:
    noise: Float[Array, "envs size"] = jax.vmap(agent.noise, (0, None))(_at_time(keys, time), ())
    return agent.policy(observations).sample(noise)


def _at_time(keys: PRNGKeyArray, time: Array) -> PRNGKeyArray:
    return jax.vmap(jax.random.fold_in, (0, None))(keys, time)

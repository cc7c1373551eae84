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
from jaxtyping import Array, Int, PRNGKeyArray, UInt32

from anps.envs.actions import action_decoder
from anps.envs.checks import EnvFault, fault_at
from anps.envs.observations import Observations
from anps.envs.protocols import DeviceEnv, DeviceSource, HostEnv, HostSource, Source, Step
from anps.networks.agent import Agent
from anps.networks.memory import Memory
from anps.settings.run import DEFAULT_EPISODE_CAP, EvalSettings
from anps.training.compiled import bind
from anps.training.lockstep import jit_in_lockstep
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
            f"{self.max_steps:,} steps and were stopped. Set {setting} to change this cap. If the "
            "policy is stuck on a useless action, mask such actions or try `anps eval --sample`."
        )


class _Tally(NamedTuple):
    """Of one episode in each environment, in NumPy or JAX."""

    returns: Any
    lengths: Any
    playing: Any

    @classmethod
    def start(cls, episodes: int, dtype: Any) -> _Tally:
        return cls(np.zeros(episodes, dtype), np.zeros(episodes, np.int32), np.ones(episodes, bool))

    def add(self, step: Step) -> _Tally:
        return _Tally(
            self.returns + step.reward * self.playing,
            self.lengths + self.playing,
            self.playing & ~(step.terminated | step.truncated),
        )


class Evaluator:
    def __init__(
        self, source: Source, settings: EvalSettings, processes: int | None = None
    ) -> None:
        self._source = source
        self._settings = settings
        self.cap = episode_cap(settings.max_steps, source)
        self.shares_envs = source.is_live
        """Then playing interrupts any episodes of training."""
        batches = -(-settings.episodes // (settings.num_envs or _DEFAULT_SIDE_BY_SIDE))
        self._width = -(-settings.episodes // batches)  # Even, so few episodes are played in vain.
        self._host: HostEnv | None = None
        if isinstance(source, HostSource):
            self._host = source.open(source.ready_made or self._width, processes)
            self._width = self._host.num_envs

    def __call__(self, agent: Agent) -> Evaluation:
        """The same episodes each time."""
        return self.play(agent, self._settings.seed, self._settings.episodes, self.cap)

    def play(self, agent: Agent, seed: int, episodes: int, cap: int) -> Evaluation:
        tallies = []
        for first in range(0, episodes, self._width):
            numbers = range(first, first + self._width)
            keys = np.stack([key_for(seed, Stream.EPISODE, number) for number in numbers])
            tallies.append(self._play(agent, keys, cap))
        returns, lengths, capped = (
            np.concatenate(x)[:episodes] for x in zip(*tallies, strict=True)
        )
        if not np.isfinite(returns).all():
            raise fault_at("In evaluation", EnvFault("returned NaN or an infinity in its reward"))
        return Evaluation(returns.tolist(), lengths.tolist(), int(capped.sum()), cap)

    def close(self) -> None:
        if self._host is not None:
            self._host.close()

    def _play(self, agent: Agent, keys: UInt32[np.ndarray, "envs 2"], cap: int) -> _Tally:
        sample = not self._settings.deterministic
        if isinstance(self._source, DeviceSource):
            return _play_on_device(self._source.env, sample, agent, keys, cap)
        assert self._host is not None
        act, decode = bind(choose, agent), action_decoder(self._source.spaces)
        tally, time = _Tally.start(len(keys), np.float64), 0
        try:
            observation = self._host.reset([seeds_from(key, 1)[0] for key in keys])
            memory = agent.blank_memory(observation)
            while time < cap and tally.playing.any():
                actions, memory = act(observation, memory, keys if sample else None, time)
                step = self._host.step(decode(np.asarray(actions)))
                tally, observation, time = tally.add(step), step.observation, time + 1
        except Exception as error:
            raise fault_at(f"At step {time + 1:,} of an evaluation episode", error) from error
        return tally


def episode_cap(max_steps: int | None, source: Source) -> int:
    return max_steps or max(source.time_limit or 0, DEFAULT_EPISODE_CAP)


@jit_in_lockstep(static=2)
def _play_on_device(
    env: DeviceEnv, sample: bool, agent: Agent, keys: PRNGKeyArray, cap: Int[Array, ""]
) -> _Tally:
    decode = action_decoder(env.spaces)
    reset_keys, step_keys, noise_keys = jax.vmap(partial(jax.random.split, num=3), out_axes=1)(keys)

    def step_once(carry: tuple) -> tuple:
        time, tally, state, observation, memory = carry
        actions, memory = choose(agent, observation, memory, noise_keys if sample else None, time)
        state, step = env.step(_at_time(step_keys, time), state, decode(actions))
        return time + 1, tally.add(step), state, step.observation, memory

    state, observation = env.reset(reset_keys)
    tally = _Tally.start(len(keys), np.float32)
    start = (jnp.int32(0), tally, state, observation, agent.blank_memory(observation))
    return jax.lax.while_loop(lambda c: (c[0] < cap) & c[1].playing.any(), step_once, start)[1]


def choose(
    agent: Agent, seen: Observations, memory: Memory | None, keys: PRNGKeyArray | None, time: Array
) -> tuple[Array, Memory | None]:
    """Without keys, the most likely actions. No memory is reset: only first episodes count."""
    noise = None if keys is None else jax.vmap(agent.noise, (0, None))(_at_time(keys, time), ())
    actions, _, memory = agent.act(seen, memory, noise)
    return actions, memory


def _at_time(keys: PRNGKeyArray, time: Array) -> PRNGKeyArray:
    return jax.vmap(jax.random.fold_in, (0, None))(keys, time)

"""How likely a policy was to take each action of an episode."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from jaxtyping import Array, Float

from anps.datasets import Episode
from anps.envs.actions import real_ranges
from anps.envs.observations import blank
from anps.envs.spaces import Spaces
from anps.networks.agent import Agent
from anps.networks.likelihood import sent_log_prob
from anps.networks.memory import Memory
from anps.training.compiled import bind
from anps.training.policy import Policy

# Episodes are padded to whole blocks, so that one compilation serves every length.
_BLOCK = 64
_IMPOSSIBLE = -1e20


def has_probabilities(spaces: Spaces) -> bool:
    """Not if a Box's numbers are rounded to whole ones, which no density here describes."""
    boxes = [leaf.space for leaf in spaces.acted if isinstance(leaf.space, Box)]
    return all(np.issubdtype(box.dtype or float, np.floating) for box in boxes)


class Probabilities:
    """Densities are in the environment's own action units, and a bound has a probability."""

    def __init__(self, policy: Policy, *, deterministic: bool = False) -> None:
        self._low, self._high, self._units = real_ranges(policy.spaces)
        self._block = bind(_certain if deterministic else _sampled, policy.agent)
        self._memory = policy.agent.blank_memory(blank(policy.spaces, 1))

    def logs(self, episode: Episode) -> Float[np.ndarray, " time"]:
        steps, memory, blocks = len(episode.reward), self._memory, []
        for start in range(0, steps, _BLOCK):
            times = np.arange(start, start + _BLOCK).clip(max=steps - 1)[:, None]
            block = jax.tree.map(lambda x, at=times: x[at], (episode.observation, episode.action))
            memory, logs = self._block(memory, block, self._low, self._high)
            blocks.append(np.asarray(logs, np.float64)[:, 0])
        logs = np.concatenate(blocks)[:steps]
        if count := len(self._units):
            reals = episode.action[:, -count:]
            logs -= ((reals > self._low) & (reals < self._high)) @ np.log(self._units)
        return np.where(logs > _IMPOSSIBLE, logs, -np.inf)


def _over_time(
    measure: Any, agent: Agent, memory: Memory | None, block: Any, *limits: Array
) -> Any:
    def advance(memory: Memory | None, step: Any) -> tuple[Memory | None, Array]:
        policy, _, memory = agent(step[0], memory)
        return memory, measure(policy, step[1], *limits)

    return jax.lax.scan(advance, memory, block)


def _log_is_mode(policy: Any, actions: Array, *_: Array) -> Float[Array, " batch"]:
    return jnp.log((policy.mode() == actions).reshape(len(actions), -1).all(axis=1))


_sampled, _certain = (partial(_over_time, each) for each in (sent_log_prob, _log_is_mode))

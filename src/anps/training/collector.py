"""What the two collectors have in common."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from anps.algos.protocol import Algorithm, Metrics
from anps.envs.protocols import Transition
from anps.maths.programs import as_vector
from anps.maths.statistics import episode_sums
from anps.networks.agent import Agent
from anps.settings.algorithms import AlgorithmSettings
from anps.training.packed import Packed

Columns = dict[str, np.ndarray]
"""Metrics by name, one entry a round."""

DIVERGED = "diverged"
# Recording takes about as long as ten steps in Python, so it waits for up to this many.
_UNRECORDED_STEPS = 100


class TrainState(NamedTuple):
    """Everything that changes as a run goes on."""

    algorithm: PyTree
    key: PRNGKeyArray
    envs: PyTree
    """The environments' own state, where they have one that can be saved."""


class Rounds(Protocol):
    """Runs whole rounds of collecting and learning."""

    most_rounds: int
    """That may be run before any of them is recorded."""

    def initial(self, key: PRNGKeyArray) -> TrainState: ...

    def advance(
        self, state: Packed, progress: Float[np.ndarray, " rounds"], steps_done: int
    ) -> tuple[Packed, Columns]:
        """As many of these rounds as suit it, and at least one. The state is a `TrainState`."""

    def interrupt_episodes(self) -> None:
        """Someone else has stepped the environments."""

    def close(self) -> None: ...


class RoundsAround:
    """The base of rounds that differ from others only in how they advance."""

    def __init__(self, inner: Rounds) -> None:
        self.most_rounds, self.initial = inner.most_rounds, inner.initial
        self.interrupt_episodes, self.close = inner.interrupt_episodes, inner.close


class Collector(Rounds, Protocol):
    def gather(self, state: Packed, steps_done: int) -> tuple[Packed, Transition, Any]:
        """A round's rollout in NumPy, and the metrics of its episodes, with no learning."""


class OpenEpisodes(NamedTuple):
    """The return and length so far of each environment's episode, in NumPy or JAX."""

    returns: Any
    lengths: Any

    def add(self, rewards: Any, steps: Any, ended: Any) -> tuple[OpenEpisodes, dict[str, Any]]:
        finished_returns, returns = episode_sums(self.returns, rewards, ended)
        finished_lengths, lengths = episode_sums(self.lengths, steps, ended)
        count = ended.sum()
        return OpenEpisodes(returns, lengths), {
            "episodes": count,
            "behaviour_return": finished_returns.sum() / count,
            "behaviour_length": finished_lengths.sum() / count,
        }


def learn(
    algorithm: Algorithm,
    state: PyTree,
    rollout: Transition,
    progress: Float[Array, ""],
    key: PRNGKeyArray,
) -> tuple[PyTree, Metrics]:
    if algorithm.settings.clip_rewards:
        rollout = rollout._replace(reward=jnp.clip(rollout.reward, -1, 1))
    state, metrics = algorithm.update(state, rollout, progress, key)
    return state, metrics | {DIVERGED: has_diverged(algorithm.behaviour(state))}


def most_host_rounds(settings: AlgorithmSettings) -> int:
    return max(1, _UNRECORDED_STEPS // settings.round_steps)


def round_keys(key: PRNGKeyArray) -> PRNGKeyArray:
    """For the next round, for this one's collecting, and for its learning."""
    return jax.random.split(key, 3)


def one_row(metrics: dict[str, Any]) -> Columns:
    return {name: np.asarray(x)[None] for name, x in metrics.items()}


def joined(tables: list[Columns]) -> Columns:
    names = tables[0] if tables else []
    return {name: np.concatenate([table[name] for table in tables]) for name in names}


def has_diverged(agent: Agent) -> Bool[Array, ""]:
    return ~jnp.isfinite(as_vector(agent)).all()

"""The verified gate's memory: the last policy to pass a test, and the way back to it.

A test takes as many steps as several rounds do, so most of the inner algorithm's commits are only
provisional. They move the policy that its critic evaluates, and not the one that is deployed.
"""

from enum import Enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from anps.algos.protocol import Metrics, Wrapped, Wrapper
from anps.algos.rollouts import policy_distances, replayed
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.maths.paired import Gain
from anps.networks.agent import Agent


class Finding(Enum):
    BETTER = 1
    UNDECIDED = 0
    WORSE = -1


class History(NamedTuple):
    """What is needed to plan the next test, in Python or JAX. All zeros before the first."""

    episodes: Any
    steps: Any
    longest: Any
    """These three are of the latest test."""
    resumes_at: Any
    """The round by which training will have made up for it."""
    closed_at: Any
    """The length in rounds of the run whose last test has been made."""


class Setbacks(NamedTuple):
    """Since the deployed policy passed."""

    rejections: Int[Array, ""]
    """In a row, each of a candidate that did not clearly do better than the one before."""
    latest_gain: Float[Array, ""]
    retreats: Int[Array, ""]
    """The times that learning has gone back."""

    @classmethod
    def of(cls, rejections: int = 0, latest_gain: float = 0.0, retreats: int = 0) -> Setbacks:
        return cls(jnp.int32(rejections), jnp.float32(latest_gain), jnp.int32(retreats))


class Standing(NamedTuple):
    passed: Any
    """The inner algorithm's whole state, when its behaviour policy last passed."""
    setbacks: Setbacks
    history: History


class Verified(Wrapper):
    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Wrapped:
        inner, zero = self.inner.init(spaces, key), jnp.int32(0)
        history = History(zero, jnp.float32(0), *[zero] * 3)
        return Wrapped(inner, Standing(inner, Setbacks.of(), history))

    def deployed(self, state: Wrapped, *, finished: bool) -> Agent:
        return self.inner.behaviour(state.own.passed)

    def update(
        self, state: Wrapped, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Wrapped, Metrics]:
        """The distances are those of the commit that a test could now make."""
        inner, metrics = self.inner.update(state.inner, rollout, progress, key)
        old, seen = self.deployed(state, finished=False), rollout
        if old.is_recurrent:
            seen = replayed(old, rollout, tuple(x[0] for x in rollout.memory.hidden))[0]
        new = (self.inner.behaviour(inner), rollout)
        size = policy_distances("commit", (old, seen), new, jax.random.fold_in(key, 3))
        metrics["provisional_commit"] = metrics.pop("commit")
        return Wrapped(inner, state.own), metrics | size


def finding_of(gain: Gain) -> Finding:
    return Finding((gain.low > 0) - (gain.high < 0))


def after_test(
    state: Wrapped, gain: Gain, history: History, max_rejections: int
) -> tuple[Wrapped, bool]:
    """The new state, and whether learning has gone back to the deployed policy.

    The way to a better policy may lead through worse ones. So candidates that are catching up are
    left to go on, and each retreat doubles the rejections that the next one takes.
    """
    finding, before = finding_of(gain), state.own.setbacks
    if finding is Finding.BETTER:
        return Wrapped(state.inner, Standing(state.inner, Setbacks.of(), history)), False
    rejections, retreats = 0, int(before.retreats)
    if finding is Finding.WORSE:
        is_catching_up = jnp.float32(gain.low) > before.latest_gain
        rejections = 1 if is_catching_up else int(before.rejections) + 1
    goes_back = rejections >= max_rejections * 2**retreats
    setbacks = Setbacks.of(0 if goes_back else rejections, gain.mean, retreats + goes_back)
    inner = state.own.passed if goes_back else state.inner
    return Wrapped(inner, Standing(state.own.passed, setbacks, history)), goes_back

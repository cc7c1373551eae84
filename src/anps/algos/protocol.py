"""What the driver needs of an algorithm."""

from typing import Any, NamedTuple, Protocol

import equinox as eqx
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.networks.agent import Agent
from anps.settings.algorithms import AlgorithmSettings

Metrics = dict[str, Shaped[Array, ""]]


class Algorithm(Protocol):
    """Pure functions over one explicit state. The algorithm itself is a pytree of its settings."""

    @property
    def settings(self) -> AlgorithmSettings: ...

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Any: ...

    def behaviour(self, state: Any) -> Agent:
        """The agent that acts in the next rollout."""

    def update(
        self, state: Any, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Any, Metrics]:
        """Learn from a rollout, `progress` of the way through the run."""

    def deployed(self, state: Any, *, finished: bool) -> Agent:
        """The agent to evaluate and save."""


class Wrapped(NamedTuple):
    inner: Any
    own: Any = None


class Wrapper(eqx.Module):
    """The base of an algorithm that watches another. Subclasses supply `update`."""

    inner: Algorithm

    @property
    def settings(self) -> AlgorithmSettings:
        return self.inner.settings

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Wrapped:
        return Wrapped(self.inner.init(spaces, key))

    def behaviour(self, state: Wrapped) -> Agent:
        return self.inner.behaviour(state.inner)

    def deployed(self, state: Wrapped, *, finished: bool) -> Agent:
        return self.inner.deployed(state.inner, finished=finished)

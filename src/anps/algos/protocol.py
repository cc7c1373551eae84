"""What the driver needs of an algorithm."""

from typing import Any, Protocol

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

"""What the collectors need of an environment, whatever suite it comes from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from gymnasium.spaces import Discrete
from jaxtyping import Array, PRNGKeyArray, PyTree, Shaped
from numpy import ndarray

from anps.envs.spaces import Spaces, is_image


class Step(NamedTuple):
    """The result of one action in each environment of a batch."""

    reward: Any
    terminated: Any
    truncated: Any
    next_observation: Any
    """What the action led to, even where it ended the episode."""
    observation: Any
    """What to act on now: the start of a new episode where one ended."""
    filler: Any = None
    """Host only: where the environment ignored the action and reset, which is no transition."""
    lives: Any = None
    """Host only: the lives left after the action, and NaN where the game did not say."""


class Transition(NamedTuple):
    """What every collector gives every algorithm. A rollout's axes are (time, env, ...)."""

    observation: Any
    action: Any
    log_prob: Any
    """Of the action, under the policy that took it."""
    reward: Any
    terminated: Any
    truncated: Any
    next_observation: Any

    @classmethod
    def of(cls, observation: Any, action: Any, log_prob: Any, step: Step) -> "Transition":
        return cls(observation, action, log_prob, *step[:4])

    @property
    def ended(self) -> Any:
        return self.terminated | self.truncated


class DeviceEnv(Protocol):
    """A batch of environments as pure JAX functions. Hashable, so that compiled code is reused."""

    @property
    def spaces(self) -> Spaces: ...

    def reset(self, keys: PRNGKeyArray) -> tuple[PyTree, Shaped[Array, "envs ..."]]: ...

    def step(
        self, keys: PRNGKeyArray, state: PyTree, actions: Shaped[Array, "envs ..."]
    ) -> tuple[PyTree, Step]: ...


class HostEnv(Protocol):
    """A batch of environments that step in Python. Every array returned is the caller's own."""

    num_envs: int

    def reset(self, seeds: Sequence[int]) -> Shaped[ndarray, "envs ..."]: ...

    def step(self, actions: Shaped[ndarray, "envs ..."]) -> Step: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Source:
    """An environment that has been found and inspected."""

    name: str
    spaces: Spaces
    time_limit: int | None
    suite_family: str | None = field(default=None, kw_only=True)

    @property
    def family(self) -> str:
        """Which preset suits it."""
        if self.suite_family:
            return self.suite_family
        if is_image(self.spaces.observation):
            return "pixels"
        if not isinstance(self.spaces.action, Discrete):
            return "continuous"
        return "tabular" if isinstance(self.spaces.observation, Discrete) else "discrete"


@dataclass(frozen=True)
class DeviceSource(Source):
    env: DeviceEnv


@dataclass(frozen=True)
class HostSource(Source):
    open: Callable[[int], HostEnv]
    """Start this many environments."""
    check_count: Callable[[int], None]
    """Raise if `open` could not start this many."""
    ready_made: int | None = None
    """The number of environments, if the user passed them as a live object."""

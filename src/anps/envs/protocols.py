"""What the collectors need of an environment, whatever suite it comes from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Discrete
from jaxtyping import PRNGKeyArray, PyTree

from anps.envs.observations import Observations, blank
from anps.envs.spaces import Spaces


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

    @property
    def starts_episode(self) -> Any:
        """Where what the agent has seen before `observation` belongs to another episode."""
        ended = self.terminated | self.truncated
        return ended if self.filler is None else ended | self.filler


class Transition(NamedTuple):
    """What every collector gives every algorithm. A rollout's axes are (time, env, ...)."""

    observation: Any
    """With the action mask, if there is one."""
    action: Any
    log_prob: Any
    """Of the action, under the policy that took it."""
    reward: Any
    terminated: Any
    truncated: Any
    next_observation: Any
    memory: Any = None
    """What the policy remembered as it met `observation`, if it has a memory."""

    @classmethod
    def of(cls, seen: Any, memory: Any, action: Any, log_prob: Any, step: Step) -> Transition:
        return cls._make((seen, action, log_prob, *step[:4], memory))

    @property
    def ended(self) -> Any:
        return self.terminated | self.truncated


class DeviceEnv(Protocol):
    """A batch of environments as pure JAX functions. Hashable, so that compiled code is reused."""

    @property
    def spaces(self) -> Spaces: ...

    def reset(self, keys: PRNGKeyArray) -> tuple[PyTree, Observations]: ...

    def step(self, keys: PRNGKeyArray, state: PyTree, actions: Any) -> tuple[PyTree, Step]: ...


class HostEnv(Protocol):
    """A batch of environments that step in Python. Every array returned is the caller's own."""

    num_envs: int

    def reset(self, seeds: Sequence[int]) -> Observations: ...

    def step(self, actions: Any) -> Step: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Source:
    """An environment that has been found and inspected."""

    name: str
    spaces: Spaces
    time_limit: int | None
    suite_family: str | None = field(default=None, kw_only=True)

    def blank(self) -> Observations:
        """A batch of one observation, of the type in which this source gives them."""
        zeros = blank(self.spaces, 1)
        return zeros.astype(np.uint8) if self.suite_family == "minatar" else zeros

    @property
    def is_live(self) -> bool:
        """Whether it is the user's own object, which must stay in this process."""
        return bool(getattr(self, "ready_made", None))

    @property
    def family(self) -> str:
        """Which preset suits it."""
        if self.suite_family:
            return self.suite_family
        if self.spaces.has_images:
            return "pixels"
        if self.spaces.reals:
            return "continuous"
        return "tabular" if isinstance(self.spaces.observation, Discrete) else "discrete"


@dataclass(frozen=True)
class DeviceSource(Source):
    env: DeviceEnv


@dataclass(frozen=True)
class HostSource(Source):
    open: Callable[[int, int | None], HostEnv]
    """Start this many environments, in this many processes if it can. None leaves that to it."""
    check_count: Callable[[int], None]
    """Raise if `open` could not start this many."""
    ready_made: int | None = None
    """The number of environments, if the user passed them as a live object."""
    make_one: Callable[[], Env] | None = None
    """Gives an ordinary Gymnasium environment, where the source is made of those."""

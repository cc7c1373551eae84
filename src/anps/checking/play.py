"""A stretch of random play, in the first environment of a batch."""

import time
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from anps.envs.actions import random_actions
from anps.envs.checks import EnvFault, as_fault
from anps.envs.observations import Observations, parts_of
from anps.envs.protocols import HostEnv, Step
from anps.envs.spaces import Spaces

_MOST_STEPS = 20_000
_MOST_BYTES = 2**28


@dataclass
class Play:
    start: Observations = None
    steps: list[Step] = field(default_factory=list)
    fault: EnvFault | None = None
    step_seconds: float = 0.0

    def column(self, name: str) -> Any:
        """A field of `Step`, with time as its first axis."""
        return jax.tree.map(lambda *x: np.array(x), *(getattr(step, name) for step in self.steps))

    @property
    def lengths(self) -> np.ndarray:
        ends = [at for at, step in enumerate(self.steps, 1) if step.terminated or step.truncated]
        return np.diff([0, *ends])


def play(envs: HostEnv, spaces: Spaces, seed: int, seconds: float, most: int = _MOST_STEPS) -> Play:
    result, random, times = Play(), np.random.default_rng(seed), []
    deadline = np.inf
    try:
        observation = envs.reset(random.integers(2**30, size=envs.num_envs).tolist())
        result.start = _first(observation)
        most = min(most, _MOST_BYTES // sum(2 * x.nbytes for x in jax.tree.leaves(result.start)))
        while len(result.steps) < most and time.perf_counter() < deadline:
            actions = random_actions(spaces, parts_of(observation).mask, envs.num_envs, random)
            started = time.perf_counter()
            step = envs.step(actions)
            times.append(time.perf_counter() - started)
            deadline = min(deadline, time.perf_counter() + seconds)  # The first step may compile.
            observation = step.observation
            if step.filler is None or not step.filler[0]:
                result.steps.append(_first(step._replace(filler=None, lives=None)))
    except Exception as error:
        result.fault = as_fault(error)
    result.step_seconds = float(np.median(times or [0]))
    return result


def _first(batch: Any) -> Any:
    return jax.tree.map(lambda x: x[0].copy(), batch)

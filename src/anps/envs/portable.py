"""Making sure that a factory gives the same environment in another process.

A worker imports the user's modules afresh, so whatever the program had set in them is lost.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from anps.envs.actions import random_actions
from anps.envs.gymnasium_single import SerialEnvs, close_quietly
from anps.envs.observations import parts_of
from anps.envs.spaces import Spaces
from anps.errors import NotPortable, describe
from anps.processes import can_be_sent

Factory = Callable[[], gymnasium.Env]

_MOST_STEPS, _FEWEST_STEPS, _SECONDS = 15, 3, 0.2


class Probe(NamedTuple):
    outcomes: list[bytes]
    step_seconds: float


def probe(env: gymnasium.Env, spaces: Spaces, steps: int | None = None) -> Probe:
    """A few random steps, which are the same each time in a well seeded environment."""
    envs, random = SerialEnvs([env], spaces, owned=False), np.random.default_rng(0)
    outcomes: list[bytes] = []
    seconds: list[float] = []
    with suppress(Exception):  # Training will meet any fault again, and say where.
        observation = envs.reset([0])
        while len(seconds) < (steps or _MOST_STEPS):
            if not steps and len(seconds) >= _FEWEST_STEPS and sum(seconds) > _SECONDS:
                break
            actions = random_actions(spaces, parts_of(observation).mask, 1, random)
            started = time.perf_counter()
            step = envs.step(actions)
            seconds.append(time.perf_counter() - started)
            arrays = (*parts_of(observation).arrays, *step[:3])
            outcomes.append(hashlib.sha1(b"".join(x.tobytes() for x in arrays)).digest())
            observation = step.observation
    return Probe(outcomes, float(np.median(seconds or [0])))


class PortableFactory:
    def __init__(self, make: Factory, sample: gymnasium.Env, spaces: Spaces) -> None:
        self._make, self._spaces, self._checked_in = make, spaces, os.getpid()
        outcomes, self.step_seconds = probe(sample, spaces)
        repeats = probe(sample, spaces, len(outcomes)).outcomes == outcomes
        self._outcomes = outcomes if repeats else None

    def __call__(self) -> gymnasium.Env:
        if self._checked_in != os.getpid():
            self._require_the_same_here()
            self._checked_in = os.getpid()
        return self._make()

    def __getstate__(self) -> dict[str, Any]:
        """With the ids that the program has registered, which `make` may use."""
        specs = [x for x in gymnasium.registry.values() if not _is_built_in(x) and can_be_sent(x)]
        return vars(self) | {"_specs": specs}

    def _require_the_same_here(self) -> None:
        for spec in vars(self).get("_specs", []):
            gymnasium.registry.setdefault(spec.id, spec)
        try:
            env = self._make()
        except Exception as error:
            raise NotPortable(
                f"The environment can't be made in a worker process: {describe(error)}."
            ) from error
        outcomes = self._outcomes and probe(env, self._spaces, len(self._outcomes)).outcomes
        close_quietly(env)
        if outcomes != self._outcomes:
            raise NotPortable(
                "The environment behaves differently in a worker process, as it does if the "
                "program has changed a module or a class. Pass such values as env_kwargs."
            )


def _is_built_in(spec: Any) -> bool:
    return str(spec.entry_point).startswith(("gymnasium.", "ale_py."))

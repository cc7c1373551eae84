"""Checks on an ordinary Gymnasium environment itself, before an adapter has tidied its output."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.spaces import Box, MultiBinary
from gymnasium.utils import env_checker, passive_env_checker

from anps.checking.findings import Finding
from anps.envs.actions import one_of, random_actions
from anps.envs.gymnasium_single import SerialEnvs
from anps.envs.observations import parts_of
from anps.envs.protocols import HostEnv, HostSource, Source
from anps.envs.spaces import Spaces
from anps.training.on_host import open_one

_COMPARED_STEPS = 5
# Found above with more detail, or of no matter to anps.
_NOT_PASSED_ON = re.compile("within the observation space|expecting numpy array dtype")


class Watcher(gymnasium.Wrapper):
    """Notes the furthest value outside the bounds in each part of the observation."""

    def __init__(self, env: gymnasium.Env, spaces: Spaces) -> None:
        super().__init__(env)
        self._leaves = [x for x in spaces.observed if isinstance(x.space, Box | MultiBinary)]
        self._outside: dict[str, tuple[float, str]] = {}

    def reset(self, **options: Any) -> Any:
        return self._watch(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        return self._watch(self.env.step(action))

    def findings(self) -> Iterator[Finding]:
        for _, message in self._outside.values():
            fix = "Widen the space's bounds, or clip the observation to them."
            yield Finding("problem", "space", message, fix)

    def _watch(self, result: Any) -> Any:
        for leaf in self._leaves:
            # The adapter will name any other fault.
            with suppress(LookupError, TypeError, ValueError), np.errstate(all="ignore"):
                space, name = leaf.space, leaf.name("observation")
                low, high = (space.low, space.high) if isinstance(space, Box) else (0, 1)
                value, low, high = np.broadcast_arrays(leaf.within(result[0]), low, high)
                # Rounding is no fault.
                excess = np.maximum(low - 1.0 * value, 1.0 * value - high) - 1e-6 * np.abs(value)
                at = int(np.argmax(excess))
                if excess.flat[at] > self._outside.get(name, (0.0, ""))[0]:
                    self._outside[name] = (
                        excess.flat[at],
                        (
                            f"The {name} was outside its space: entry {at} was "
                            f"{value.flat[at]:.7g}, "
                            f"and the bounds are {low.flat[at]:.7g} and {high.flat[at]:.7g}."
                        ),
                    )
        return result


def watched(source: Source) -> tuple[Watcher | None, HostEnv]:
    if not (isinstance(source, HostSource) and source.make_one):
        return None, open_one(source)
    watcher = Watcher(source.make_one(), source.spaces)
    return watcher, SerialEnvs([watcher], source.spaces, owned=not source.ready_made)


def of_generators(source: Source) -> Iterator[Finding]:
    """Whether a seed also fixes the next episode, even while another copy is being played."""
    if not (isinstance(source, HostSource) and source.make_one) or source.ready_made:
        return
    spaces = source.spaces

    def second_episode(envs: HostEnv, other: HostEnv | None = None) -> list[np.ndarray]:
        envs.reset([0])
        if other:
            other.reset([1])
        seen, random = [envs.reset([None])], np.random.default_rng(0)  # type: ignore[list-item]
        for _ in range(_COMPARED_STEPS):
            step = envs.step(random_actions(spaces, parts_of(seen[-1]).mask, 1, random))
            seen += [step.reward, step.observation]
        return jax.tree.leaves(seen)

    with closing(open_one(source)) as envs, closing(open_one(source)) as other, suppress(Exception):
        first, again, disturbed = (second_episode(envs, x) for x in (None, None, other))
        fix = "Call super().reset(seed=seed) in reset, and draw only from self.np_random."
        if not all(map(np.array_equal, first, again, strict=True)):
            yield Finding("problem", "seed", "A seed fixes one episode, but not the next.", fix)
        elif not all(map(np.array_equal, first, disturbed, strict=True)):
            message = "Copies share a random generator, so seeding one changes the others."
            yield Finding("problem", "seed", message, fix)


def by_gymnasium(source: Source) -> list[Finding]:
    """Gymnasium's checks one by one, since `check_env` would send actions that a mask forbids."""
    if not (isinstance(source, HostSource) and source.make_one):
        return []
    env = source.make_one()
    with closing(SerialEnvs([env], source.spaces, owned=not source.ready_made)) as envs:

        def one_step() -> None:
            mask, random = parts_of(envs.reset([0])).mask, np.random.default_rng(0)
            action = one_of(random_actions(source.spaces, mask, 1, random), 0)
            passive_env_checker.env_step_passive_checker(env, action)

        tests: list[Callable[[], Any]] = [
            partial(env_checker.check_reset_return_type, env),
            partial(env_checker.check_reset_options, env.unwrapped),
            partial(passive_env_checker.env_reset_passive_checker, env),
            one_step,
        ]
        messages = dict.fromkeys(message for test in tests for message in _complaints(test))
    fix = "anps can train on it as it is, but other libraries may not."
    kept = (message for message in messages if not _NOT_PASSED_ON.search(message))
    return [Finding("warning", "gymnasium", f"Gymnasium's checker: {x}", fix) for x in kept]


def _complaints(test: Callable[[], Any]) -> list[str]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            test()
            failures = []
        except Exception as error:
            failures = [str(error)]
    texts = [str(warning.message) for warning in caught if "WARN: " in str(warning.message)]
    return [re.sub(r"\x1b\[\d+m|WARN: ", "", text) for text in texts + failures]

"""Inspecting an ordinary Gymnasium environment, and opening copies of it."""

import copy
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np

from anps.envs import checks
from anps.envs.actions import one_of, random_actions
from anps.envs.gymnasium_single import SerialEnvs, close_quietly, mask_in
from anps.envs.masks import MASK_METHOD
from anps.envs.parallel import ParallelEnvs
from anps.envs.portable import Factory, PortableFactory
from anps.envs.protocols import HostEnv, HostSource
from anps.envs.spaces import Spaces, supported
from anps.errors import NotPortable, UsageError, describe
from anps.machine import usable_cores
from anps.processes import can_be_sent

# A step loses about 0.1 ms to talking with another process. A user's own environment must save
# more than MuJoCo's, since it may depend on something in this process that a worker lacks.
_LEAST_SAVING_SECONDS, _LEAST_MUJOCO_SAVING_SECONDS = 5e-4, 2e-4


def from_factory(name: str, make: Factory, sample: gymnasium.Env) -> HostSource:
    """A source that calls `make` for each environment. `sample`, one of them, is closed."""
    try:
        spaces, time_limit = _inspect(sample)
        portable = PortableFactory(make, sample, spaces)
    finally:
        close_quietly(sample)
    is_mujoco = type(sample.unwrapped).__module__.startswith("gymnasium.envs.mujoco")
    least_saving = _LEAST_MUJOCO_SAVING_SECONDS if is_mujoco else _LEAST_SAVING_SECONDS
    opener = partial(_open_anywhere, portable, spaces, least_saving)
    return HostSource(name, spaces, time_limit, opener, checks.check_count, make_one=make)


def from_instance(name: str, env: gymnasium.Env) -> HostSource:
    """A source that steps the user's own object, and copies it only if more are asked for."""
    spaces, time_limit = _inspect(env)
    opener, check = partial(_open_copies, env, spaces), partial(_check_copies, env)
    return HostSource(name, spaces, time_limit, opener, check, ready_made=1, make_one=lambda: env)


def _inspect(env: gymnasium.Env) -> tuple[Spaces, int | None]:
    spaces = supported(getattr(env, "observation_space", None), getattr(env, "action_space", None))
    if spaces.choices and not spaces.mask_source:
        if env.has_wrapper_attr(MASK_METHOD) and callable(env.get_wrapper_attr(MASK_METHOD)):
            spaces = replace(spaces, mask_source="method")
        elif _has_mask_in_info(env, spaces):
            spaces = replace(spaces, mask_source="info")
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            return spaces, env._max_episode_steps  # `spec` has it only for registered ids.
        env = env.env
    return spaces, None


def _has_mask_in_info(env: gymnasium.Env, spaces: Spaces) -> bool:
    with suppress(Exception):  # Training will meet any fault again, and say where.
        if mask_in(env.reset(seed=0)[1]) is not None:
            return True
        action = one_of(random_actions(spaces, None, 1, np.random.default_rng(0)), 0)
        return mask_in(env.step(action)[4]) is not None
    return False


def _open_anywhere(
    make: PortableFactory, spaces: Spaces, least_saving: float, count: int, asked: int | None
) -> HostEnv:
    open_some = partial(_open_new, make, spaces)
    processes = min(count, asked or len(usable_cores()))
    saving = make.step_seconds * (count - -(-count // processes))
    if processes > 1 and (asked or (saving > least_saving and can_be_sent(make))):
        try:
            return ParallelEnvs(open_some, count, processes)
        except NotPortable as error:
            if asked:
                raise
            logging.getLogger("anps").warning(f"{error} Every copy stays in this process.")
    return open_some(count)


def _open_new(make: Factory, spaces: Spaces, count: int) -> SerialEnvs:
    try:
        return SerialEnvs([make() for _ in range(count)], spaces, owned=True)
    except NotPortable:
        raise
    except Exception as error:
        raise checks.fault_at(f"As {count} copies of it were being made", error) from error


def _open_copies(env: gymnasium.Env, spaces: Spaces, count: int, _: int | None) -> SerialEnvs:
    if count == 1:
        return SerialEnvs([env], spaces, owned=False)
    return _open_new(partial(copy.deepcopy, env), spaces, count)


def _check_copies(env: gymnasium.Env, count: int) -> None:
    if count == 1:
        return
    checks.check_count(count)
    advice = "Pass a function that makes a new environment each time, or leave num_envs unset."
    if isinstance(env.unwrapped, gymnasium.utils.EzPickle):
        raise UsageError(f"Copies of this environment would lose any changes made to it. {advice}")
    try:
        copy.deepcopy(env)
    except Exception as error:
        raise UsageError(f"The environment can't be copied: {describe(error)}. {advice}") from error

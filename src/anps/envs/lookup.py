"""From whatever the user calls an environment to a `Source`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from anps.envs import (
    brax_suite,
    four_rooms,
    gymnasium_single,
    gymnasium_sources,
    gymnasium_vector,
    user_code,
)
from anps.envs.gymnasium_make import make_registered
from anps.envs.protocols import Source
from anps.envs.suites import SUITES
from anps.errors import UsageError, describe, missing_extra, suggest


def find(env: Any, kwargs: Mapping[str, Any]) -> Source:
    """`env` is an id, a reference to code, a class or function, or an environment itself."""
    try:
        if isinstance(env, str):
            return _from_text(env.strip(), kwargs)
        label = f"<{getattr(env, '__name__', type(getattr(env, 'unwrapped', env)).__name__)}>"
        return _from_object(label, env, kwargs)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Can't create the environment: {describe(error)}.") from error


def known_ids() -> dict[str, list[str]]:
    """The ids of each installed suite."""
    prefixed = {prefix: suite.ids() for prefix, suite in SUITES.items() if suite.is_installed}
    # ale-py also registers 400 older names of its games.
    bare = sorted(
        id for id, spec in gymnasium.registry.items() if "ale_py" not in str(spec.entry_point)
    )
    return {"anps": [four_rooms.NAME], "Gymnasium": bare} | prefixed


def _from_text(name: str, kwargs: Mapping[str, Any]) -> Source:
    if user_code.is_python_object(name):
        raise UsageError(
            f"This run's environment was the Python object {name}. Pass it again: env= in Python, "
            "or FILE.py:NAME on the command line (--env for resume and eval)."
        )
    if name == four_rooms.NAME:
        return _from_object(name, four_rooms.FourRooms, kwargs)
    prefix, slash, _ = name.partition("/")
    if slash and prefix in SUITES and ":" not in name:
        return SUITES[prefix].find(name, kwargs)
    if name.endswith(".py"):
        raise UsageError(f"Name the class or function in the file too, as in {name}:MyEnv.")
    if ":" not in name:
        return _from_gymnasium_id(name, name, kwargs)

    name = user_code.absolute(name)
    place, _, attribute = name.rpartition(":")
    module = user_code.load_module(place)
    if attribute in gymnasium.registry and not hasattr(module, attribute):
        return _from_gymnasium_id(name, attribute, kwargs)
    return _from_object(name, user_code.load_attribute(module, place, attribute), kwargs)


def _from_gymnasium_id(name: str, env_id: str, kwargs: Mapping[str, Any]) -> Source:
    try:
        sample = make_registered(env_id, kwargs)
    except gymnasium.error.DependencyNotInstalled as error:
        if "mujoco" in str(error).lower():
            raise missing_extra(env_id, "mujoco") from None
        raise UsageError(str(error)) from None
    except gymnasium.error.DeprecatedEnv as error:
        raise UsageError(str(error)) from None
    except gymnasium.error.UnregisteredEnv:
        hint = (
            suggest(env_id, [four_rooms.NAME, *gymnasium.registry])
            or " `anps list` shows the known ones."
        ) + f" If a package registers it, name that too, as in package:{env_id}."
        if env_id.endswith("-MinAtar"):
            hint = f" Did you mean 'gymnax/{env_id}'?"
        if "NoFrameskip" in env_id:
            hint = f" Did you mean 'ALE/{env_id.partition('NoFrameskip')[0]}-v5'?"
        raise UsageError(f"There is no environment '{env_id}'.{hint}") from None
    # By its spec, not its id: a worker process lacks the ids that the user has registered.
    assert sample.unwrapped.spec is not None
    make = partial(make_registered, gymnasium.spec(sample.unwrapped.spec.id), kwargs)
    return gymnasium_sources.from_factory(name, make, sample)


def _from_object(name: str, thing: Any, kwargs: Mapping[str, Any]) -> Source:
    if isinstance(thing, type) or (callable(thing) and not hasattr(thing, "step")):
        return _from_factory(name, partial(thing, **kwargs))
    return _from_instance(name, thing, kwargs)


def _from_factory(name: str, make: Callable[[], Any]) -> Source:
    made = make()
    if isinstance(made, VectorEnv) or not isinstance(made, gymnasium.Env):
        return _from_instance(name, made, {})
    second = make()
    if second.unwrapped is made.unwrapped:  # As with `lambda: env`.
        return _from_instance(name, made, {})
    gymnasium_single.close_quietly(second)
    return gymnasium_sources.from_factory(name, make, made)


def _from_instance(name: str, env: Any, kwargs: Mapping[str, Any]) -> Source:
    env, params = env if isinstance(env, tuple) and len(env) == 2 else (env, None)
    if hasattr(env, "step_env"):
        return SUITES["gymnax"].adapter().from_instance(name, env, kwargs, params)
    if hasattr(env, "action_size") and not hasattr(env, "action_space"):
        return brax_suite.from_instance(name, env, kwargs)
    if hasattr(env, "all_env_ids"):
        raise UsageError(
            "A pool that has been made can't be seeded again. Pass its id, such as "
            "'envpool/Hopper-v5', and its arguments as env_kwargs."
        )
    if not isinstance(env, gymnasium.Env | VectorEnv | four_rooms.FourRooms):
        raise UsageError(
            f"{name} gives a {type(env).__name__}, which is not an environment. "
            "Subclass gymnasium.Env."
        )
    if kwargs:
        raise UsageError("env_kwargs can't change an environment that has already been made.")
    if isinstance(env, four_rooms.FourRooms):
        return four_rooms.as_source(name, env)
    if isinstance(env, VectorEnv):
        return gymnasium_vector.from_vector(name, env)
    return gymnasium_sources.from_instance(name, env)

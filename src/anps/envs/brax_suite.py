"""Brax's environments, and any others with its interface, such as MuJoCo Playground's.

Brax's own wrappers lose each episode's last observation and return to one first state for ever,
so the time limit and the resets are done here.
"""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from anps.envs.lanes import vmap_in_lanes
from anps.envs.mujoco_notices import mujoco_notices_logged
from anps.envs.protocols import DeviceSource, Step
from anps.envs.restarts import restart_ended, strongly_typed
from anps.envs.spaces import Spaces
from anps.errors import UsageError
from anps.machine import has_accelerator

_DEFAULT_EPISODE_LENGTH = 1000
_WITHOUT_POSITIONAL = {"swimmer"}
_BACKENDS_FOR_LANES = {"positional", "spring"}
_TRAINING_WRAPPERS = {"AutoResetWrapper", "BraxAutoResetWrapper", "EpisodeWrapper", "VmapWrapper"}


class BraxState(NamedTuple):
    inner: PyTree
    time: Int[Array, " envs"]


class BraxEnvs:
    def __init__(self, env: Any, time_limit: int) -> None:
        self._env = env
        self._time_limit = time_limit
        in_lanes = getattr(env, "backend", None) in _BACKENDS_FOR_LANES
        vmap: Any = vmap_in_lanes if in_lanes and not has_accelerator() else jax.vmap
        # Traced once each, though training and evaluation both call them.
        self._reset, self._step = vmap(jax.jit(env.reset)), vmap(jax.jit(env.step))

    @cached_property
    def spaces(self) -> Spaces:
        observations = jax.eval_shape(self.reset, np.zeros((1, 2), np.uint32))[1]
        return Spaces(
            Box(-np.inf, np.inf, observations.shape[1:]), Box(-1, 1, (self._env.action_size,))
        )

    def reset(self, keys: PRNGKeyArray) -> tuple[BraxState, Float[Array, "envs size"]]:
        inner = strongly_typed(self._reset(keys))
        return BraxState(inner, jnp.zeros(len(keys), jnp.int32)), _observation(inner)

    def step(
        self, keys: PRNGKeyArray, state: BraxState, actions: Float[Array, "envs actions"]
    ) -> tuple[BraxState, Step]:
        inner, time = strongly_typed(self._step(state.inner, actions)), state.time + 1
        terminated, truncated = inner.done.astype(bool), time >= self._time_limit
        reached = _observation(inner)
        state, observation = restart_ended(
            self.reset, keys, terminated | truncated, (BraxState(inner, time), reached)
        )
        reward = inner.reward.astype(jnp.float32)
        return state, Step(reward, terminated, truncated, reached, observation)

    def render(self, state: BraxState) -> np.ndarray:
        """The first environment."""
        first = jax.tree.map(lambda x: x[0], state.inner)
        return self._env.render([getattr(first, "pipeline_state", first)])[0]


def from_id(name: str, env_id: str, kwargs: Mapping[str, Any]) -> DeviceSource:
    from brax import envs

    # Many times faster than Brax's default, and the one that published results use.
    defaults = {} if env_id in _WITHOUT_POSITIONAL else {"backend": "positional"}
    kwargs = defaults | dict(kwargs)
    limit = {key: kwargs.pop(key) for key in {"episode_length"} & {*kwargs}}
    with warnings.catch_warnings(), mujoco_notices_logged():
        warnings.filterwarnings("ignore", "Brax System")  # That its physics is not maintained.
        return from_instance(name, envs.get_environment(env_id, **kwargs), limit)


def from_instance(name: str, env: Any, kwargs: Mapping[str, Any]) -> DeviceSource:
    for key in kwargs.keys() - {"episode_length"}:
        raise UsageError(f"env_kwargs can't set '{key}' once the environment has been made.")
    _require_unwrapped(env)
    own_limit = getattr(env, "_config", {}).get("episode_length", _DEFAULT_EPISODE_LENGTH)
    time_limit = kwargs.get("episode_length", own_limit)
    if not (isinstance(time_limit, int) and 1 <= time_limit < 2**31):
        raise UsageError(f"episode_length can't be {time_limit!r}: it should be a count of steps.")
    adapter = BraxEnvs(env, time_limit)
    return DeviceSource(name, adapter.spaces, time_limit, adapter, suite_family="brax")


def registered_ids() -> list[str]:
    from brax import envs

    return list(envs._envs)


def _require_unwrapped(env: Any) -> None:
    while env is not None:
        if type(env).__name__ in _TRAINING_WRAPPERS:
            raise UsageError(
                f"anps batches and resets Brax environments itself, so leave out the "
                f"{type(env).__name__}: use brax.envs.get_environment, not create or wrap."
            )
        env = vars(env).get("env")


def _observation(state: Any) -> Float[Array, "envs size"]:
    """Playground's robots keep what a real one could sense under "state"."""
    if not isinstance(state.obs, Mapping):
        return state.obs.astype(jnp.float32)
    if "state" not in state.obs:
        raise UsageError(f"The observation has the parts {sorted(state.obs)}, and no 'state'.")
    return state.obs["state"].astype(jnp.float32)

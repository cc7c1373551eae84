"""`gymnasium.make`, without the side effects that training does not want."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

log = logging.getLogger("anps")


def make_registered(env: str | EnvSpec, kwargs: Mapping[str, Any]) -> gymnasium.Env:
    spec = gymnasium.registry.get(env) if isinstance(env, str) else env
    is_mujoco = spec and str(spec.entry_point).startswith("gymnasium.envs.mujoco")
    with _mujoco_notices_logged() if is_mujoco and find_spec("mujoco") else nullcontext():
        # anps checks every step itself, so Gymnasium's checker would only repeat the work.
        return gymnasium.make(env, **{"disable_env_checker": True, **kwargs})


@contextmanager
def _mujoco_notices_logged() -> Iterator[None]:
    """MuJoCo finds deprecated syntax in Gymnasium's models, and for every copy of one it would
    print a warning and write MUJOCO_LOG.TXT into the working directory."""
    import mujoco

    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(
        lambda text: (log.debug if "deprecated" in text else log.warning)(text)
    )
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)

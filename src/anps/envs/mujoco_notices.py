"""Keeping MuJoCo's notices about other people's models out of the user's way."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("anps")


@contextmanager
def mujoco_notices_logged() -> Iterator[None]:
    """MuJoCo finds deprecated syntax in the suites' models, and for every copy of one it would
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

"""Recording a policy as a GIF or an MP4, with no display."""

import importlib.util
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from ctypes.util import find_library
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

from anps.envs.checks import fault_at
from anps.envs.lookup import find
from anps.envs.observations import parts_of
from anps.envs.protocols import Source
from anps.envs.spaces import require_playable
from anps.errors import UsageError, missing_extra
from anps.runs.store import Folder, PathLike
from anps.settings.run import VideoSettings
from anps.shipping.pictures import Camera
from anps.training.episodes import Player
from anps.training.on_host import open_one
from anps.training.policy import Policy, require_policy

_USUAL_FPS = 30
_FASTEST_GIF = 50  # Browsers slow down any that is faster.
_LARGEST_GIF_PIXELS = 10**9  # All of a GIF's frames are held in memory.

log = logging.getLogger("anps")


def video(policy: Policy, env: Any, out: PathLike, **options: Any) -> dict[str, Any]:
    """Play episodes and record them in `out`, a .gif or an .mp4.

    `options` are `episodes` (1), `seed`, `deterministic`, `max_steps` (1,000), `fps` and
    `env_kwargs`. Returns `video`, `frames` and `returns`.
    """
    settings, out = VideoSettings.parse_strictly(options), Path(out).expanduser()
    require_policy(policy, "video")
    if out.suffix not in (".gif", ".mp4"):
        raise UsageError(f"Name the video {out.stem or 'video'}.gif or .mp4.")
    if not importlib.util.find_spec("imageio_ffmpeg" if out.suffix == ".mp4" else "imageio"):
        raise missing_extra("Recording", "video")
    _draw_off_screen()
    source = _drawing_source(env, settings.env_kwargs)
    require_playable(policy.spaces, source.spaces)
    returns: list[float] = []
    with warnings.catch_warnings(), ExitStack() as stack:
        # Starting ffmpeg forks, but runs no JAX in the child.
        warnings.filterwarnings("ignore", r"os\.fork\(\)|.*render_mode")
        envs = stack.enter_context(closing(open_one(source)))
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        fps = settings.fps or getattr(envs, "frames_a_second", None) or _USUAL_FPS
        draft = Path(scratch, out.name)
        count = _encode(_frames(policy, source, envs, settings, returns), draft, fps)
        Folder(out.parent).write(out.name, draft.read_bytes())
    return {"video": str(out), "frames": count, "returns": returns}


def _draw_off_screen() -> None:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # Under "dummy", some draw nothing.
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        for backend, library in {"egl": "EGL", "osmesa": "OSMesa"}.items():
            if find_library(library):
                os.environ.setdefault("MUJOCO_GL", backend)


def _drawing_source(env: Any, kwargs: Mapping[str, Any]) -> Source:
    with suppress(UsageError), warnings.catch_warnings():  # Not all of them take a render mode.
        warnings.filterwarnings("ignore", ".*render_mode")
        return find(env, {**kwargs, "render_mode": "rgb_array"})
    return find(env, kwargs)


def _frames(
    policy: Policy, source: Source, envs: Any, settings: VideoSettings, returns: list[float]
) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
    """Each episode's frames in turn. Its return is added to `returns`."""
    player = Player(policy, envs, settings.seed, deterministic=settings.deterministic)
    camera = Camera(envs, source.spaces)
    for episode in range(settings.episodes):
        returns.append(0.0)
        try:
            player.start(episode)
            for _ in range(settings.max_steps):
                yield camera.picture(parts_of(player.observation).arrays)
                step = player.step()
                returns[-1] += float(step.reward[0])
                if step.ended[0]:
                    break
            else:
                log.warning(f"An episode was cut at {settings.max_steps:,} steps. See max_steps.")
        except UsageError:
            raise
        except Exception as error:
            raise fault_at("While it was being recorded", error) from error
    for notice in camera.notices():
        log.warning(notice)


def _encode(frames: Iterator[np.ndarray], file: Path, fps: float) -> int:
    import imageio.v2 as imageio

    is_gif, count = file.suffix == ".gif", 0
    stride = int(np.ceil(fps / _FASTEST_GIF)) if is_gif else 1
    options: Any = (
        {"duration": 1000 * stride / fps, "loop": 0}
        if is_gif
        else {"fps": fps, "macro_block_size": 2}
    )
    with imageio.get_writer(file, mode="I", **options) as writer:
        for index, frame in enumerate(frames):
            if index % stride == 0:
                writer.append_data(frame)
                count += 1
            if is_gif and count * frame[..., 0].size > _LARGEST_GIF_PIXELS:
                raise UsageError(f"A GIF of {count:,} such frames is too large. Record an .mp4.")
    return count

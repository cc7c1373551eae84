"""Episodes in Minari's format, read and written with Minari itself."""

import errno
import importlib.util
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np
from gymnasium.envs.registration import EnvSpec

from anps.envs.actions import action_decoder, encode_actions, nested
from anps.envs.checks import EnvFault, check_finite
from anps.envs.masks import flat_mask, observed_masks
from anps.envs.observations import Reader, joined, parts_of
from anps.envs.protocols import Transition
from anps.envs.spaces import MASK_KEY, Spaces, has_same_layout, supported
from anps.errors import MachineError, UsageError, describe, missing_extra

LOG_PROB_KEY = "log_prob"
# Generous for HDF5's own tables, and for whatever else is writing to the disk.
_EPISODE_BYTES, _SPARE_BYTES = 2**17, 2**26

Episode = Transition
"""In NumPy, with time as the first axis. `log_prob` is None if the data has none."""


class Dataset:
    """A local dataset that suits `spaces`. Nothing is downloaded, and none of its code is run."""

    def __init__(self, name: str, spaces: Spaces) -> None:
        self.name, self._spaces = name, spaces
        storage, folder = _storage_class(), _folder_of(name)
        with self._reading():
            # Without these, Minari would build the environment that the file names.
            if (
                not {"observation_space", "action_space"}
                <= storage.read_raw_metadata(folder).keys()
            ):
                raise UsageError(f"The dataset {name} does not record its spaces.")
            self._storage = storage.read(folder)
            self.steps: int = self._storage.total_steps
            self.count: int = self._storage.total_episodes
        own = supported(self._storage.observation_space, self._storage.action_space)
        if not has_same_layout(own, spaces):
            raise UsageError(
                f"The dataset {name} has observations {own.observation} and actions {own.action}, "
                f"but {spaces.observation} and {spaces.action} are needed."
            )
        if not self.steps:
            raise UsageError(f"The dataset {name} is empty.")

    def __iter__(self) -> Iterator[Episode]:
        with self._reading():
            for raw in self._storage.get_episodes(range(self.count)):
                try:
                    if len(raw["rewards"]):
                        yield _episode(raw, self._spaces)
                except EnvFault as fault:
                    raise UsageError(
                        f"In episode {raw['id']} of {self.name}, the environment {fault.what}."
                    ) from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (OSError, KeyError, ValueError, TypeError, ImportError, AssertionError) as error:
            raise UsageError(f"Can't read the dataset {self.name}: {describe(error)}.") from error


class DatasetWriter:
    """The folder is made along with the first episode."""

    def __init__(self, path: Path, spaces: Spaces, spec: EnvSpec | None) -> None:
        # Minari fails on a relative path.
        self._path, self._spaces, self._spec = path.resolve(), spaces, spec

    def add(self, episodes: Sequence[Episode]) -> None:
        """An HDF5 file does not survive a write that fails or is cut short."""
        if not episodes:
            return
        try:
            self._require_room(episodes)
            with ThreadPoolExecutor(1) as thread:  # Ctrl-C does not reach it, and waits for it.
                thread.submit(int).result()  # But only once the thread has wholly started.
                buffers = map(self._buffer, episodes)
                thread.submit(lambda: self._storage.update_episodes(buffers)).result()
        except OSError as error:
            raise MachineError(f"Can't write {self._path}: {error.strerror}.") from error

    def _require_room(self, episodes: Sequence[Episode]) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        size = 4 * sum(x.nbytes for x in jax.tree.leaves(episodes)) + len(episodes) * _EPISODE_BYTES
        if shutil.disk_usage(self._path).free < size + _SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @cached_property
    def _storage(self) -> Any:
        spaces = self._spaces.observation, self._spaces.action
        # Minari would otherwise keep images as JPEG, which changes them.
        storage = _storage_class().new(
            self._path / "data", *spaces, self._spec, jpeg_encoding=False
        )
        name = re.sub(r"[^\w-]+", "-", self._path.name)
        name = name if re.search(r".-v\d+$", name) else f"{name}-v0"
        storage.update_metadata({"dataset_id": name, "minari_version": metadata.version("minari")})
        return storage

    def _buffer(self, episode: Episode) -> Any:
        from minari.data_collector import EpisodeBuffer

        spaces = self._spaces
        sides = episode.observation, episode.next_observation
        arrays, masks = parts_of(jax.tree.map(lambda x, y: np.concatenate([x, y[-1:]]), *sides))
        typed = (x.astype(it.space.dtype) for x, it in zip(arrays, spaces.observed, strict=True))
        # An info comes with each observation, so the first belongs to no action.
        infos = {} if episode.log_prob is None else {LOG_PROB_KEY: np.r_[np.nan, episode.log_prob]}
        if spaces.mask_source in ("info", "method"):
            infos[MASK_KEY] = masks.astype(np.int8)
        fields: dict[str, Any] = {
            "observations": nested(spaces.observation, typed, len(arrays[0])),
            "actions": action_decoder(spaces)(episode.action),
            "rewards": episode.reward.astype(np.float64),
            "terminations": episode.terminated,
            "truncations": episode.truncated,
        }
        return EpisodeBuffer(**fields, infos=infos)


def require_minari() -> None:
    if not all(map(importlib.util.find_spec, ("minari", "h5py"))):
        raise missing_extra("A dataset", "data")


def _storage_class() -> Any:
    require_minari()
    from minari.dataset.minari_storage import MinariStorage

    return MinariStorage


def _folder_of(name: str) -> Path:
    home = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    place = Path(name).expanduser()
    for folder in (place / "data", place, home / name / "data"):
        if (folder / "metadata.json").is_file():
            return folder
    raise UsageError(
        f"There is no Minari dataset at {name}, nor one with that id in {home}. `anps record` "
        "makes one, and `minari download ID` fetches a published one. If it has moved, --data "
        "names its new place, also for `anps resume`."
    )


def _episode(raw: dict[str, Any], spaces: Spaces) -> Episode:
    steps, infos, reader = len(raw["rewards"]), raw["infos"] or {}, Reader(spaces)
    arrays = reader.arrays(raw["observations"])
    reader.check_shapes(arrays, (steps + 1,))
    reader.check_values(arrays)
    masks = observed_masks(arrays, spaces) if spaces.mask_source == "observation" else None
    if spaces.mask_source in ("info", "method"):
        if len(infos.get(MASK_KEY, ())) != steps + 1:
            raise EnvFault(f'had action masks, and infos["{MASK_KEY}"] lacks them')
        masks = np.array([flat_mask(row, spaces) for row in infos[MASK_KEY]])
    observations = joined(arrays, masks)

    actions, rewards = encode_actions(spaces, raw["actions"]), np.ravel(raw["rewards"])
    check_finite(rewards, "reward")
    _check_actions(actions.reshape(len(actions), -1), masks, steps, spaces)
    terminated, truncated = (np.ravel(raw[x]).astype(bool) for x in ("terminations", "truncations"))
    truncated[-1] |= ~terminated[-1]
    logs = np.asarray(infos.get(LOG_PROB_KEY, ()))
    is_one_a_step = logs.size in (steps, steps + 1) and logs.size == len(np.atleast_1d(logs))
    log_probs = logs.ravel()[-steps:] if is_one_a_step else None
    seen, reached = (
        jax.tree.map(lambda x, part=part: x[part], observations) for part in np.s_[:-1, 1:]
    )
    return Episode(seen, actions, log_probs, rewards, terminated, truncated, reached)


def _check_actions(actions: np.ndarray, masks: Any, steps: int, spaces: Spaces) -> None:
    indices, sizes = actions[:, : len(spaces.choices)].astype(int), np.array(spaces.choices, int)
    is_valid = len(actions) == steps and np.isfinite(actions).all()
    if not is_valid or ((indices < 0) | (indices >= sizes)).any():
        raise EnvFault(f"was given actions outside {spaces.action}")
    options = indices + sizes.cumsum() - sizes
    if masks is not None and not np.take_along_axis(masks[:-1], options, axis=1).all():
        raise EnvFault("was given an action that its mask forbade")

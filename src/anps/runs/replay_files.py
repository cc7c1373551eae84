"""Replay in the checkpoint: pieces, each written while it fills and deleted once it is too old."""

from collections.abc import Iterator
from contextlib import contextmanager

from anps.datasets import Dataset
from anps.errors import UsageError
from anps.runs import formats
from anps.runs.job import Job
from anps.runs.store import Store, label
from anps.settings.off_policy import ReplaySettings
from anps.training.replay import Replay, replay_of

_FOLDER = "checkpoint/replay"


class ReplayFiles:
    def __init__(self, store: Store, replay: Replay, steps: int) -> None:
        """Fills `replay` as it was after `steps` steps."""
        self._store, self._replay, self._saved = store, replay, steps
        for number in replay.pieces(steps):
            name = _name(number)
            if not store.has(name):
                raise UsageError(
                    f"This run's replay is gone ({label(store, name)}), so it can't go on. Start "
                    f"a new run from its policy with --init {store.path}."
                )
            with formats.unpacked(store.read(name), label(store, name)) as (header, arrays):
                if header["piece_steps"] != replay.piece_steps:
                    raise UsageError("This run's replay was saved under another buffer_size.")
                replay.restore(number, steps, arrays)

    @contextmanager
    def saving(self, steps: int) -> Iterator[None]:
        """Around replacing the checkpoint. A piece only ever gains steps, so the old one holds."""
        numbers, header = self._replay.pieces(steps), {"piece_steps": self._replay.piece_steps}
        for number in numbers:
            if min((number + 1) * self._replay.piece_steps, steps) > self._saved:
                piece = self._replay.piece(number, steps)
                self._store.write(_name(number), formats.pack(piece, header))
        self._saved = steps
        yield
        self._store.keep_only(_FOLDER, {*map(_name, numbers)})


def replay_for(job: Job) -> Replay | None:
    """Empty, unless the run learns from a dataset."""
    settings, source = job.config.algorithm, job.source
    if not isinstance(settings, ReplaySettings):
        return None
    if not settings.data:
        return Replay(source, settings, settings.buffer_size, settings.num_envs)
    dataset = Dataset(settings.data, source.spaces)
    return replay_of(dataset, dataset.steps, source, settings)


def _name(number: int) -> str:
    return f"{_FOLDER}/{number}.safetensors"

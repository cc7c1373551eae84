"""The actor that trains one run at a time on a node of a Ray cluster.

Nothing here loads JAX before the actor knows its share of the node.
"""

import logging
import logging.handlers
import os
import queue
import tempfile
import threading
import time
from collections.abc import Container
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from anps import machine
from anps.envs.parcels import Parcel
from anps.runs import process
from anps.runs.progress import STOP, Progress
from anps.runs.store import Folder, Memory, Store
from anps.runs.worker import outcome_of

_REPORT_SECONDS, _POLL_SECONDS = 2.0, 0.5


class Request(NamedTuple):
    config: Parcel
    source: Parcel
    folder_name: str | None
    files: dict[str, bytes]
    """What the run's folder holds so far."""


class Change(NamedTuple):
    """A call to make on the run's real store."""

    method: str
    arguments: tuple[Any, ...]


class Answer(Enum):
    GO_ON = 0
    STOP = 1
    INTERRUPT = 2


class RayWorker:
    def __init__(self, gpu_share: float) -> None:
        os.environ["PJRT_NPROC"] = "1"  # XLA's threads.
        machine.keep_to_one_core()
        if gpu_share:
            os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(0.8 * gpu_share)
        else:
            os.environ["JAX_PLATFORMS"] = "cpu"
        process.configure()
        self._outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        logging.getLogger("anps").addHandler(logging.handlers.QueueHandler(self._outbox))

    def start(self, request: Request) -> None:
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._reported_at = 0.0

        def train() -> None:
            try:
                self._outbox.put(outcome_of(partial(self._train, request)))
            except BaseException as error:  # An interruption, or the environment's `sys.exit`.
                self._outbox.put(error)

        threading.Thread(target=train).start()

    def exchange(self, answer: Answer | None) -> Any:
        """The next message, if one comes soon. The last is the run's store, or its error."""
        if answer:
            self._answers.put(answer)
        with suppress(queue.Empty):
            return self._outbox.get(timeout=_POLL_SECONDS)

    def _train(self, request: Request) -> Store:
        from anps.runs.job import Job
        from anps.runs.one_seed import train_seed

        with tempfile.TemporaryDirectory() as scratch:
            store: Store = Memory()
            if request.folder_name:
                store = _Mirrored(Path(scratch, request.folder_name), request.files, self._outbox)
            train_seed(Job(request.config.opened(), request.source.opened(), store), self._report)
        return store if isinstance(store, Memory) else Memory()

    def _report(self, progress: Progress) -> object:
        if not progress.evaluated and time.monotonic() < self._reported_at + _REPORT_SECONDS:
            return None
        self._outbox.put(progress)
        answer, self._reported_at = self._answers.get(), time.monotonic()
        if answer is Answer.INTERRUPT:
            raise KeyboardInterrupt
        return STOP if answer is Answer.STOP else None


class _Mirrored(Folder):
    """Its changes are sent home in order, so the real folder is always one that can resume."""

    def __init__(self, path: Path, files: dict[str, bytes], outbox: queue.SimpleQueue) -> None:
        super().__init__(path)
        path.mkdir()
        for name, content in files.items():
            super().write(name, content)
        self._outbox = outbox

    def write(self, name: str, content: bytes) -> None:
        super().write(name, content)
        self._outbox.put(Change("write", (name, content)))

    def sync(self, name: str) -> None:
        super().sync(name)
        # TensorBoard writes its files by itself.
        for each in (name, *(x for x in self.names() if x.startswith("tensorboard/"))):
            self._outbox.put(Change("write", (each, self.read(each))))

    def keep_only(self, folder: str, names: Container[str]) -> None:
        super().keep_only(folder, names)
        self._outbox.put(Change("keep_only", (folder, names)))

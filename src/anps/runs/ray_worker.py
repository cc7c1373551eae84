"""The actor that trains one run at a time on a node of a Ray cluster.

Nothing here loads JAX before the actor knows its share of the node.
"""

import logging
import logging.handlers
import os
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Container
from contextlib import ExitStack, suppress
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from anps import machine
from anps.errors import NotPortable, RunError, UsageError, describe
from anps.runs import process
from anps.runs.progress import STOP, Progress
from anps.runs.store import Folder, Memory, Store

_REPORT_SECONDS, _POLL_SECONDS = 2.0, 0.5


class Request(NamedTuple):
    config: bytes
    source: bytes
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
    def __init__(self, gpu_share: float, modules: dict[str, bytes]) -> None:
        os.environ["PJRT_NPROC"] = "1"  # XLA's threads.
        machine.keep_to_one_core()
        if gpu_share:
            os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(0.8 * gpu_share)
        else:
            os.environ["JAX_PLATFORMS"] = "cpu"
        process.configure()
        self._code = tempfile.TemporaryDirectory()
        for name, text in modules.items():
            Folder(Path(self._code.name)).write(name, text)
        sys.path.append(self._code.name)
        self._outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        logging.getLogger("anps").addHandler(logging.handlers.QueueHandler(self._outbox))

    def start(self, request: Request) -> None:
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._reported_at = 0.0
        threading.Thread(target=lambda: self._outbox.put(self._outcome(request))).start()

    def exchange(self, answer: Answer | None) -> Any:
        """The next message, if one comes soon. The last is the run's store, or its error."""
        if answer:
            self._answers.put(answer)
        with suppress(queue.Empty):
            return self._outbox.get(timeout=_POLL_SECONDS)

    def _outcome(self, request: Request) -> Any:
        from anps.runs.job import Job
        from anps.runs.one_seed import train_seed

        try:
            config, source = cloudpickle.loads(request.config), _loaded(request.source)
        except Exception as error:
            return NotPortable(f"The run can't be loaded on a Ray worker: {describe(error)}.")
        try:
            with ExitStack() as resources:
                store: Store = Memory()
                if request.folder_name:
                    scratch = Path(resources.enter_context(tempfile.TemporaryDirectory()))
                    store = _Mirrored(scratch / request.folder_name, request.files, self._outbox)
                    resources.callback(store.send_the_rest)
                train_seed(Job(config, source, store), self._report)
            return store if isinstance(store, Memory) else Memory()
        except (RunError, UsageError, KeyboardInterrupt) as error:
            return error
        except BaseException as error:
            return RunError(describe(error))

    def _report(self, progress: Progress) -> object:
        if not progress.evaluated and time.monotonic() < self._reported_at + _REPORT_SECONDS:
            return None
        self._outbox.put(progress)
        answer, self._reported_at = self._answers.get(), time.monotonic()
        if answer is Answer.INTERRUPT:
            raise KeyboardInterrupt
        return STOP if answer is Answer.STOP else None


@lru_cache(maxsize=64)
def _loaded(source: bytes) -> Any:
    """The same object for each seed, so that they share its compiled code."""
    return cloudpickle.loads(source)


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
        self._outbox.put(Change("write", (name, self.read(name))))

    def keep_only(self, folder: str, names: Container[str]) -> None:
        super().keep_only(folder, names)
        self._outbox.put(Change("keep_only", (folder, names)))

    def send_the_rest(self) -> None:
        """TensorBoard writes its files by itself."""
        for name in self.names():
            if name.startswith("tensorboard/"):
                self.sync(name)

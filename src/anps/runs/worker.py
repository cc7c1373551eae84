"""A process that trains seeds of a host environment, whose steps hold Python's global lock."""

import logging
import logging.handlers
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import cloudpickle

from anps.errors import MachineError, RunError, UsageError, describe
from anps.processes import cause_of_death, pickled, start_child
from anps.runs import process
from anps.runs.progress import STOP, Callback, Progress

if TYPE_CHECKING:
    from anps.runs.job import Job  # Loads JAX, which must wait until the worker has its cores.

_POLL_SECONDS = 0.1


class Worker:
    def __init__(self, cores: list[int]) -> None:
        self._process, self._pipe = start_child(_serve, cores, process.is_configured(), os.getpid())

    @property
    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def train(self, job: Job, callback: Callback, stop: threading.Event) -> Any:
        """The store that holds the finished run."""
        self._talk(self._pipe.send_bytes, pickled(job))
        while not stop.is_set():
            if not self._talk(self._pipe.poll, _POLL_SECONDS):
                continue
            message = self._talk(self._pipe.recv)
            if isinstance(message, Progress):
                self._talk(self._pipe.send, callback(message) is STOP)
            elif isinstance(message, logging.LogRecord):
                logging.getLogger(message.name).handle(message)
            elif isinstance(message, Exception):
                raise message
            else:
                return message
        raise KeyboardInterrupt

    def _talk(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except EOFError, ConnectionError:
            cause = cause_of_death(self._process)
            raise MachineError(f"Its worker process died ({cause}).") from None

    def close(self) -> None:
        """Stop the worker, once it has saved any run that it is in the middle of."""
        with suppress(ProcessLookupError):
            if self.is_alive:
                os.kill(self._process.pid, signal.SIGTERM)
        with suppress(EOFError, ConnectionError):
            while self.is_alive:  # Keep reading, or a full pipe could block its way out.
                if self._pipe.poll(_POLL_SECONDS):
                    self._pipe.recv_bytes()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Connection, cores: list[int], configured: bool, parent: int) -> None:
    # These reach the whole process group; the parent passes them on once, as SIGTERM.
    for number in (signal.SIGINT, *process.hangups()):
        signal.signal(number, signal.SIG_IGN)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        process.stop_on_signals(signal.SIGTERM)
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, cores)  # Before JAX sizes its thread pool.
        if configured:
            process.configure()
        outbox: Any = SimpleNamespace(put_nowait=pipe.send)
        logging.getLogger("anps").addHandler(logging.handlers.QueueHandler(outbox))
        logging.getLogger("anps").propagate = False

        def report(progress: Progress) -> object:
            if os.getppid() != parent:
                raise KeyboardInterrupt
            pipe.send(progress)
            return STOP if pipe.recv() else None

        while True:
            pipe.send(outcome_of(partial(_train, pipe.recv_bytes(), report)))


def _train(request: bytes, report: Callback) -> Any:
    from anps.runs.one_seed import train_seed

    job = cloudpickle.loads(request)
    with job.store.locked():
        train_seed(job, report)
    return job.store


def outcome_of(train: Callable[[], Any]) -> Any:
    """What it gives, or its error in a form that can be sent."""
    try:
        return train()
    except (RunError, UsageError) as error:
        return error
    except Exception as error:
        return RunError(describe(error))

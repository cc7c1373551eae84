"""A process that trains seeds of a host environment, whose steps hold Python's global lock."""

import logging
import logging.handlers
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import cloudpickle
from loky.backend import get_context

from anps.errors import RunError, UsageError, describe
from anps.runs import process
from anps.runs.progress import Callback, Progress

if TYPE_CHECKING:
    from anps.runs.job import Job  # Loads JAX, which must wait until the worker has its cores.

_POLL_SECONDS = 0.1


class Worker:
    """Started fresh, as a fork after JAX has begun can hang, and without rerunning `__main__`."""

    def __init__(self, cores: list[int]) -> None:
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        arguments = (theirs, cores, process.is_configured(), os.getpid())
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()

    @property
    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def train(self, job: "Job", callback: Callback, stop: threading.Event) -> Any:
        try:
            self._pipe.send_bytes(cloudpickle.dumps(job))
            while not stop.is_set():
                if not self._pipe.poll(_POLL_SECONDS):
                    continue
                message = self._pipe.recv()
                if isinstance(message, Progress):
                    callback(message)
                elif isinstance(message, logging.LogRecord):
                    logging.getLogger(message.name).handle(message)
                elif isinstance(message, Exception):
                    raise message
                else:
                    return message
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode
            cause = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"
            raise RunError(f"Its worker process died ({cause}).") from None
        raise KeyboardInterrupt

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

        def report(progress: Progress) -> None:
            if os.getppid() != parent:
                raise KeyboardInterrupt
            pipe.send(progress)

        while True:
            pipe.send(_outcome(pipe.recv_bytes(), report))


def _outcome(pickled: bytes, report: Callback) -> Any:
    from anps.runs.one_seed import train_seed

    try:
        job = cloudpickle.loads(pickled)
        with job.store.locked():
            return train_seed(job, report)
    except (RunError, UsageError) as error:
        return error
    except Exception as error:
        return RunError(describe(error))

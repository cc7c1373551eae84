"""Sending runs to the workers of a Ray cluster, and bringing their files home."""

import importlib.util
import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from anps.envs.parcels import Parcel
from anps.errors import MachineError, NotPortable, UsageError, missing_extra
from anps.runs.job import Job
from anps.runs.progress import STOP, Callback, Progress
from anps.runs.ray_worker import Answer, Change, RayWorker, Request
from anps.runs.store import Folder, Store

_RUNS_A_GPU = 4
_ATTEMPTS = 3
_CONNECT_SECONDS, _PATIENT_SECONDS, _POLL_SECONDS = 10, 60, 0.05

log = logging.getLogger("anps")


class _Slot(NamedTuple):
    actor: Any
    is_ready: Any
    gpu_share: float


@contextmanager
def cluster_at(address: str | None) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    if not importlib.util.find_spec("ray"):
        raise missing_extra("A study on Ray", "ray")
    import ray

    with ExitStack() as resources:
        if not ray.is_initialized():
            on_termination = signal.getsignal(signal.SIGTERM)
            try:
                _require_listener(address)
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, RuntimeError, ValueError) as error:
                raise UsageError(f"Can't reach Ray at {address}: {error}") from error
            resources.callback(ray.shutdown)
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_termination)  # Ray's own handler aborts.
        cluster = Cluster(ray)
        resources.callback(cluster.close)
        yield cluster


class Cluster:
    """Each run gets a core and, while there are any, a share of a GPU."""

    def __init__(self, ray: Any) -> None:
        self._ray, self._actors = ray, ray.remote(RayWorker)
        self._idle: list[_Slot] = []
        self._started, self._has_mentioned_waiting = 0, False
        self._lock = threading.Lock()

    def lanes_for(self, runs: int) -> int:
        """How many of these runs can train at once. Their workers are started."""
        resources = self._ray.cluster_resources()
        lanes = min(runs, max(1, int(resources.get("CPU", 0))))
        while self._started < lanes:
            has_gpu = self._started < _RUNS_A_GPU * resources.get("GPU", 0)
            self._idle.append(self._new_slot(has_gpu / _RUNS_A_GPU))
            self._started += 1
        return max(1, lanes)

    def train(self, job: Job, callback: Callback, stop: threading.Event) -> Store:
        """The store that holds the finished run."""
        if job.source.is_live:
            raise NotPortable("A live environment can't be sent to Ray's workers.")
        if (job.config.run.devices or 1) > 1:
            raise UsageError("On Ray, each run has one device. Leave devices unset.")
        for _ in range(_ATTEMPTS):
            slot = self._free_slot(stop)
            try:
                with job.store.locked():
                    return self._train_on(slot.actor, job, callback, stop)
            except self._ray.exceptions.RayError as error:
                reason = str(error).strip().splitlines()[-1]
                log.warning(f"A Ray worker died in seed {job.config.run.seed} of {job.config.env}.")
                self._ray.kill(slot.actor)
                slot = self._new_slot(slot.gpu_share)
            except MachineError:  # On this side, so the worker is still training.
                self._ray.kill(slot.actor)
                slot = self._new_slot(slot.gpu_share)
                raise
            finally:
                with self._lock:
                    self._idle.append(slot)
        raise MachineError(f"Its Ray worker died {_ATTEMPTS} times. {reason}")

    def close(self) -> None:
        for slot in self._idle:
            self._ray.kill(slot.actor)

    def _train_on(self, actor: Any, job: Job, callback: Callback, stop: threading.Event) -> Store:
        store, answer = job.store, None
        files = {x: store.read(x) for x in store.names()} if isinstance(store, Folder) else {}
        name = store.path.name if store.path else None
        request = Request(Parcel.of(job.config), Parcel.of(job.source), name, files)
        self._ray.get(actor.start.remote(request))
        while True:
            message, answer = self._ray.get(actor.exchange.remote(answer)), None
            if isinstance(message, Progress):
                answer = _answer(replace(message, path=store.path), callback, stop)
            elif isinstance(message, Change):
                getattr(store, message.method)(*message.arguments)
            elif isinstance(message, logging.LogRecord):
                log.handle(message)
            elif isinstance(message, BaseException):
                raise message
            elif message is not None:
                return store if store.path else message

    def _new_slot(self, gpu_share: float) -> _Slot:
        actor = self._actors.options(num_cpus=1, num_gpus=gpu_share)
        actor = actor.remote(gpu_share)
        return _Slot(actor, actor.__ray_ready__.remote(), gpu_share)

    def _free_slot(self, stop: threading.Event) -> _Slot:
        """Any that Ray has found room for, since some may have to wait for ever."""
        patience = time.monotonic() + _PATIENT_SECONDS
        while not stop.is_set():
            with self._lock:
                for slot in self._idle:
                    if self._ray.wait([slot.is_ready], timeout=0)[0]:
                        self._idle.remove(slot)
                        return slot
                if time.monotonic() > patience and not self._has_mentioned_waiting:
                    log.warning("Some runs are waiting for Ray to find them a free CPU.")
                    self._has_mentioned_waiting = True
            stop.wait(_POLL_SECONDS)
        raise KeyboardInterrupt


def _answer(progress: Progress, callback: Callback, stop: threading.Event) -> Answer:
    try:
        return Answer.STOP if callback(progress) is STOP else Answer.GO_ON
    except KeyboardInterrupt:
        stop.set()
        return Answer.INTERRUPT


def _require_listener(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.port:
            raise ValueError("give HOST:PORT, or auto for the cluster that this machine is in.")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()

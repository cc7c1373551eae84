"""Training several seeds at once, one on each core.

Device environments run outside Python's global lock, so threads share one compilation and one
copy of JAX. Host environments need processes.
"""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import cloudpickle
import jax

from anps.envs.protocols import HostSource, Source
from anps.errors import RunError, UsageError
from anps.runs.one_seed import train_seed
from anps.runs.process import usable_cores
from anps.runs.progress import Callback, Progress
from anps.runs.results import Run, RunGroup
from anps.runs.store import Store
from anps.runs.worker import Worker
from anps.settings.resolve import Config

Member = tuple[Config, Store]


def lanes_for(seeds: int, source: Source) -> int:
    """How many seeds can train at once."""
    if jax.default_backend() != "cpu":
        return 1
    if isinstance(source, HostSource) and (source.ready_made or not _can_travel(source)):
        return 1
    return min(seeds, len(usable_cores()))


def train_seeds(
    members: list[Member], source: Source, parent: Store, callback: Callback
) -> RunGroup:
    started = time.perf_counter()
    pool = _Pool(members, source, callback)
    pool.run(lanes_for(len(members), source))
    if pool.failures:
        _raise_together(pool.failures, len(members))
    runs = sorted(pool.runs, key=lambda run: run.seed)
    return RunGroup(parent.path, runs, time.perf_counter() - started)


class _Pool:
    def __init__(self, members: list[Member], source: Source, callback: Callback) -> None:
        self.runs: list[Run] = []
        self.failures: dict[int, RunError | UsageError] = {}
        self._waiting: queue.SimpleQueue[Member] = queue.SimpleQueue()
        for member in members:
            self._waiting.put(member)
        self._source, self._callback = source, callback
        self._stop = threading.Event()
        self._callback_lock = threading.Lock()

    def run(self, lanes: int) -> None:
        if lanes == 1:
            return self._drain(None)
        in_processes = isinstance(self._source, HostSource)
        shares = [usable_cores()[lane::lanes] if in_processes else None for lane in range(lanes)]
        with ThreadPoolExecutor(lanes) as threads:
            try:
                futures = [threads.submit(self._drain, cores) for cores in shares]
                done, _ = wait(futures, return_when="FIRST_EXCEPTION")
                for future in done:
                    future.result()
            finally:
                self._stop.set()
        return None

    def _drain(self, cores: list[int] | None) -> None:
        """Train waiting seeds, in a worker on `cores` or else in this thread."""
        worker = None
        try:
            while not self._stop.is_set():
                config, store = self._waiting.get_nowait()
                if cores and not (worker and worker.is_alive):
                    worker = Worker(cores)
                try:
                    self.runs.append(self._train(config, store, worker))
                except (RunError, UsageError) as error:  # One seed's failure spares the others.
                    self.failures[config.run.seed] = error
        except queue.Empty:
            pass
        finally:
            if worker:
                worker.close()

    def _train(self, config: Config, store: Store, worker: Worker | None) -> Run:
        if worker:
            return worker.train((config, self._source, store), self._report, self._stop)
        with store.locked():
            return train_seed(config, self._source, store, self._report)

    def _report(self, progress: Progress) -> None:
        if self._stop.is_set():
            raise KeyboardInterrupt
        with self._callback_lock:
            self._callback(progress)


def _can_travel(source: Source) -> bool:
    try:
        cloudpickle.dumps(source)
    except Exception:
        return False
    return True


def _raise_together(failures: dict[int, RunError | UsageError], seeds: int) -> None:
    errors = list(failures.values())
    lines = [f"Seed {seed}: {failures[seed]}" for seed in sorted(failures)]
    kind = UsageError if all(isinstance(error, UsageError) for error in errors) else RunError
    raise kind("\n".join([f"{len(errors)} of {seeds} seeds failed.", *lines[:10]])) from errors[0]

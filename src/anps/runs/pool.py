"""Training many runs at once, one on each core.

Device environments run outside Python's global lock, so threads share one compilation and one
copy of JAX. Host environments need processes.
"""

import logging
import queue
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import jax

from anps.envs.protocols import HostSource, Source
from anps.errors import NotPortable, RunError, UsageError
from anps.machine import usable_cores
from anps.processes import can_be_sent
from anps.runs.job import Job
from anps.runs.one_seed import train_seed
from anps.runs.progress import Callback, Progress
from anps.runs.results import Run
from anps.runs.worker import Worker

Outcome = Run | RunError | UsageError


def lanes_for(runs: int, sources: Iterable[Source]) -> int:
    """How many runs can train at once."""
    if jax.default_backend() != "cpu" or not all(map(_can_run_apart, sources)):
        return 1
    return max(1, min(runs, len(usable_cores())))


def train_all(jobs: Sequence[Job], callback: Callback | None) -> list[Outcome]:
    """Each job's run, or its error: one failure spares the others."""
    pool = _Pool(jobs, callback)
    sources = {id(job.source): job.source for job in jobs}.values()
    settings = [job.config for job in jobs if isinstance(job.source, HostSource)]
    pool.run(lanes_for(len(jobs), sources) if can_be_sent(settings) else 1)
    outcomes = [pool.outcomes[index] for index in range(len(jobs))]
    if homebound := [at for at, each in enumerate(outcomes) if isinstance(each, NotPortable)]:
        logging.getLogger("anps").warning(f"{outcomes[homebound[0]]} Its runs train here, in turn.")
        pool = _Pool([jobs[at] for at in homebound], callback)
        pool.run(1)
        for index, at in enumerate(homebound):
            outcomes[at] = pool.outcomes[index]
    return outcomes


class _Pool:
    def __init__(self, jobs: Sequence[Job], callback: Callback | None) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self._waiting: queue.SimpleQueue[tuple[int, Job]] = queue.SimpleQueue()
        for numbered in enumerate(jobs):
            self._waiting.put(numbered)
        self._callback = callback
        self._callback_lock = threading.Lock()
        self._stop = threading.Event()

    def run(self, lanes: int) -> None:
        if lanes == 1:
            self._drain(None)
            return
        with ThreadPoolExecutor(lanes) as threads:
            try:
                shares = [usable_cores()[lane::lanes] for lane in range(lanes)]
                futures = [threads.submit(self._drain, cores) for cores in shares]
                for future in wait(futures, return_when="FIRST_EXCEPTION").done:
                    future.result()
            finally:
                self._stop.set()

    def _drain(self, cores: list[int] | None) -> None:
        """Train waiting jobs. Given `cores`, host environments go to a worker pinned there."""
        worker = None
        try:
            while not self._stop.is_set():
                index, job = self._waiting.get_nowait()
                try:
                    if cores and isinstance(job.source, HostSource) and not job.is_finished():
                        worker = worker if worker and worker.is_alive else Worker(cores)
                        store = worker.train(job, self._report, self._stop)
                        self.outcomes[index] = Run.of(job.config, store)
                    else:
                        with job.store.locked():
                            self.outcomes[index] = train_seed(job, self._report)
                except (RunError, UsageError) as error:
                    self.outcomes[index] = error
        except queue.Empty:
            pass
        finally:
            if worker:
                worker.close()

    def _report(self, progress: Progress) -> object:
        if self._stop.is_set():
            raise KeyboardInterrupt
        with self._callback_lock:
            return self._callback and self._callback(progress)


def _can_run_apart(source: Source) -> bool:
    return not isinstance(source, HostSource) or (not source.ready_made and can_be_sent(source))

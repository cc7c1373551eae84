"""Training many runs at once: one on each core, in lockstep on an accelerator, or on Ray.

Device environments run outside Python's global lock, so threads share one compilation and one
copy of JAX. Host environments need processes.
"""

import logging
import math
import queue
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from typing import Any

import jax

from anps.algos.registry import algorithm_for
from anps.envs.protocols import DeviceSource, HostSource, Source
from anps.errors import NotPortable, RunError, UsageError
from anps.machine import has_accelerator, usable_cores
from anps.processes import can_be_sent
from anps.runs.job import Job
from anps.runs.one_seed import train_seed
from anps.runs.progress import Callback, Progress
from anps.runs.ray_cluster import Cluster
from anps.runs.results import Run
from anps.runs.worker import Worker
from anps.settings.off_policy import ReplaySettings
from anps.training.devices import devices_for
from anps.training.lockstep import Lockstep
from anps.training.memory import most_side_by_side

Outcome = Run | RunError | UsageError

# With more, Python could not record them as fast as they train.
_MOST_IN_LOCKSTEP = 64


def lanes_for(runs: int, sources: Iterable[Source]) -> int:
    """How many runs can train at once."""
    if has_accelerator() or not all(map(_can_run_apart, sources)):
        return 1
    return max(1, min(runs, len(usable_cores())))


def train_all(
    jobs: Sequence[Job], callback: Callback | None, cluster: Cluster | None = None
) -> list[Outcome]:
    """Each job's run, or its error: one failure spares the others."""
    pool = _Pool(callback)
    if cluster:
        left = sum(not job.is_finished() for job in jobs)
        pool.run(dict(enumerate(jobs)), cluster.lanes_for(left), cluster=cluster)
    elif any(len(devices_for(job.config)) > 1 for job in jobs):
        pool.run(dict(enumerate(jobs)), 1)
    else:
        _train_on_this_machine(jobs, pool)
    if homebound := [at for at, each in pool.outcomes.items() if isinstance(each, NotPortable)]:
        reason = pool.outcomes[homebound[0]]
        logging.getLogger("anps").warning(f"{reason} Its runs train here, in turn.")
        pool.run({at: jobs[at] for at in sorted(homebound)}, 1)
    return [pool.outcomes[at] for at in range(len(jobs))]


def _train_on_this_machine(jobs: Sequence[Job], pool: _Pool) -> None:
    for team in _teams(jobs) if has_accelerator() else []:
        config, source, _ = jobs[team[0]]
        most = min(_MOST_IN_LOCKSTEP, most_side_by_side(config, source))
        width = math.ceil(len(team) / math.ceil(len(team) / most))
        pool.run({at: jobs[at] for at in team}, width, Lockstep(width))
    rest = {at: job for at, job in enumerate(jobs) if at not in pool.outcomes}
    sources = {id(job.source): job.source for job in rest.values()}.values()
    settings = [job.config for job in rest.values() if isinstance(job.source, HostSource)]
    pool.run(rest, lanes_for(len(rest), sources) if can_be_sent(settings) else 1)


def _teams(jobs: Sequence[Job]) -> list[list[int]]:
    """The places of jobs that one compiled program can train together."""
    teams: dict[Any, list[int]] = {}
    for at, job in enumerate(jobs):
        settings, source = job.config.algorithm, job.source
        is_compiled = isinstance(source, DeviceSource) and not isinstance(settings, ReplaySettings)
        if is_compiled and not job.is_finished():
            program = id(source), jax.tree.structure(algorithm_for(settings))
            teams.setdefault(program, []).append(at)
    return [team for team in teams.values() if len(team) > 1]


class _Pool:
    def __init__(self, callback: Callback | None) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self._waiting: queue.SimpleQueue[tuple[int, Job]] = queue.SimpleQueue()
        self._callback = callback
        self._callback_lock = threading.Lock()
        self._stop = threading.Event()

    def run(
        self,
        jobs: Mapping[int, Job],
        lanes: int,
        lockstep: Lockstep | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        for numbered in jobs.items():
            self._waiting.put(numbered)
        if lanes == 1 and not cluster:
            self._drain(None)
            return

        def lane(number: int) -> None:
            with lockstep.joined() if lockstep else nullcontext():
                self._drain(usable_cores()[number::lanes], cluster)

        with ThreadPoolExecutor(lanes) as threads:
            try:
                futures = [threads.submit(lane, number) for number in range(lanes)]
                for future in wait(futures, return_when="FIRST_EXCEPTION").done:
                    future.result()
            except BaseException:
                self._stop.set()
                raise

    def _drain(self, cores: list[int] | None, cluster: Cluster | None = None) -> None:
        """Train waiting jobs. Given `cores`, host environments go to a worker pinned there."""
        worker = None
        try:
            while not self._stop.is_set():
                index, job = self._waiting.get_nowait()
                try:
                    if cluster and not job.is_finished():
                        store = cluster.train(job, self._report, self._stop)
                        self.outcomes[index] = Run.of(job.config, store)
                    elif cores and isinstance(job.source, HostSource) and not job.is_finished():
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
    return not isinstance(source, HostSource) or (not source.is_live and can_be_sent(source))

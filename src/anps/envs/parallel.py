"""Slow environments, shared out between this process and workers.

Each environment gets the seed and the actions that it would get here, so results do not change.
"""

import itertools
import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

from anps.envs.actions import one_of
from anps.envs.checks import EnvFault, as_fault
from anps.envs.observations import Observations, joined, parts_of
from anps.envs.protocols import HostEnv, Step
from anps.errors import NotPortable, UsageError
from anps.machine import usable_cores
from anps.processes import can_be_sent, cause_of_death, pickled, start_child

_CLOSING_SECONDS = 5
# Waking a process that has gone to sleep takes as long as several steps of MuJoCo.
_AWAKE_SECONDS = 1e-3 if hasattr(os, "sched_yield") else 0


class ParallelEnvs:
    def __init__(self, open_some: Callable[[int], HostEnv], count: int, processes: int) -> None:
        if not can_be_sent(open_some):
            raise UsageError("The environment can't be sent to a process. Leave processes unset.")
        self.num_envs = count
        # This process also runs the policy, so it takes the smallest share.
        edges = [count * share // processes for share in range(processes + 1)]
        self._here, *shares = (slice(*pair) for pair in itertools.pairwise(edges))
        awake = _AWAKE_SECONDS if processes <= len(usable_cores()) else 0
        with ExitStack() as resources:
            self._workers = [
                resources.enter_context(closing(_Worker(open_some, x, awake))) for x in shares
            ]
            self._own = resources.enter_context(closing(open_some(self._here.stop)))
            for worker in self._workers:
                worker.await_start()
            self._resources = resources.pop_all()

    def reset(self, seeds: Sequence[int]) -> Observations:
        return _together(self._call("reset", lambda share: seeds[share]))

    def step(self, actions: Any) -> Step:
        steps = self._call("step", lambda share: one_of(actions, share))
        reward, terminated, truncated, reached, shown, _, lives = zip(*steps, strict=True)
        signals = map(np.concatenate, (reward, terminated, truncated))
        step = Step._make([*signals, _together(reached), _together(shown), None, None])
        if all(each is None for each in lives):
            return step
        counts = [x.reward * np.nan if x.lives is None else x.lives for x in steps]
        return step._replace(lives=np.concatenate(counts))

    def close(self) -> None:
        self._resources.close()

    def _call(self, method: str, argument: Callable[[slice], Any]) -> list[Any]:
        for worker in self._workers:
            worker.ask(method, argument(worker.share))
        own = getattr(self._own, method)(argument(self._here))
        return [own, *(worker.answer() for worker in self._workers)]


class _Worker:
    def __init__(self, open_some: Callable[[int], HostEnv], share: slice, awake: float) -> None:
        self.share, self._awake = share, awake
        self._process, self._pipe = start_child(_serve, pickled(open_some), share, awake)

    def await_start(self) -> None:
        try:
            self.answer()
        except EnvFault as fault:
            raise NotPortable(f"As a worker process started, the environment {fault}.") from None

    def ask(self, method: str, argument: Any) -> None:
        with suppress(ConnectionError):  # `answer` will say why.
            self._pipe.send((method, argument))

    def answer(self) -> Any:
        try:
            result = _received(self._pipe, self._awake)
        except EOFError, ConnectionError:
            raise EnvFault(f"lost its worker process ({cause_of_death(self._process)})") from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._pipe.close()
        self._process.join(_CLOSING_SECONDS)
        if self._process.is_alive():
            self._process.terminate()
            self._process.join()


def _serve(pipe: Connection, opener: bytes, share: slice, awake: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent closes the pipe once it has saved.
    with suppress(EOFError, ConnectionError):
        try:
            with closing(cloudpickle.loads(opener)(share.stop - share.start)) as envs:
                pipe.send(None)
                while True:
                    method, argument = _received(pipe, awake)
                    pipe.send(getattr(envs, method)(argument))
        except NotPortable as error:
            pipe.send(error)
        except Exception as error:  # If it is the pipe that has closed, this fails too.
            pipe.send(as_fault(error, first_env=share.start))


def _received(pipe: Connection, awake: float) -> Any:
    """Keeps asking for `awake` seconds before it sleeps."""
    deadline = time.perf_counter() + awake
    while time.perf_counter() < deadline and not pipe.poll():
        os.sched_yield()  # On a busy machine, the sender may be waiting for this very core.
    return pipe.recv()


def _together(batches: Sequence[Observations]) -> Observations:
    arrays, masks = zip(*map(parts_of, batches), strict=True)
    mask = None if masks[0] is None else np.concatenate(masks)
    return joined([np.concatenate(each) for each in zip(*arrays, strict=True)], mask)

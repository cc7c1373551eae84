"""Runs that are alike, each in a thread, making their compiled calls as one under `vmap`.

One small run leaves an accelerator almost idle, so dozens take hardly longer.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from anps.training.compiled import jit

_AXIS = "runs"
_this_thread = threading.local()


class _Call(NamedTuple):
    program: tuple[Any, ...]
    """The function, its static arguments and the form of the others."""
    arguments: PyTree
    answer: Future


class Lockstep:
    def __init__(self, width: int) -> None:
        """For up to `width` threads."""
        self.width, self._members = width, 0
        self._waiting: list[_Call] = []
        self._latest: tuple[Any, ...] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def joined(self) -> Iterator[None]:
        _this_thread.lockstep = self
        with self._lock:
            self._members += 1
        try:
            yield
        finally:
            with self._lock:
                self._members -= 1
                self._serve_if_all_wait()
            del _this_thread.lockstep

    def call(self, function: Callable[..., Any], static: tuple, arguments: tuple) -> PyTree:
        leaves, structure = jax.tree.flatten(arguments)
        call = _Call((function, static, structure, *map(jnp.shape, leaves)), arguments, Future())
        with self._lock:
            self._waiting.append(call)
            self._serve_if_all_wait()
        return call.answer.result()

    def _serve_if_all_wait(self) -> None:
        if not self._waiting or len(self._waiting) < self._members:
            return
        # Keeping to one program lets stragglers catch up, so that all go on to the next together.
        if all(call.program != self._latest for call in self._waiting):
            self._latest = self._waiting[0].program
        served = [call for call in self._waiting if call.program == self._latest]
        self._waiting = [call for call in self._waiting if call.program != self._latest]
        # Always the full width, or each number of members would be compiled.
        each = [served[lane % len(served)].arguments for lane in range(self.width)]
        try:
            for call, result in zip(served, _as_one(*served[0].program[:2])(each), strict=False):
                call.answer.set_result(result)
        except BaseException as error:
            for call in served:
                call.answer.set_exception(error)


def jit_in_lockstep(static: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Like `jit` with that many static arguments, but shared if the thread has joined others."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        alone = jit(function, static_argnums=range(static))

        @wraps(function)
        def call(*arguments: Any) -> PyTree:
            if lockstep := getattr(_this_thread, "lockstep", None):
                return lockstep.call(function, arguments[:static], arguments[static:])
            return alone(*arguments)

        return call

    return decorate


def runs_in_step() -> int:
    return _this_thread.lockstep.width if hasattr(_this_thread, "lockstep") else 1


def least_of_all(count: Int[Array, ""]) -> Int[Array, ""]:
    """Inside a shared call: the same number for every run, so that a loop can count to it."""
    return jax.lax.pmin(count, _AXIS) if hasattr(_this_thread, "lockstep") else count


@cache
def _as_one(function: Callable[..., Any], static: tuple) -> Callable[[list[PyTree]], list[PyTree]]:
    def for_each(each: list[PyTree]) -> list[PyTree]:
        stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *each)
        results = jax.vmap(lambda own: function(*static, *own), axis_name=_AXIS)(stacked)
        return [jax.tree.map(lambda x, lane=lane: x[lane], results) for lane in range(len(each))]

    return jit(for_each)

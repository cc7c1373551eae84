"""Settings of the whole process, which only the command and `configure` ever touch."""

import ctypes
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import platformdirs

_interruptions: list[type[KeyboardInterrupt]] = []
_native_handlers: list[Any] = []


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which stops a run just as Ctrl-C does."""


def configure() -> None:
    """Set JAX up as the `anps` command does, for the same speed from Python.

    Call it before anything else uses JAX. It keeps compiled code on disk between runs, and makes
    CPU calls synchronous, which saves a thread switch at every step of a Gymnasium environment.
    """
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_path("anps") / "compiled"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return  # A read-only home costs only compilation time.
        jax.config.update("jax_compilation_cache_dir", str(folder))
    # A cache entry that another process is still writing costs only a compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


def is_configured() -> bool:
    import jax

    return not jax.config.values["jax_cpu_enable_async_dispatch"]


def provide_cpu_devices(count: int | None) -> None:
    """Only where `configure` has been called, and while it is not too late."""
    import jax

    if count and count > 1 and is_configured() and not jax.distributed.is_initialized():
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", count)


def hangups() -> list[signal.Signals]:
    """SIGHUP, sent when the terminal closes, unless `nohup` has asked for it to be ignored."""
    number = getattr(signal, "SIGHUP", None)
    return [number] if number and signal.getsignal(number) != signal.SIG_IGN else []


def stop_on_signals(*numbers: signal.Signals) -> None:
    """The first signal raises, so that the run is saved; a second one kills."""

    def stop(number: int, _: Any) -> None:
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)
        _interruptions.append(KeyboardInterrupt if number == signal.SIGINT else Terminated)
        raise_if_interrupted()

    for number in numbers:
        signal.signal(number, stop)


@contextmanager
def killed_by_signals() -> Iterator[None]:
    """Around a long wait in native code, during which Python's handlers would not run."""
    handlers = {x: signal.signal(x, signal.SIG_DFL) for x in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def fail_on_abort(message: str) -> None:
    """Print this and exit with status 1 if native code aborts, which no Python handler sees."""

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def fail(_: int) -> None:
        os.write(2, f"{message}\n".encode())
        os._exit(1)

    _native_handlers.append(fail)
    ctypes.CDLL(None).signal(signal.SIGABRT, fail)


def raise_if_interrupted() -> None:
    """Python discards an exception that a signal raises inside a finaliser, so ask again."""
    if _interruptions:
        raise _interruptions[0]

"""Child processes that serve requests over a pipe, and sending code to them."""

import dataclasses
import io
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
from loky.backend import get_context


def start_child(serve: Callable[..., None], *arguments: Any) -> tuple[Any, Connection]:
    """The process, which runs `serve(pipe, *arguments)`, and our end of the pipe.

    It starts fresh, as a fork after JAX has begun can hang, and without rerunning `__main__`.
    """
    context = get_context("loky")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs, *arguments))
    process.start()
    theirs.close()
    return process, ours


def cause_of_death(process: Any) -> str:
    process.join()
    code = process.exitcode
    return f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"


def pickled(thing: Any) -> bytes:
    """With the code of any class or function that another process could not import."""
    file = io.BytesIO()
    _Pickler(file).dump(thing)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        reduced = super().reducer_override(thing)
        is_module_class = type(thing).__module__.startswith("equinox") and isinstance(thing, type)
        if is_module_class and reduced is not NotImplemented:
            # cloudpickle makes a class empty and then fills it, but Equinox reads the fields once.
            fields, namespace = dataclasses.fields(thing), reduced[1][3]
            namespace["__annotations__"] = {field.name: Any for field in fields}
            namespace |= {x.name: dataclasses.field(metadata=dict(x.metadata)) for x in fields}
        return reduced


def can_be_sent(thing: Any) -> bool:
    try:
        return bool(pickled(thing))
    except Exception:
        return False

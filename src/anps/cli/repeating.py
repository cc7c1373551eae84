"""For commands that go on where they stopped when they are run again."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def resumed_by_repeating() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note("\nRun the same command to go on.")
        raise

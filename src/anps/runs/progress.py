"""What a run reports while it trains."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path


@dataclass(frozen=True)
class Progress:
    path: Path | None
    seed: int
    steps: int
    total_steps: int
    steps_per_second: float | None
    """Since the first round, which includes compiling."""
    behaviour_return: float | None
    """Mean over the latest episodes of the policy that collects the data."""
    eval_return: float | None
    """The deployed policy's latest evaluation."""
    evaluated: bool
    """Whether that evaluation has only just been made."""
    commits: int | None
    """None for an algorithm without a gate."""
    metrics: dict[str, float]
    """The latest round's row."""

    @property
    def seconds_left(self) -> float | None:
        speed = self.steps_per_second
        return (self.total_steps - self.steps) / speed if speed else None


class Request(Enum):
    STOP = "stop"


STOP = Request.STOP
"""A callback returns this to end its run early. The folder can still be resumed."""

Callback = Callable[[Progress], object]

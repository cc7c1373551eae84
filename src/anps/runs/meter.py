"""From a run's chunks to its reports of progress."""

import time
from pathlib import Path

import numpy as np

from anps.runs.checkpoint import Tally
from anps.runs.progress import Progress
from anps.settings.resolve import Config
from anps.training.driver import Chunk


class Meter:
    def __init__(self, config: Config, path: Path | None) -> None:
        self._config, self._path = config, path
        self._first: tuple[float, int] | None = None
        self._behaviour_return: float | None = None

    def progress(self, chunk: Chunk, tally: Tally) -> Progress:
        now, episodes = time.perf_counter(), chunk.metrics["episodes"]
        since, steps_then = self._first = self._first or (now, tally.steps)
        if episodes.any():
            total = np.nansum(chunk.metrics["behaviour_return"] * episodes)
            self._behaviour_return = float(total / episodes.sum())
        return Progress(
            path=self._path,
            seed=self._config.run.seed,
            steps=tally.steps,
            total_steps=self._config.total_steps,
            steps_per_second=(tally.steps - steps_then) / (now - since) if now > since else None,
            behaviour_return=self._behaviour_return,
            eval_return=tally.eval_return,
            evaluated=chunk.evaluation is not None,
            commits=tally.commits,
            metrics={name: float(column[-1]) for name, column in chunk.metrics.items()},
        )

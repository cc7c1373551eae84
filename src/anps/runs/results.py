"""What `train` and `resume` return."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from anps.runs.checkpoint import load_tally
from anps.runs.metrics import read_metrics
from anps.runs.policy_file import load_policy
from anps.runs.store import BEST, METRICS, POLICY, Memory, Store
from anps.settings.resolve import Config
from anps.training.collector import Columns, joined
from anps.training.policy import Policy


@dataclass
class Run:
    """One finished seed."""

    path: Path | None
    env: str
    algo: str
    seed: int
    steps: int
    seconds: float
    eval_return: float
    """Of `policy`."""
    commits: int | None
    """None for an algorithm without a gate."""
    settings: dict[str, Any] = field(repr=False)
    _store: Store = field(repr=False)
    _network: Any = field(repr=False)

    @classmethod
    def of(cls, config: Config, store: Store) -> Run:
        tally, run = load_tally(store), config.run
        assert tally.eval_return is not None
        figures = (tally.steps, tally.seconds, tally.eval_return, tally.commits)
        sources = (config.values(), store, config.algorithm.network)
        return cls(store.path, config.env, run.algo, run.seed, *figures, *sources)

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self._store, POLICY, self._network)

    @cached_property
    def best_policy(self) -> Policy:
        """The deployed policy at its best evaluation."""
        return load_policy(self._store, BEST, self._network)

    @cached_property
    def metrics(self) -> Columns:
        """Columns by name, one row a round. NaN where a round has no such figure."""
        return read_metrics(self._store)

    def detach(self) -> None:
        """Hold the results in memory, so that they outlive any change to the folder."""
        folder, self._store = self._store, Memory()
        for name in filter(folder.has, (POLICY, BEST, METRICS)):
            self._store.write(name, folder.read(name))

    def summary(self) -> dict[str, Any]:
        names = ["env", "algo", "seed", "steps", "seconds", "eval_return"]
        names += [] if self.commits is None else ["commits"]
        figures = {name: getattr(self, name) for name in names}
        return {"run": self.path and str(self.path)} | figures | self._test_counts()

    def _test_counts(self) -> dict[str, int]:
        if self.settings.get("gate") != "verified":
            return {}
        columns = {"tests": "test_episodes", "rejections": "rejected"}
        return {name: int(np.count_nonzero(self.metrics[x])) for name, x in columns.items()}


@dataclass
class RunGroup:
    """Several seeds of one run."""

    path: Path | None
    runs: list[Run]
    seconds: float

    @property
    def eval_return(self) -> float:
        """The mean over seeds."""
        return float(np.mean([run.eval_return for run in self.runs]))

    @property
    def policy(self) -> Policy:
        """That of the seed with the highest final evaluation."""
        return max(self.runs, key=lambda run: run.eval_return).policy

    @property
    def metrics(self) -> Columns:
        """Every seed's rows in turn, with a `seed` column."""
        tables = [
            {"seed": np.full(len(run.metrics["round"]), run.seed), **run.metrics}
            for run in self.runs
        ]
        return joined(tables)

    def detach(self) -> None:
        for run in self.runs:
            run.detach()

    def summary(self) -> dict[str, Any]:
        first = self.runs[0]
        return {
            "run": self.path and str(self.path),
            "env": first.env,
            "algo": first.algo,
            "steps": first.steps,
            "seconds": self.seconds,
            "eval_return": self.eval_return,
            "runs": [run.summary() for run in self.runs],
        }

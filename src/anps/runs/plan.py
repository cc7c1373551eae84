"""Everything that is checked before a run does any work or writes any file."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anps.algos.registry import algorithm_for
from anps.envs.lookup import find
from anps.envs.protocols import HostSource, Source
from anps.errors import UsageError
from anps.runs.checkpoint import load_tally
from anps.runs.config_file import config_text, read_config
from anps.runs.job import Job
from anps.runs.pool import lanes_for
from anps.runs.store import CONFIG, Folder, Store, require_no_run, seed_store
from anps.settings.resolve import Config, merge, resolve
from anps.settings.run import RunSettings
from anps.training.memory import require_fit

PathLike = str | os.PathLike[str]

log = logging.getLogger("anps")


@dataclass(frozen=True)
class Plan:
    config: Config
    source: Source

    def jobs(self, store: Store) -> list[Job]:
        """One for each seed."""
        run = self.config.run
        if run.seeds is None:
            return [Job(self.config, self.source, store)]
        return [
            Job(self.config.with_run(seed=seed, seeds=None), self.source, seed_store(store, seed))
            for seed in range(run.seed, run.seed + run.seeds)
        ]

    def require_unused(self, store: Store) -> None:
        """Raise unless the run can be saved in `store` without overwriting anything."""
        if store.path:
            config_text(self.config)
        for each in (store, *(job.store for job in self.jobs(store))):
            require_no_run(each)


def plan_new(env: Any, file: PathLike | None, given: Mapping[str, Any]) -> Plan:
    named_in_file, from_file = read_config(Path(file).expanduser()) if file else (None, {})
    chosen = merge(from_file, given)
    env = named_in_file if env is None else env
    if env is None:
        raise UsageError("Name an environment, as in: anps train CartPole-v1")
    source = find(env, RunSettings.parse(chosen).env_kwargs)
    ready_made = source.ready_made if isinstance(source, HostSource) else None
    config = resolve(source.name, source.family, merge(from_file, given, source.family), ready_made)
    lanes = lanes_for(config.run.seeds, [source]) if config.run.seeds else 1
    require_fit(algorithm_for(config.algorithm), source.spaces, lanes)
    if isinstance(source, HostSource):
        source.check_count(config.algorithm.num_envs)
    return Plan(config, source)


def plan_resume(folder: Folder, env: Any, steps: Any) -> Plan:
    plan = plan_new(env, folder.path / CONFIG, {"steps": steps})
    saved_steps = RunSettings.parse(read_config(folder.path / CONFIG)[1]).steps
    config = plan.config
    if config.rounds == config.with_run(steps=saved_steps).rounds:
        return plan
    done = max(load_tally(job.store).steps for job in plan.jobs(folder))
    if config.total_steps <= done:
        raise UsageError(
            f"The run has already done {done:,} steps. --steps is the new total, so give more."
        )
    log.warning(
        f"The budget changes from {saved_steps:,} to {config.run.steps:,} steps. From step "
        f"{done:,} on, the learning rate follows the schedule of the new total."
    )
    return plan

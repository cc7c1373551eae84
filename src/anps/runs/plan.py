"""Everything that is checked before a run does any work or writes any file."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax

from anps.algos.registry import require_suited
from anps.datasets import Dataset
from anps.envs.lookup import find
from anps.envs.protocols import HostSource, Source
from anps.envs.spaces import require_same_layout
from anps.errors import UsageError
from anps.runs.checkpoint import load_tally
from anps.runs.config_file import config_text, read_config
from anps.runs.job import Job
from anps.runs.plugins import with_code
from anps.runs.policy_file import policy_facts
from anps.runs.pool import lanes_for
from anps.runs.process import provide_cpu_devices
from anps.runs.store import CONFIG, POLICY, Folder, PathLike, Store, require_no_run, seed_store
from anps.runs.tensorboard import require_tensorboard
from anps.runs.warm_start import require_start, with_saved_network
from anps.settings.resolve import Config, merge, resolve
from anps.settings.run import RunSettings
from anps.settings.values import as_plugin
from anps.training.devices import require_divisible
from anps.training.memory import require_fit
from anps.training.verified_schedule import require_room_for_tests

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
        if self.config.run.tensorboard:
            require_tensorboard(store)
        for each in (store, *(job.store for job in self.jobs(store))):
            require_no_run(each)


def plan_new(env: Any, file: PathLike | None, given: Mapping[str, Any]) -> Plan:
    named_in_file, from_file = read_config(Path(file).expanduser()) if file else (None, {})
    plan = _plan(named_in_file if env is None else env, from_file, given, is_new=True)
    require_start(plan.config, plan.source.spaces)
    return plan


def plan_resume(
    folder: Folder, env: Any, steps: Any, data: Any = None, devices: Any = None, **plugins: Any
) -> Plan:
    saved_env, saved = read_config(folder.path / CONFIG)
    for name, code in plugins.items():
        if code is not None and not as_plugin(saved.get(name)):
            raise UsageError(f"Resuming can't change the {name}. This run has none of your own.")
    if data is not None and "data" not in saved:
        raise UsageError("This run learns from no dataset. Start a new one with --init and --data.")
    if devices is None and jax.distributed.is_initialized():
        devices = "auto"
    plan = _plan(
        saved_env if env is None else env,
        saved,
        {"steps": steps, "data": data, "devices": devices, **plugins},
        is_new=False,
    )
    if env is not None:
        for store in [job.store for job in plan.jobs(folder) if job.store.has(POLICY)][:1]:
            require_same_layout(policy_facts(store, POLICY)["spaces"], plan.source.spaces)
    config, saved_steps = plan.config, RunSettings.parse(saved).steps
    if config.rounds == config.with_run(steps=saved_steps).rounds:
        return plan
    done = max(load_tally(job.store).steps for job in plan.jobs(folder))
    if config.total_steps <= done:
        raise UsageError(
            f"The run has already done {done:,} steps. --steps is the new total, so give more."
        )
    log.warning(
        f"The budget changes from {saved_steps:,} to {config.run.steps:,} steps. From step "
        f"{done:,} on, schedules such as the learning rate's follow the new total."
    )
    return plan


def _plan(
    env: Any, from_file: Mapping[str, Any], given: Mapping[str, Any], *, is_new: bool
) -> Plan:
    run = RunSettings.parse(merge(from_file, given))  # Mistakes, before a slow environment loads.
    if env is None:
        raise UsageError("Name an environment, as in: anps train CartPole-v1")
    provide_cpu_devices(run.devices)
    source = find(env, run.env_kwargs)
    require_suited(run.algo, source.spaces)
    chosen = merge(from_file, given, source.family)
    if is_new and run.init:
        chosen = with_saved_network(run.init, chosen)
    ready_made = source.ready_made if isinstance(source, HostSource) else None
    config = resolve(source.name, source.family, chosen, ready_made)
    config = replace(config, algorithm=with_code(config.algorithm))
    lanes = lanes_for(run.seeds, [source]) if run.seeds else 1
    logged_steps = Dataset(config.data, source.spaces).steps if config.data else 0
    require_divisible(config, source)
    require_room_for_tests(config, source)
    require_fit(config, source, lanes, logged_steps)
    if isinstance(source, HostSource):
        source.check_count(config.algorithm.num_envs)
    return Plan(config, source)

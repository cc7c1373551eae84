"""Starting and resuming runs."""

import time
from pathlib import Path
from typing import Any, overload

from anps.errors import RunError, UsageError
from anps.runs.config_file import config_text
from anps.runs.job import write_report
from anps.runs.one_seed import train_seed
from anps.runs.plan import Plan, plan_new, plan_resume
from anps.runs.pool import train_all
from anps.runs.progress import Callback
from anps.runs.results import Run, RunGroup
from anps.runs.store import CONFIG, Folder, Memory, PathLike, Store, open_run
from anps.training.leading import lead_or_follow


@overload
def train(env: Any = None, algo: str | None = None, *, seeds: int, **settings: Any) -> RunGroup: ...
@overload
def train(env: Any = None, algo: str | None = None, **settings: Any) -> Run: ...
def train(
    env: Any = None,
    algo: str | None = None,
    *,
    out: PathLike | None = None,
    config: PathLike | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run | RunGroup:
    """Train a policy.

    Args:
        env: An id such as "CartPole-v1", "gymnax/Breakout-MinAtar" or "my_env.py:MyEnv"; a class
            or function that returns an environment; or an environment itself.
        algo: "sv-ppo" (the default), another that `anps list` shows, or a registered one.
        out: The run folder. Without it, nothing is written.
        config: A TOML file of settings, which keywords override.
        callback: Called with a `Progress` several times a second. Returning `anps.STOP`
            ends that run early.
        **settings: Any setting, such as `steps`, `seed`, `seeds`, `gamma` or `env_kwargs`.

    Returns:
        A `Run`, or with `seeds` a `RunGroup`. On several hosts, all but the first get None.
    """

    def lead() -> Run | RunGroup:
        plan = plan_new(env, config, {"algo": algo, **settings})
        store = Memory() if out is None else Folder(Path(out).expanduser())
        return _detached(execute(plan, store, callback, is_new=True))

    return lead_or_follow(lead)  # type: ignore[return-value]


def resume(
    path: PathLike,
    steps: int | str | None = None,
    *,
    env: Any = None,
    network: Any = None,
    gate: Any = None,
    data: PathLike | None = None,
    devices: int | str | None = None,
    callback: Callback | None = None,
) -> Run | RunGroup:
    """Finish a stopped run, or extend it to `steps` in all.

    Pass `env`, `network` or `gate` again if it was a Python object, and `data` if it has moved.
    `devices` need not be as it was.
    """

    def lead() -> Run | RunGroup:
        folder = open_run(path)
        plan = plan_resume(folder, env, steps, data, devices, network=network, gate=gate)
        return _detached(execute(plan, folder, callback, is_new=False))

    return lead_or_follow(lead)  # type: ignore[return-value]


def _detached(result: Run | RunGroup) -> Run | RunGroup:
    result.detach()
    return result


def execute(plan: Plan, store: Store, callback: Callback | None, *, is_new: bool) -> Run | RunGroup:
    if is_new:
        plan.require_unused(store)
    with store.locked():
        if is_new:
            plan.require_unused(store)  # Again, in case another process had the lock first.
        if plan.config.run.seeds is None:
            return train_seed(plan.jobs(store)[0], callback)
        return _train_group(plan, store, callback)


def _train_group(plan: Plan, store: Store, callback: Callback | None) -> RunGroup:
    started, jobs = time.perf_counter(), plan.jobs(store)
    if store.path:
        store.write(CONFIG, config_text(plan.config))
    outcomes = train_all(jobs, callback)
    write_report(store, jobs)
    runs = [outcome for outcome in outcomes if isinstance(outcome, Run)]
    failures = {
        job.config.run.seed: outcome
        for job, outcome in zip(jobs, outcomes, strict=True)
        if not isinstance(outcome, Run)
    }
    if not failures:
        return RunGroup(store.path, runs, time.perf_counter() - started)
    lines = [f"Seed {seed}: {error}" for seed, error in failures.items()]
    kind = UsageError if all(isinstance(x, UsageError) for x in failures.values()) else RunError
    raise kind("\n".join([f"{len(failures)} of {len(jobs)} seeds failed.", *lines[:10]]))

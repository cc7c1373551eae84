"""The paper's Four Rooms experiment: does PPO forget, and do stable values prevent it?"""

import io
import logging
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from anps import presets
from anps.envs.four_rooms import NAME, FourRooms
from anps.errors import UsageError
from anps.labs import four_rooms_figures as figures
from anps.labs import four_rooms_findings as findings
from anps.labs.four_rooms_trace import Trace, trace
from anps.labs.result import Findings
from anps.runs.plan import Plan, plan_new
from anps.runs.pool import lanes_for
from anps.runs.store import Folder
from anps.settings.base import Settings
from anps.settings.resolve import tidy
from anps.settings.values import Widths
from anps.studies.design import Design

_ARMS = {"ppo": {"algo": "ppo"}, "static": {"gate": "static"}, "dynamic": {"gate": "dynamic"}}
# The exact start value stands in for evaluation.
_DEFAULTS = {"seeds": 20, "steps": 500_000, "eval_every": 10**15, "eval_max_steps": 1}
_MONITORED_SEEDS = 5

log = logging.getLogger("anps")


class _Maps(Settings):
    rounds: Widths


def run(folder: Folder, rounds: Sequence[int] = (), **settings: Any) -> Findings:
    """`rounds` are those to draw maps of. `settings` go to every arm that has them."""
    settings = _DEFAULTS | tidy(settings)
    for name in {"algo", "gate"} & settings.keys():
        raise UsageError(f"This lab compares PPO with both gates, so it takes no {name}.")
    chosen = [settings["preset"]] if "preset" in settings else reversed(presets.PRESETS)
    plans = {}
    for preset in chosen:
        design = Design([NAME], settings | {"preset": preset}, _ARMS)
        plans[preset] = {arm: plan_new(NAME, None, design.settings(arm)) for arm in _ARMS}
    plan = next(iter(plans.values()))["ppo"]
    env = FourRooms(**plan.config.run.env_kwargs)
    rounds = _Maps.parse({"rounds": rounds}).rounds if rounds else ()
    mdp = env.model(plan.config.values()["gamma"])
    best = mdp.start_value(mdp.optimal_policy())
    if best <= 0:
        raise UsageError("No policy can reach a goal on this map.")
    if max(rounds, default=0) > (last := min(each["ppo"].config.rounds for each in plans.values())):
        raise UsageError(f"There is no round {max(rounds)} to draw: the runs have {last}.")

    with folder.locked():
        traces = {preset: _traces(arms, env, folder) for preset, arms in plans.items()}
    drawn = {
        f"{preset}-{name}": figure
        for preset, arms in traces.items()
        for name, figure in figures.draw(
            preset, arms, env, best, rounds, plan.config.run.seed
        ).items()
    }
    data = findings.measure(traces, best)
    return Findings("Four Rooms", findings.tables(data), findings.notes(data), drawn, data)


def _traces(arms: Mapping[str, Plan], env: FourRooms, folder: Folder) -> dict[str, list[Trace]]:
    run = arms["ppo"].config.run
    seeds = range(run.seeds or 1)
    at_once = 1 if run.devices else len(arms) * len(seeds)
    threads = ThreadPoolExecutor(lanes_for(at_once, [arms["ppo"].source]))
    try:
        futures = {
            (arm, index): threads.submit(_saved_or_new, arm, _one_seed(plan, index), env, folder)
            for index in seeds
            for arm, plan in arms.items()
        }
        return {arm: [futures[arm, index].result() for index in seeds] for arm in arms}
    finally:
        threads.shutdown(cancel_futures=True)


def _one_seed(plan: Plan, index: int) -> Plan:
    config = plan.config.with_run(seed=plan.config.run.seed + index, seeds=None)
    if index < _MONITORED_SEEDS:
        config = config.with_algorithm(monitor_distance=True)
    return Plan(config, plan.source)


def _saved_or_new(arm: str, plan: Plan, env: FourRooms, folder: Folder) -> Trace:
    run = plan.config.run
    # Named by its settings too, so that results under other settings are never taken for it.
    signature = zlib.crc32(repr(plan.config.values()).encode())
    name = f"traces/{run.preset}-{arm}-{run.seed}-{signature:08x}.npz"
    if not folder.has(name):
        content = io.BytesIO()
        result = trace(plan, env)
        np.savez_compressed(content, **result._asdict())
        folder.write(name, content.getvalue())
        log.info(f"{run.preset}, {arm}, seed {run.seed}: start value {result.start_value[-1]:.3f}")
    with np.load(folder.path / name) as arrays:
        return Trace(**arrays)

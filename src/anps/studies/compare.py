"""Running a study, or what is left of it."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anps.errors import RunError, UsageError, listed
from anps.reports.comparison import Comparison, compare_arms
from anps.reports.page import render_page
from anps.runs.config_file import config_text
from anps.runs.plan import Plan, plan_new
from anps.runs.pool import train_all
from anps.runs.process import provide_cpu_devices
from anps.runs.progress import Callback
from anps.runs.ray_cluster import cluster_at
from anps.runs.results import Run
from anps.runs.store import CONFIG, REPORT, Folder, Memory, PathLike, Store, folder_name
from anps.settings.run import RunSettings
from anps.studies.design import STUDY, Design, design_study
from anps.studies.same_settings import require_same_settings

log = logging.getLogger("anps")


@dataclass(frozen=True)
class Study:
    path: Path | None
    comparison: Comparison | None
    """None if no environment has a finished run of every arm."""
    runs: dict[str, list[Run]]
    """The finished runs of each arm."""
    failures: list[str]


def compare(
    envs: Any = (),
    algos: Sequence[str] = (),
    *,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    callback: Callback | None = None,
    ray: str | None = None,
    **settings: Any,
) -> Study:
    """Train environments × arms × seeds on all cores, and compare the arms.

    Called again with the same `out`, it does only what is left to do. A run that fails is listed
    in `failures` and spares the others.

    Args:
        envs: An environment, or a list of them.
        algos: Algorithms to compare. With no `variants` either, "ppo" and "sv-ppo".
        variants: Further arms, each a name and its settings.
        out: The study's folder. Without it, nothing is written.
        config: A study file, which the other arguments override.
        callback: Called with each run's `Progress`.
        ray: The address of a Ray cluster to train on.
        **settings: Settings for every arm that has them. `seeds` is 5 unless given.
    """
    envs = envs if isinstance(envs, list) or envs == () else [envs]
    file = Path(config).expanduser() if config else None
    planned = PlannedStudy(design_study(envs, algos, variants or {}, file, settings))
    return planned.run(Memory() if out is None else Folder(Path(out).expanduser()), callback, ray)


def _plans_on(env: Any, design: Design) -> dict[str, Plan]:
    """Arms that were given no budget get the same one: the smallest of their defaults."""
    plans = {arm: plan_new(env, None, design.settings(arm)) for arm in design.variants}
    offline = [arm for arm, plan in plans.items() if plan.config.data]
    if 0 < len(offline) < len(plans):
        log.warning(f"Only {listed(offline)} will learn from the data, counting updates as steps.")
    for group in (offline, [arm for arm in plans if arm not in offline]):
        budgets = {x: plans[x].config.run.steps for x in group if "steps" not in design.settings(x)}
        if len({*budgets.values()}) > 1:
            least = {"steps": min(budgets.values())}
            plans |= {arm: plan_new(env, None, design.settings(arm) | least) for arm in budgets}
            name = plans[group[0]].config.env
            log.warning(f"On {name}, each arm gets {least['steps']:,} steps. See --steps.")
    return plans


class PlannedStudy:
    """A study in which every environment has been found and every setting checked."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._plans: dict[tuple[str, str], Plan] = {}
        asked = [RunSettings.parse(design.settings(arm)).devices or 1 for arm in design.variants]
        provide_cpu_devices(max(asked))
        for env in design.envs:
            for arm, plan in _plans_on(env, design).items():
                place = (folder_name(plan.config.env), arm)
                if self._plans.setdefault(place, plan) is not plan:
                    raise UsageError(f"Two of the environments are called {place[0]}. Keep one.")
        self.size = sum(plan.config.run.seeds or 1 for plan in self._plans.values())

    @property
    def name(self) -> str:
        """The same for the same study, so that repeating a command goes on where it stopped."""
        configs = [plan.config.with_run(seeds=None) for plan in self._plans.values()]
        return f"compare-{zlib.crc32(repr((list(self._plans), configs)).encode()):08x}"

    def run(self, store: Store, callback: Callback | None, ray: str | None = None) -> Study:
        groups = {place: store.child(place[0]).child(place[1]) for place in self._plans}
        jobs = [
            (arm, job)
            for (env, arm), plan in self._plans.items()
            for job in plan.jobs(groups[env, arm])
        ]
        # Seed by seed, so that a study cut short still has some of everything.
        jobs.sort(key=lambda pair: pair[1].config.run.seed)
        files = self._files(groups, store)
        for _, job in jobs:
            require_same_settings(job.config, job.store, CONFIG)

        with cluster_at(ray) as cluster, store.locked():
            for owner, name, content in files:
                owner.write(name, content)
            outcomes = train_all([job for _, job in jobs], callback, cluster)
            digests = [job.digest(arm) for arm, job in jobs]
            comparison = compare_arms(digests)
            if store.path:
                store.write(REPORT, render_page(store.path.resolve().name, digests, comparison))

        study = Study(store.path, comparison, {arm: [] for arm in self._design.variants}, [])
        for (arm, job), outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, RunError | UsageError):
                study.failures.append(
                    f"{job.config.env}, {arm}, seed {job.config.run.seed}: {outcome}"
                )
            else:
                study.runs[arm].append(outcome)
        return study

    def _files(
        self, groups: Mapping[tuple[str, str], Store], store: Store
    ) -> list[tuple[Store, str, bytes]]:
        """The study's own file, and the one that makes each arm's folder an ordinary run's."""
        if not store.path:
            return []
        if store.has(CONFIG):
            raise UsageError(f"{store.path} holds a run, not a study. Choose another folder.")
        files = [(groups[at], CONFIG, config_text(plan.config)) for at, plan in self._plans.items()]
        envs = list(dict.fromkeys(plan.config.env for plan in self._plans.values()))
        return [(store, STUDY, self._design.text(envs)), *files]

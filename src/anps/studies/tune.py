"""Searching for settings with Optuna.

A trial trains several seeds in stages, and a poor one is dropped after any stage. Its runs are
ordinary folders, so a search that is stopped loses nothing.
"""

import importlib.util
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from anps.errors import MachineError, RunError, UsageError, missing_extra
from anps.reports.statistics import p_value
from anps.runs import literals
from anps.runs.config_file import config_text, read_config
from anps.runs.job import Job
from anps.runs.plan import Plan, plan_new
from anps.runs.ray_cluster import Cluster, cluster_at
from anps.runs.store import CONFIG, Folder, PathLike, folder_name
from anps.settings.consistency import check_batch
from anps.settings.resolve import merge, tidy
from anps.settings.run import TuneSettings
from anps.studies.design import require_no_results
from anps.studies.same_settings import require_same_settings
from anps.studies.search_space import searchable, suggest_settings
from anps.studies.trials import score_after, train_or_raise

BEST_SETTINGS = "best.toml"
_SEARCHED = "search.toml"
_STAGES = (0.3, 0.6, 1.0)
_DEFAULT_SEEDS, _CONFIRMING_SEEDS = 2, 4

log = logging.getLogger("anps")


@dataclass(frozen=True)
class Tuning:
    config: Path
    """The file to give to `train`."""
    settings: dict[str, Any]
    """What the search chose. Empty if nothing beat the defaults, in the search and afterwards."""
    trials: int
    pruned: int
    failed: int
    returns: dict[str, list[float]]
    """Of `tuned` and `defaults`, on seeds that the search never used."""
    p_value: float


def tune(
    env: Any = None,
    *,
    trials: int | str | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    ray: str | None = None,
    **settings: Any,
) -> Tuning:
    """Search for good settings, and write them to best.toml in `out`.

    Settings that are given stay fixed. `seeds` (2) and `steps` are those of each trial. Called
    again with the same `out`, it goes on until there are `trials` (20) in all. Given the
    address of a `ray` cluster, it trains there.
    """
    trials = TuneSettings.parse(tidy({"trials": trials})).trials
    if not importlib.util.find_spec("optuna"):
        raise missing_extra("Tuning", "tune")
    from_file = read_config(Path(config).expanduser())[1] if config else {}
    given = {"seeds": from_file.get("seeds", _DEFAULT_SEEDS)} | tidy(settings)
    plan = plan_new(env, config, given)
    fixed = merge(from_file, given, plan.source.family)
    path = Path(out).expanduser() if out else Path("runs", f"tune-{folder_name(plan.config.env)}")
    with cluster_at(ray) as cluster:
        search = _Search(plan, fixed, Folder(path), cluster)
        with search.folder.locked():
            return search.run(trials)


class _Search:
    def __init__(
        self, plan: Plan, fixed: Mapping[str, Any], folder: Folder, cluster: Cluster | None
    ) -> None:
        self.folder, self._plan, self._fixed, self._cluster = folder, plan, fixed, cluster
        self._names = [name for name in searchable(plan.config.values()) if name not in fixed]
        if not self._names:
            raise UsageError(
                "Every setting that tune would search has been given. Leave some unset."
            )
        require_no_results(folder)
        self._text = config_text(plan.config)
        require_same_settings(plan.config, folder, _SEARCHED)

    def run(self, trials: int) -> Tuning:
        import optuna
        from optuna.storages.journal import JournalFileBackend, JournalStorage
        from optuna.trial import TrialState

        self.folder.write(_SEARCHED, self._text)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        storage = JournalStorage(JournalFileBackend(str(self.folder.path / "trials.log")))
        study = optuna.create_study(
            storage=storage,
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
            study_name="anps",
            direction="maximize",
            load_if_exists=True,
        )
        if (searched := study.user_attrs.get("names", self._names)) != self._names:
            raise UsageError(
                f"{self.folder.path} holds a search over {', '.join(searched)}. To fix other "
                "settings, choose another folder."
            )
        study.set_user_attr("names", self._names)
        for trial in study.get_trials(states=[TrialState.RUNNING]):  # Cut short last time.
            self._finish(study, optuna.Trial(study, trial._trial_id))
        while (number := len(study.trials)) < trials:
            # Seeded by the trial, so that a search goes on as it would have done unbroken.
            seed = (self._plan.config.run.seed + 7919 * number) % 2**32
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed)
            self._finish(study, study.ask())

        counts = {state: len(study.get_trials(states=[state])) for state in TrialState}
        best = study.best_trial.user_attrs["settings"]
        returns = self._confirm(best, study.best_trial.number)
        best = best if np.mean(returns["tuned"]) >= np.mean(returns["defaults"]) else {}
        self._write(best)
        chance = p_value([np.array(returns["tuned"])], [np.array(returns["defaults"])])
        file, ends = self.folder.path / BEST_SETTINGS, (TrialState.PRUNED, TrialState.FAIL)
        return Tuning(
            file, best, len(study.trials), counts[ends[0]], counts[ends[1]], returns, chance
        )

    def _finish(self, study: Any, trial: Any) -> None:
        from optuna.trial import TrialState

        kind = self._plan.config.algorithm.kind
        tried = suggest_settings(trial, self._names, kind) if trial.number else {}
        trial.set_user_attr("settings", tried)
        listed = ", ".join(f"{name} {value}" for name, value in tried.items())
        title = f"Trial {trial.number} ({listed or 'the defaults'})"
        try:
            jobs = self._jobs(tried, f"trial-{trial.number}")
            for stage, share in enumerate(_STAGES):
                score = score_after(jobs, share, self._cluster)
                if stage not in study.trials[trial.number].intermediate_values:
                    trial.report(score, stage)
                if share < 1 and trial.should_prune():
                    study.tell(trial, state=TrialState.PRUNED)
                    log.info(f"{title}: dropped at {share:.0%}, on {score:,.5g}.")
                    return
        except (UsageError, RunError) as error:
            if not trial.number or isinstance(error, MachineError):  # No matter of tuning.
                raise
            study.tell(trial, state=TrialState.FAIL)
            log.warning(f"{title} failed: {error}")
            return
        study.tell(trial, score)
        log.info(f"{title}: {score:,.5g}. The best is {study.best_value:,.5g}.")

    def _jobs(self, tried: Mapping[str, Any], name: str, **run: Any) -> list[Job]:
        config = self._plan.config.with_algorithm(**tried).with_run(**run)
        check_batch(config.algorithm)
        self.folder.child(name).write(CONFIG, config_text(config))
        return Plan(config, self._plan.source).jobs(self.folder.child(name))

    def _confirm(self, best: Mapping[str, Any], number: int) -> dict[str, list[float]]:
        """The best of many noisy scores flatters its settings, so they are measured afresh."""
        run = self._plan.config.run
        fresh = {
            "seed": run.seed + (run.seeds or 1),
            "seeds": max(run.seeds or 1, _CONFIRMING_SEEDS),
        }
        log.info(f"Trial {number} is the best. Checking it on {fresh['seeds']} new seeds.")
        arms = {"tuned": (best, number), "defaults": ({}, 0)}
        return {
            arm: [
                each.eval_return
                for each in train_or_raise(
                    self._jobs(tried, f"check-{trial}", **fresh), self._cluster
                )
            ]
            for arm, (tried, trial) in arms.items()
        }

    def _write(self, best: Mapping[str, Any]) -> None:
        values = self._plan.config.values()
        kept = {
            name: values[name]
            for name in values
            if name in self._fixed and name not in ("seed", "seeds")
        }
        table = {"env": self._plan.config.env, **literals.encode(kept | dict(best))}
        self.folder.write(
            BEST_SETTINGS, tomli_w.dumps({k: v for k, v in table.items() if v != {}}).encode()
        )

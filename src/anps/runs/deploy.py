"""Loading and evaluating saved policies."""

import logging
import tomllib
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from anps.envs.lookup import find
from anps.envs.spaces import require_same_layout
from anps.errors import UsageError
from anps.runs import literals
from anps.runs.config_file import read_config
from anps.runs.plan import PathLike
from anps.runs.policy_file import load_policy, policy_facts
from anps.runs.store import BEST, CONFIG, POLICY, Folder, open_run, seed_store
from anps.settings.run import EvalSettings, RunSettings
from anps.training.evaluation import Evaluation, Evaluator
from anps.training.policy import Policy

log = logging.getLogger("anps")


def load(path: PathLike, *, best: bool = False) -> Policy:
    """Open a saved policy. This needs no environment and runs no code from the folder.

    Args:
        path: A run folder or a policy file. For a folder of several seeds, the policy is that of
            the seed with the highest evaluation.
        best: Take the policy at its best evaluation instead of the latest.
    """

    def score(file: Path) -> tuple[bool, float]:
        evaluated = policy_facts(Folder(file.parent), file.name)["eval_return"]
        return evaluated is not None, evaluated or 0.0

    files = policy_files(path, best=best)
    chosen = max(files, key=score) if len(files) > 1 else files[0]
    return load_policy(Folder(chosen.parent), chosen.name)


def evaluate(
    policy: Policy,
    env: Any,
    episodes: int = 20,
    seed: int = 0,
    num_envs: int | None = None,
    *,
    deterministic: bool = True,
    max_steps: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Play whole episodes and return their scores. The policy does not change.

    `env` is anything that `train` takes. An episode that has not ended after `max_steps` (by
    default 10,000, or a longer time limit) is stopped, with a warning.
    """
    if not isinstance(policy, Policy):
        raise UsageError("evaluate takes a policy: run.policy, or the result of anps.load.")
    settings = EvalSettings.parse(
        {
            "episodes": episodes,
            "seed": seed,
            "num_envs": num_envs,
            "deterministic": deterministic,
            "max_steps": max_steps,
            "env_kwargs": env_kwargs or {},
        }
    )
    source = find(env, settings.env_kwargs)
    require_same_layout(policy.spaces, source.spaces)
    with closing(Evaluator(source, settings)) as evaluator:
        result = evaluator(policy.agent)
    if result.capped:
        log.warning(result.cap_notice("max_steps"))
    return result


def policy_files(path: PathLike, *, best: bool) -> list[Path]:
    """The file itself, a run's policy, or that of each seed that has one."""
    path, name = Path(path).expanduser(), BEST if best else POLICY
    if path.is_file():
        return [path]
    if (path / name).is_file():
        return [path / name]
    folder = open_run(path)
    run = RunSettings.parse(read_config(path / CONFIG)[1])
    seeds = [seed_store(folder, run.seed + index) for index in range(run.seeds or 0)]
    files = [store.path / name for store in seeds if store.path and store.has(name)]
    if not files:
        raise UsageError(f"{path} has no {name} yet. Finish the run with: anps resume {path}")
    return files


def training_conditions(file: Path) -> tuple[str, dict[str, Any], int | None]:
    """The environment, its arguments and the evaluation cap of the run that saved a policy."""
    saved = literals.decode(tomllib.loads(policy_facts(Folder(file.parent), file.name)["config"]))
    return saved["env"], saved["env_kwargs"], saved.get("eval_max_steps")

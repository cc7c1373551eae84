"""Loading and evaluating saved policies."""

import logging
import tomllib
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from anps.envs.lookup import find
from anps.envs.spaces import require_playable
from anps.runs import literals
from anps.runs.find_policy import chosen_policy_file
from anps.runs.policy_file import load_policy, policy_facts
from anps.runs.store import Folder, PathLike
from anps.settings.run import EvalSettings
from anps.training.evaluation import Evaluation, Evaluator
from anps.training.policy import Policy, require_policy

log = logging.getLogger("anps")


def load(path: PathLike, *, best: bool = False, network: Any = None) -> Policy:
    """Open a saved policy. This needs no environment and runs no code from the folder.

    Args:
        path: A run folder or a policy file. For a folder of several seeds, the policy is that of
            the seed with the highest evaluation.
        best: Take the policy at its best evaluation instead of the latest.
        network: Your own network, if the policy was trained with one.
    """
    file = chosen_policy_file(path, best=best)
    return load_policy(Folder(file.parent), file.name, network)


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
    require_policy(policy, "evaluate")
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
    require_playable(policy.spaces, source.spaces)
    with closing(Evaluator(source, settings)) as evaluator:
        result = evaluator(policy.agent)
    if result.capped:
        log.warning(result.cap_notice("max_steps"))
    return result


def load_as_trained(file: Path, network: Any = None) -> Policy:
    """Unlike `load`, this runs the file that the run names as its network."""
    return load(file, network=network or _saved_settings(file).get("network"))


def ready_to_play(
    file: Path, network: Any, env: Any, options: Mapping[str, Any]
) -> tuple[Policy, Any, dict[str, Any]]:
    """A saved policy, where to play it, and `evaluate`'s options: the run's own, unless given."""
    saved, options = _saved_settings(file), dict(options)
    if env is None or _last_name(env) == _last_name(saved["env"]):
        options = {"max_steps": saved.get("eval_max_steps")} | options
        options["env_kwargs"] = saved["env_kwargs"] | options.get("env_kwargs", {})
    elif saved["env_kwargs"] and "env_kwargs" not in options:
        log.warning(f"{env} is made without the run's arguments, {saved['env_kwargs']}.")
    return load_as_trained(file, network), saved["env"] if env is None else env, options


def _saved_settings(file: Path) -> dict[str, Any]:
    return literals.decode(tomllib.loads(policy_facts(Folder(file.parent), file.name)["config"]))


def _last_name(env: Any) -> str:
    """What stays the same when an environment's file moves, or when it was a Python object."""
    return str(getattr(env, "__name__", env)).rpartition(":")[2].strip("<>")

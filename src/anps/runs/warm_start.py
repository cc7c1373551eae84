"""Starting a run from an earlier policy, which the setting `init` names."""

from collections.abc import Mapping
from typing import Any

from anps.envs.spaces import Spaces, require_same_layout
from anps.errors import UsageError, listed
from anps.networks.agent import Agent
from anps.runs.find_policy import chosen_policy_file
from anps.runs.policy_file import load_policy, policy_facts
from anps.runs.store import Folder
from anps.settings.algorithms import NetworkSettings
from anps.settings.catalogue import ALGORITHM_SETTINGS
from anps.settings.resolve import Config
from anps.settings.run import RunSettings
from anps.training.policy import Policy


def with_saved_network(init: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    file = chosen_policy_file(init)
    facts = policy_facts(Folder(file.parent), file.name)
    saved, algo = facts["network"], RunSettings.parse(chosen).algo
    if ALGORITHM_SETTINGS[algo].kind != facts["kind"]:
        able = [name for name, it in ALGORITHM_SETTINGS.items() if it.kind == facts["kind"]]
        raise UsageError(
            f"{algo} has another kind of network than the policy in {init}, which can start "
            f"{listed(able, 'or')}. To carry it over, `anps record` it and train with --data."
        )
    if saved.get("recurrent") and "recurrent" in ALGORITHM_SETTINGS[algo].lacks:
        raise UsageError(f"The policy in {init} is recurrent, which {algo} can't train.")
    theirs, ours = NetworkSettings.parse(saved), NetworkSettings.parse(saved | dict(chosen))
    for name, value in theirs:
        # The first only names code, and the second only sets a weight that has since been learned.
        if name not in ("network", "initial_log_std") and getattr(ours, name) != value:
            raise UsageError(
                f"The policy in {init} has {name} = {value}, so a run that starts from it must "
                f"too. Leave {name} unset."
            )
    return saved | dict(chosen)


def require_start(config: Config, spaces: Spaces) -> None:
    if policy := _starting_policy(config):
        try:
            require_same_layout(policy.spaces, spaces)
        except UsageError as error:
            raise UsageError(
                f"{error} Note that init does not bring its run's env_kwargs."
            ) from None


def starting_agent(config: Config) -> Agent | None:
    policy = _starting_policy(config)
    return policy.agent if policy else None


def _starting_policy(config: Config) -> Policy | None:
    if not config.run.init:
        return None
    file = chosen_policy_file(config.run.init)
    return load_policy(Folder(file.parent), file.name, config.algorithm.network)

"""Starting a run from an earlier policy, which the setting `init` names."""

from collections.abc import Mapping
from typing import Any

from anps.envs.spaces import Spaces, require_same_layout
from anps.errors import UsageError
from anps.networks.agent import Agent
from anps.runs.find_policy import chosen_policy_file
from anps.runs.policy_file import load_policy, policy_facts
from anps.runs.store import Folder
from anps.settings.algorithms import NetworkSettings
from anps.settings.resolve import Config
from anps.training.policy import Policy


def with_saved_network(init: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    file = chosen_policy_file(init)
    saved = policy_facts(Folder(file.parent), file.name)["network"]
    theirs, ours = NetworkSettings.parse(saved), NetworkSettings.parse(saved | dict(chosen))
    for name, value in theirs:
        if name != "network" and getattr(ours, name) != value:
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

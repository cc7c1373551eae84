"""Saved policies: weights, normalisers and spaces, with no code."""

from typing import Any

import jax

from anps.envs.spaces import Spaces
from anps.errors import UsageError
from anps.networks.agent import Agent
from anps.networks.kinds import build_agent
from anps.runs import formats
from anps.runs.config_file import config_text
from anps.runs.plugins import with_code
from anps.runs.space_format import describe_space, read_space
from anps.runs.store import Store, label
from anps.settings.algorithms import NetworkSettings
from anps.settings.resolve import Config
from anps.training.policy import Policy

_ROLES = ("observation", "action")


def save_policy(
    store: Store, name: str, agent: Agent, spaces: Spaces, config: Config, **facts: Any
) -> None:
    """`facts`, such as the step and the evaluated return, go into the header."""
    bounds: dict[str, Any] = {}
    header = {
        # TOML, which can hold all that the environment's arguments may be.
        "config": config_text(config).decode() if store.path else "",
        "seed": config.run.seed,
        "network": {k: v for k, v in config.values().items() if k in NetworkSettings.model_fields},
        **{x: describe_space(getattr(spaces, x), f"bounds.{x}", bounds) for x in _ROLES},
        "kind": config.algorithm.kind,
        "mask_source": spaces.mask_source,
        **facts,
    }
    store.write(name, formats.pack(agent, header, bounds))


def load_policy(store: Store, name: str, network: Any = None) -> Policy:
    """`network` is the user's own, if the policy has one. No code is ever taken from the file."""
    with formats.unpacked(store.read(name), label(store, name)) as (header, arrays):
        saved = header["network"].get("network")
        if saved and not network:
            raise UsageError(
                f"{label(store, name)} needs the network that it was trained with, {saved}. Pass "
                "it again: network= in Python, or --network FILE.py:NAME."
            )
        settings = with_code(NetworkSettings.parse(header["network"] | {"network": network}))
        spaces = _spaces(header, arrays)
        kind = header["kind"]
        template = jax.eval_shape(lambda: build_agent(spaces, settings, jax.random.key(0), kind))
        return Policy(formats.fill(template, arrays, label(store, name)), spaces, header["seed"])


def policy_facts(store: Store, name: str) -> dict[str, Any]:
    with formats.unpacked(store.read(name), label(store, name)) as (header, arrays):
        return header | {"spaces": _spaces(header, arrays)}


def _spaces(header: dict[str, Any], arrays: dict[str, Any]) -> Spaces:
    observation, action = (read_space(header[role], f"bounds.{role}", arrays) for role in _ROLES)
    return Spaces(observation, action, header["mask_source"])

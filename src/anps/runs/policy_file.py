"""Saved policies: weights, normalisers and spaces, with no code."""

from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Box, Discrete

from anps.envs.spaces import Spaces
from anps.networks.agent import Agent, build_agent
from anps.runs import formats
from anps.runs.config_file import config_text
from anps.runs.store import Store, label
from anps.settings.algorithms import NetworkSettings
from anps.settings.resolve import Config
from anps.training.policy import Policy

_ROLES = ("observation", "action")


def save_policy(
    store: Store, name: str, agent: Agent, spaces: Spaces, config: Config, **facts: Any
) -> None:
    """`facts`, such as the step and the evaluated return, go into the header."""
    header = {
        # TOML, which can hold all that the environment's arguments may be.
        "config": config_text(config).decode() if store.path else "",
        "seed": config.run.seed,
        "network": config.algorithm.model_dump(include=set(NetworkSettings.model_fields)),
        **facts,
    }
    bounds = {}
    for role in _ROLES:
        space = getattr(spaces, role)
        if isinstance(space, Discrete):
            header[role] = {"n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        else:
            header[role] = {"dtype": str(space.dtype)}
            bounds[f"bounds.{role}"] = np.array([space.low, space.high], order="C")
    store.write(name, formats.pack(agent, header, bounds))


def load_policy(store: Store, name: str) -> Policy:
    with formats.unpacked(store.read(name), label(store, name)) as (header, arrays):
        spaces = Spaces(*(_space(header[role], arrays.get(f"bounds.{role}")) for role in _ROLES))
        settings = NetworkSettings.parse(header["network"])
        template = jax.eval_shape(lambda: build_agent(spaces, settings, jax.random.key(0)))
        return Policy(formats.fill(template, arrays, label(store, name)), spaces, header["seed"])


def policy_facts(store: Store, name: str) -> dict[str, Any]:
    with formats.unpacked(store.read(name), label(store, name)) as (header, _):
        return header


def _space(description: dict[str, Any], bounds: Any) -> Box | Discrete:
    if "n" in description:
        return Discrete(**description)
    return Box(bounds[0, ...], bounds[1, ...], dtype=description["dtype"])

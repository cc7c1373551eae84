"""Building an agent of each kind, and the spaces that each kind can handle."""

import math
from typing import Any

from gymnasium.spaces import Box
from jaxtyping import PRNGKeyArray

from anps.envs.actions import is_bounded
from anps.envs.spaces import Spaces, discrete_ranges
from anps.errors import UsageError
from anps.maths.statistics import initial_moments
from anps.networks.action_values import ActionValues, EpsilonGreedyHead, QNetwork, Table
from anps.networks.actor_critic import ActorCritic
from anps.networks.actor_q import ActorQ
from anps.networks.agent import Agent
from anps.networks.encoders import Encoder, Whole, encoders_for
from anps.settings.algorithms import Kind, NetworkSettings

MOST_ACTIONS = 10_000
MOST_ENTRIES = 10_000_000


def build_agent(
    spaces: Spaces, settings: NetworkSettings, key: PRNGKeyArray, kind: Kind | None = None
) -> Agent:
    """Of the kind that an algorithm's settings name, unless `kind` is given."""
    kind = kind or getattr(settings, "kind", "actor-critic")
    if kind == "table":
        wholes: list[Encoder] = [Whole((math.prod(leaf.shape),)) for leaf in spaces.observed]
        table = ActionValues(Table(spaces), EpsilonGreedyHead(spaces))
        return Agent(table, wholes, initial_moments(), 1)
    if settings.torso == "cnn" and not (spaces.has_images or settings.network):
        raise UsageError(f"torso 'cnn' needs images, not {spaces.observation}. Use 'mlp'.")
    encoders = encoders_for(spaces, normalize=settings.normalize_observations)
    shapes = [(*each.shape[:-1], each.shape[-1] * settings.frame_stack) for each in encoders]
    network: Any
    if kind == "actor-critic":
        network = ActorCritic(spaces, shapes, settings, key)
    elif kind == "action-values":
        network = ActionValues(QNetwork(spaces, shapes, settings, key), EpsilonGreedyHead(spaces))
    else:
        network = ActorQ(kind, spaces, shapes, settings, key)
    return Agent(network, encoders, initial_moments(), settings.frame_stack)


def unmet_need(kind: Kind, spaces: Spaces) -> str | None:
    """What this kind needs of the spaces and does not find, if anything."""
    if kind == "actor-critic":
        return None
    if kind not in ("action-values", "table"):
        fits = all(isinstance(x.space, Box) and is_bounded(x.space).all() for x in spaces.acted)
        return None if fits else f"Box actions with finite bounds, not {spaces.action}"
    actions = math.prod(spaces.choices)
    if spaces.reals:
        return f"discrete actions, not {spaces.action}"
    if actions > MOST_ACTIONS:
        return f"at most {MOST_ACTIONS:,} different actions, and {spaces.action} has more"
    if kind == "table":
        if any(isinstance(leaf.space, Box) for leaf in spaces.observed):
            return f"discrete observations, not {spaces.observation}"
        sizes = [int(n) for leaf in spaces.observed for n in discrete_ranges(leaf.space)[1]]
        if math.prod(sizes) * actions > MOST_ENTRIES:
            return f"at most {MOST_ENTRIES:,} pairs of an observation and an action"
    return None

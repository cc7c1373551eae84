"""Refusing, before any work, a run that could not fit in memory."""

import math

import jax
import numpy as np
import psutil

from anps.envs.observations import blank
from anps.envs.protocols import Source
from anps.errors import UsageError
from anps.networks.agent import Agent
from anps.networks.kinds import build_agent
from anps.settings.off_policy import ReplaySettings
from anps.settings.resolve import Config
from anps.training.replay import bytes_a_step
from anps.training.replay_rounds import batch_bytes

# Weights, their gradient, Adam's two moments, the target, and a copy of each while updating.
_COPIES_OF_WEIGHTS = 10
# The observation and the next one, as collected and as stacked.
_COPIES_OF_OBSERVATIONS = 4
_OTHER_BYTES_A_STEP = 100


def require_fit(
    config: Config, source: Source, side_by_side: int = 1, logged_steps: int = 0
) -> None:
    """Raise if `side_by_side` such runs need more than the machine has, by a rough count."""
    needs, unfilled = _needs(config, source, logged_steps)
    # Short runs take only what they fill, but one of them must fit if it is extended.
    total = max(sum(needs.values()), side_by_side * (sum(needs.values()) - unfilled))
    available = psutil.virtual_memory().total
    if total > available:
        raise UsageError(
            f"This run needs about {total / 1e9:,.1f} GB of memory, and the machine has "
            f"{available / 1e9:,.1f} GB. The largest part is {max(needs, key=needs.__getitem__)}."
        )


def most_side_by_side(config: Config, source: Source) -> int:
    """How many such runs take half of the device's memory."""
    figures = jax.local_devices()[0].memory_stats() or {}
    available = figures.get("bytes_limit", psutil.virtual_memory().total)
    return max(1, available // (2 * sum(_needs(config, source, 0)[0].values())))


def _needs(config: Config, source: Source, logged_steps: int) -> tuple[dict[str, int], int]:
    """Bytes by their use, and how many of them a run of this length leaves unfilled."""
    settings, spaces, unfilled = config.algorithm, source.spaces, 0
    key = np.zeros(2, np.uint32)
    agent = jax.eval_shape(lambda: build_agent(spaces, settings, jax.numpy.asarray(key)))
    one = blank(spaces, 1)
    step = jax.tree.leaves((one, jax.eval_shape(Agent.blank_memory, agent, one)))
    stored = _COPIES_OF_OBSERVATIONS * sum(x.size * x.dtype.itemsize for x in step)
    shuffles = 8 * getattr(settings, "epochs", 0)
    minibatch = settings.round_steps // getattr(settings, "minibatches", 1)
    inputs = settings.frame_stack * sum(math.prod(each.shape) for each in agent.encoders)
    activations = (8 if settings.torso == "cnn" else 1) * inputs + 4 * sum(settings.hidden)
    needs = {
        "the network (hidden)": _COPIES_OF_WEIGHTS
        * sum(4 * x.size for x in jax.tree.leaves(agent)),
        "a round's data (num_envs × rollout_steps)": (
            settings.round_steps * (stored + shuffles + _OTHER_BYTES_A_STEP)
            + 4 * minibatch * activations
        ),
    }
    if isinstance(settings, ReplaySettings):
        held = "the dataset" if logged_steps else "replay (buffer_size)"
        needs[held] = (logged_steps or settings.buffer_size) * bytes_a_step(source)
        if not logged_steps:
            unfilled = max(0, settings.buffer_size - config.total_steps) * bytes_a_step(source)
        batch = 2 * batch_bytes(source, settings) + 12 * settings.batch_size * activations
        needs["a batch (batch_size)"] = batch
    return needs, unfilled

"""PPO's improvement step: minibatch descent on the clipped loss and the critic's error."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

from anps.algos.protocol import Metrics
from anps.algos.rollouts import PerStep
from anps.envs.observations import Observations
from anps.envs.protocols import Transition
from anps.maths.losses import clipped_loss, standardize_advantages
from anps.maths.products import with_quick_products
from anps.maths.programs import as_vector, stored
from anps.maths.shares import mean_of_shares, own_share
from anps.maths.shuffle import permutations
from anps.networks.agent import Agent, flatten
from anps.networks.memory import Memory
from anps.settings.on_policy import PPOSettings

Weights = Float[Array, " weights"]
Objective = Callable[[Array, Array], Array]
"""Each sample's loss, from its log-ratio to the policy that acted and its advantage."""


class Learner(NamedTuple):
    agent: Agent
    optimizer: optax.OptState
    """Over all weights as one vector, which makes each of Adam's operations a single kernel."""


class Samples(NamedTuple):
    observation: Observations
    memory: Memory | None
    action: Shaped[Array, "batch ..."]
    log_prob: Float[Array, " batch"]
    advantage: Float[Array, " batch"]
    target: Float[Array, " batch"]


def start_learning(agent: Agent, settings: PPOSettings) -> Learner:
    return Learner(agent, _optimizer(settings).init(ravel_pytree(agent.network)[0]))


def improve(
    learner: Learner,
    rollout: Transition,
    advantages: PerStep,
    targets: PerStep,
    settings: PPOSettings,
    progress: Float[Array, ""],
    key: PRNGKeyArray,
    objective: Objective | None = None,
) -> tuple[Learner, Metrics]:
    """Fit the critic to `targets`, and the policy to `objective`: by default, the clipped loss."""
    agent = learner.agent
    if settings.normalize_values:
        agent = agent.adapted_to_targets(targets.ravel())
    advantages = standardize_advantages(
        advantages / agent.value_unit, center=settings.center_advantages
    )
    samples = Samples(
        rollout.observation, rollout.memory, rollout.action, rollout.log_prob, advantages, targets
    )
    samples = _sequences(samples, settings) if agent.is_recurrent else flatten(samples)
    rate = jnp.float32(settings.rate_at(progress))
    weights, unravel = as_vector(agent.network), ravel_pytree(agent.network)[1]

    def descend(
        carry: tuple[Weights, optax.OptState], indices: Int[Array, " batch"]
    ) -> tuple[tuple[Weights, optax.OptState], Metrics]:
        weights, optimizer = carry
        if settings.minibatches == 1:  # Order can't matter then.
            minibatch = own_share(samples)
        else:
            minibatch = jax.tree.map(lambda x: x.at[indices].get(mode="promise_in_bounds"), samples)
        gradient = jax.grad(
            lambda network: _loss(replace(agent, network=network), minibatch, settings, objective),
            has_aux=True,
        )
        gradients, metrics = with_quick_products(gradient, settings.precision)(unravel(weights))
        gradients = mean_of_shares(as_vector(gradients))
        direction, optimizer = _optimizer(settings).update(gradients, optimizer)
        return (stored(weights - rate * direction), optimizer), metrics

    order = own_share(_minibatch_indices(key, len(samples.target), settings), axis=1)
    (weights, optimizer), metrics = jax.lax.scan(descend, (weights, learner.optimizer), order)
    metrics = mean_of_shares(jax.tree.map(jnp.mean, metrics)) | {"learning_rate": rate}
    return Learner(replace(agent, network=unravel(weights)), optimizer), metrics


def observe(learner: Learner, rollout: Transition) -> Learner:
    """Update the observation normaliser, which stands still for the rest of the round."""
    return learner._replace(
        agent=learner.agent.adapted_to_observations(flatten(rollout.observation))
    )


def _loss(
    agent: Agent, batch: Samples, settings: PPOSettings, objective: Objective | None
) -> tuple[Float[Array, ""], Metrics]:
    policy: Any
    if agent.is_recurrent:
        by_time = jax.tree.map(lambda x: x.swapaxes(0, 1), batch)
        (policy, values), batch = (
            agent.unroll(by_time.observation, by_time.memory),
            flatten(by_time),
        )
    else:
        policy, values, _ = agent(batch.observation, batch.memory)
    log_ratios = policy.log_prob(batch.action) - batch.log_prob
    ratios = jnp.exp(jnp.minimum(log_ratios, 20.0))  # Far past any clip; avoids inf · 0.
    if objective:
        policy_loss = objective(log_ratios, batch.advantage).mean()
    else:
        policy_loss = clipped_loss(ratios, batch.advantage, settings.clip).mean()
    value_loss = 0.5 * jnp.square((values - batch.target) / agent.value_unit).mean()
    entropy = policy.entropy().mean()
    loss = policy_loss + settings.value_coef * value_loss - settings.entropy_coef * entropy
    return loss, {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "clip_fraction": (jnp.abs(ratios - 1) > settings.clip).mean(dtype=jnp.float32),
    }


def _sequences(samples: Samples, settings: PPOSettings) -> Samples:
    """With axes (sequence, time), and at least one sequence for each minibatch."""
    length = settings.sequence_length
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, length, *x.shape[2:]), samples)


def _optimizer(settings: PPOSettings) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(settings.max_grad_norm), optax.scale_by_adam(eps=1e-5)
    )


def _minibatch_indices(
    key: PRNGKeyArray, samples: int, settings: PPOSettings
) -> Int[Array, "updates batch"]:
    size = samples // settings.minibatches
    orders = permutations(key, settings.epochs, samples)
    return orders[:, : size * settings.minibatches].reshape(-1, size)

"""An actor and a critic together with their normalisers: raw observations in, raw values out."""

from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Shaped

from anps.envs.spaces import Spaces, is_image
from anps.errors import UsageError
from anps.maths.statistics import Moments, initial_moments, root_mean_square, update_moments
from anps.networks.distributions import CategoricalHead, Distribution, GaussianHead, head_for
from anps.networks.encoders import Encoder, encoder_for
from anps.networks.layers import Dense
from anps.networks.torsos import Torso
from anps.settings.algorithms import NetworkSettings

Observations = Shaped[Array, "batch ..."]
Mask = Bool[Array, "batch actions"] | None


class Network(eqx.Module):
    """The part of an agent that gradients change."""

    actor_torso: Torso
    critic_torso: Torso | None
    """None when the critic shares the actor's."""
    policy_head: CategoricalHead | GaussianHead
    value_head: Dense


class Agent(eqx.Module):
    network: Network
    encoder: Encoder
    target_moments: Moments
    """Of the critic's targets. Their size is the unit in which the network predicts values."""

    def __call__(
        self, observations: Observations, mask: Mask = None
    ) -> tuple[Distribution, Float[Array, " batch"]]:
        """The policy and the values. Under `jit`, a half that goes unused is not computed."""
        network, inputs = self.network, self.encoder(observations)
        features = network.actor_torso(inputs)
        critic_features = features if network.critic_torso is None else network.critic_torso(inputs)
        values = network.value_head(critic_features)[:, 0] * self.value_unit
        head: Any = network.policy_head
        return head(features, mask), values

    def policy(self, observations: Observations, mask: Mask = None) -> Distribution:
        return self(observations, mask)[0]

    def value(self, observations: Observations) -> Float[Array, " batch"]:
        return self(observations)[1]

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        return self.network.policy_head.noise(key, shape)

    def act(
        self, observations: Observations, noise: Float[Array, "batch size"], mask: Mask = None
    ) -> tuple[Shaped[Array, "batch ..."], Float[Array, " batch"]]:
        """Actions and their log-probabilities. Zero noise gives the most likely actions."""
        policy = self.policy(observations, mask)
        actions = policy.sample(noise)
        return actions, policy.log_prob(actions)

    @property
    def value_unit(self) -> Float[Array, ""]:
        return jnp.maximum(root_mean_square(self.target_moments), 1e-12)

    def adapted_to_observations(self, observations: Observations) -> Self:
        return replace(self, encoder=self.encoder.adapted_to(observations))

    def adapted_to_targets(self, targets: Float[Array, " batch"]) -> Self:
        """Change the critic's unit to suit `targets`, leaving every predicted value as it was."""
        agent = replace(self, target_moments=update_moments(self.target_moments, targets))
        factor = self.value_unit / agent.value_unit
        head = jax.tree.map(lambda weights: weights * factor, self.network.value_head)
        return replace(agent, network=replace(self.network, value_head=head))


def build_agent(spaces: Spaces, settings: NetworkSettings, key: PRNGKeyArray) -> Agent:
    if settings.torso == "cnn" and not is_image(spaces.observation):
        raise UsageError(f"torso 'cnn' needs images, not {spaces.observation}. Use 'mlp'.")
    actor_key, critic_key, head_key = jax.random.split(key, 3)
    encoder = encoder_for(spaces.observation, normalize=settings.normalize_observations)
    features = settings.hidden[-1]
    network = Network(
        Torso(encoder.shape, settings, actor_key),
        None if settings.torso == "cnn" else Torso(encoder.shape, settings, critic_key),
        head_for(spaces.action, features, settings.initial_log_std, head_key),
        # Zero, or with sparse rewards its noise would steer the policy before any reward is seen.
        Dense(features, 1, head_key, gain=0.0),
    )
    return Agent(network, encoder, initial_moments())

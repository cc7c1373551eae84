"""An actor for bounded Box actions, and critics that value an observation with an action."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from anps.envs.spaces import Spaces
from anps.networks.actor_critic import Answers
from anps.networks.distributions import Gaussian, Squashed
from anps.networks.heads import Features, GaussianHead, Mask, gaussian_head
from anps.networks.layers import Dense, ValueLayer
from anps.networks.torsos import Inputs, OwnTorso, Shape, Torso, torso_for
from anps.settings.algorithms import Kind, NetworkSettings

_LOG_STD_RANGE = (-10.0, 2.0)

Actions = Float[Array, "batch size"]


class TanhHead(GaussianHead):
    """A deterministic action. `log_std` is of the noise added to explore, and is not learned."""

    def __call__(self, features: Features, mask: Mask = None) -> Gaussian:
        return Gaussian(jnp.tanh(self.mean(features)), self.log_std)


class SquashedHead(eqx.Module):
    mean: Dense
    log_std: Dense

    def __call__(self, features: Features) -> Squashed:
        log_std = jnp.clip(self.log_std(features), *_LOG_STD_RANGE)
        return Squashed(Gaussian(self.mean(features), log_std))

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        return jax.random.normal(key, (*shape, len(self.mean.bias)), jnp.float32)


class Actor(eqx.Module):
    torso: Torso | OwnTorso
    head: TanhHead | SquashedHead

    def __call__(self, inputs: Inputs) -> Any:
        return self.head(self.torso(inputs))


class Critic(eqx.Module):
    reader: Torso | OwnTorso | None
    """For images or a user's network: from the observation to features that join the action."""
    torso: Torso
    output: ValueLayer

    def __init__(
        self,
        spaces: Spaces,
        shapes: list[Shape],
        settings: NetworkSettings,
        parts: int,
        key: PRNGKeyArray,
    ):
        reader_key, key = jax.random.split(key)
        self.reader = None
        if settings.network or settings.torso == "cnn":
            self.reader, width = torso_for(spaces, shapes, settings, reader_key)
            shapes = [(width,)]
        self.torso = Torso([*shapes, (spaces.reals,)], settings, key)
        self.output = ValueLayer(settings.hidden[-1], parts, key)

    def __call__(self, inputs: Inputs, actions: Actions) -> Float[Array, "batch parts"]:
        """The rewards' value and, for `sac`, that of the entropy to come."""
        inputs = [self.reader(inputs)] if self.reader else inputs
        return self.output(self.torso([*inputs, actions]))


class ActorQ(eqx.Module):
    actor: Actor
    critics: list[Critic]

    def __init__(
        self,
        kind: Kind,
        spaces: Spaces,
        shapes: list[Shape],
        settings: NetworkSettings,
        key: PRNGKeyArray,
    ):
        torso_key, head_key, *critic_keys = jax.random.split(key, 3 if kind == "ddpg" else 4)
        torso, width = torso_for(spaces, shapes, settings, torso_key)
        plain = gaussian_head(spaces, width, 0.0, head_key)
        if kind == "sac":
            log_std = Dense(width, spaces.reals, head_key, gain=0.0)
            self.actor = Actor(torso, SquashedHead(plain.mean, log_std))
        else:
            self.actor = Actor(torso, TanhHead(plain.mean, plain.log_std))
        parts = 2 if kind == "sac" else 1
        self.critics = [Critic(spaces, shapes, settings, parts, x) for x in critic_keys]

    @property
    def policy_head(self) -> TanhHead | SquashedHead:
        return self.actor.head

    def __call__(self, inputs: Inputs, mask: Mask, memory: Any = None) -> Answers:
        policy = self.actor(inputs)
        return Answers(policy, self.lower_values(inputs, policy.mode())[:, 0])

    def lower_values(self, inputs: Inputs, actions: Actions) -> Float[Array, "batch parts"]:
        """Those of whichever critic gives the lower total."""
        lower, *others = (critic(inputs, actions) for critic in self.critics)
        for other in others:
            lower = jnp.where((other - lower).sum(axis=1, keepdims=True) < 0, other, lower)
        return lower

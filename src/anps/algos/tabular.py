"""SARSA and Q-learning, which differ only in the next action whose value they learn towards."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from anps.algos.exploration import epsilon_at, with_epsilon
from anps.algos.protocol import Metrics
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.networks.agent import Agent, flatten
from anps.networks.distributions import EpsilonGreedy
from anps.networks.kinds import build_agent
from anps.settings.off_policy import TableSettings


class QLearning(eqx.Module):
    settings: TableSettings

    def next_action(self, policy: EpsilonGreedy, noise: Array) -> Shaped[Array, "batch ..."]:
        return policy.mode()

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Agent:
        return with_epsilon(build_agent(spaces, self.settings, key), epsilon_at(self.settings, 0.0))

    def behaviour(self, state: Agent) -> Agent:
        return state

    def deployed(self, state: Agent, *, finished: bool) -> Agent:
        return state

    def update(
        self, state: Agent, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Agent, Metrics]:
        settings, rate = self.settings, self.settings.rate_at(progress)

        def learn(agent: Agent, one: Any) -> tuple[Agent, Array]:
            step, noise = one
            now, then = agent.policy(step.observation), agent.policy(step.next_observation)
            later = then.value_of(self.next_action(then, noise))
            target = step.reward + settings.gamma * jnp.where(step.terminated, 0.0, later)
            error = target - now.value_of(step.action)
            table = agent.network.values
            row = table.rows(agent.inputs(step.observation))
            entries = table.entries.at[row].add(rate * error * now.is_taken(step.action))
            return eqx.tree_at(lambda it: it.network.values.entries, agent, entries), error

        # One step at a time: two updates of an entry at once would overshoot.
        steps = flatten((rollout, state.noise(key, rollout.reward.shape)))
        agent, errors = jax.lax.scan(learn, state, jax.tree.map(lambda x: x[:, None], steps))
        return with_epsilon(agent, epsilon_at(settings, progress)), {
            "epsilon": state.network.policy_head.epsilon,
            "learning_rate": jnp.float32(rate),
            "value_loss": 0.5 * jnp.square(errors).mean(),
        }


class Sarsa(QLearning):
    def next_action(self, policy: EpsilonGreedy, noise: Array) -> Shaped[Array, "batch ..."]:
        """Drawn afresh from the exploring policy, so a time limit's last step has one too."""
        return policy.sample(noise)

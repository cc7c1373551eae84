"""A new algorithm: advantage-weighted regression (after Peng et al., 2019).

The policy imitates its own actions, each weighted by how well it turned out. Once registered, it
has masks, memory, checkpoints, reports and comparisons like any other.
"""

import equinox as eqx
import jax.numpy as jnp

import anps
from anps import toolkit


class AWRSettings(toolkit.PPOSettings):
    """Advantage-weighted regression."""

    temperature: float = 1.0
    """The lower it is, the more the best actions are favoured."""


class AWR(eqx.Module):
    """Pure functions over one state, which anps compiles and saves."""

    settings: AWRSettings

    def init(self, spaces, key):
        agent = toolkit.build_agent(spaces, self.settings, key)
        return toolkit.start_learning(agent, self.settings)

    def behaviour(self, state):
        """The agent that plays the next rollout."""
        return state.agent

    def deployed(self, state, *, finished):
        """The agent that is evaluated and saved."""
        return state.agent

    def update(self, state, rollout, progress, key):
        """Learn from a rollout with axes (time, environment). Returns the state and metrics."""
        settings = self.settings
        values, residuals = toolkit.critique(state.agent, rollout, settings.gamma)
        advantages = toolkit.gae(residuals, rollout.ended, settings.gamma, settings.gae_lambda)

        def loss(log_ratios, advantages):
            weights = jnp.minimum(jnp.exp(advantages / settings.temperature), 20.0)
            return -weights * log_ratios

        state, metrics = toolkit.improve(
            state, rollout, advantages, values + advantages, settings, progress, key, loss
        )
        return toolkit.observe(state, rollout), metrics


anps.register("awr", AWR)

if __name__ == "__main__":
    run = anps.train("CartPole-v1", algo="awr", temperature=0.5, steps="200k", seeds=2)
    print(f"Evaluated return: {run.eval_return:.0f}")

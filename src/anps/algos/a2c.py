"""Advantage actor-critic (after Mnih et al., 2016): one gradient step on each short rollout."""

from jaxtyping import Array, Float, PRNGKeyArray

from anps.algos.clipped_step import Learner
from anps.algos.ppo import PPO
from anps.algos.protocol import Metrics
from anps.envs.protocols import Transition
from anps.maths.losses import score_loss
from anps.settings.on_policy import A2CSettings


class A2C(PPO):
    """PPO's estimates, with the plain policy gradient. Its settings allow only one step."""

    settings: A2CSettings
    objective = staticmethod(score_loss)

    def update(
        self, state: Learner, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Learner, Metrics]:
        state, metrics = super().update(state, rollout, progress, key)
        # The step is taken where every ratio is 1, so neither of these says anything.
        del metrics["clip_fraction"], metrics["policy_loss"]
        return state, metrics

"""Each algorithm's settings. A family's preset lies over these defaults."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from anps.settings.base import Settings
from anps.settings.values import (
    Count,
    Fraction,
    Name,
    NonNegative,
    OrOwn,
    Own,
    Positive,
    Real,
    Unbounded,
    Widths,
)


class NetworkSettings(Settings):
    """All that is needed, with the spaces, to rebuild a saved policy's network."""

    torso: Annotated[Literal["mlp", "cnn"], Name] = "mlp"
    """`mlp` gives actor and critic a network each. `cnn` is one shared network, for images."""
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""
    activation: Annotated[Literal["tanh", "relu", "gelu", "silu", "elu"], Name] = "tanh"
    """The hidden layers' activation."""
    layer_norm: bool = False
    """Standardise each hidden layer before its activation."""
    initial_log_std: Annotated[Real, Field(ge=-10, le=5)] = -0.5
    """Log of the starting noise on Box actions, whose bounds count as ±1."""
    normalize_observations: bool = True
    """Standardise vector observations by their running mean and variance."""
    frame_stack: Annotated[Count, Field(le=256)] = 1
    """How many of the latest observations the policy sees at once."""
    recurrent: bool = False
    """Give the policy and the critic a memory, a GRU after the hidden layers."""
    memory_size: Annotated[Count, Field(le=10_000)] = 64
    """If recurrent: the width of the memory."""
    network: Own = None
    """Your own hidden layers: an Equinox module's class, or `FILE.py:NAME`."""


class AlgorithmSettings(NetworkSettings):
    """What the driver needs to know of any algorithm."""

    algorithm: ClassVar[Any] = None
    """The class that takes these settings, once it is registered."""

    num_envs: Count = 8
    """Environments stepped side by side."""
    rollout_steps: Count = 128
    """Steps of each environment in a round."""
    clip_rewards: bool = False
    """Learn from rewards limited to ±1. Logged returns stay the true ones."""
    end_on_life_loss: bool = False
    """Learn as if each fall in `info["lives"]` ended an episode. Logs count whole games."""
    monitor_distance: bool = False
    """Estimate how far the training data was from each new policy's, as `occupancy_distance`."""

    @property
    def round_steps(self) -> int:
        return self.num_envs * self.rollout_steps


class PPOSettings(AlgorithmSettings):
    """Proximal Policy Optimisation: every update is deployed at once."""

    gamma: Fraction = 0.99
    """Discount factor."""
    gae_lambda: Fraction = 0.95
    """Trace decay λ: 0 trusts the critic, 1 trusts the rewards."""
    learning_rate: NonNegative = 1e-3
    """Adam's step size at the start."""
    anneal: bool = True
    """Lower the learning rate linearly to zero over the run."""
    epochs: Annotated[Count, Field(le=1000)] = 8
    """Passes over each round's data."""
    minibatches: Count = 4
    """Gradient steps in a pass. Samples left over sit that pass out."""
    sequence_steps: Count = 64
    """If recurrent: the longest stretch of steps that a gradient flows through."""
    clip: Positive = 0.2
    """How far from 1 the probability ratio may move and still earn credit."""
    entropy_coef: NonNegative = 0.0
    """Weight of the entropy bonus."""
    value_coef: NonNegative = 0.5
    """Weight of the critic's loss."""
    max_grad_norm: Positive = 0.5
    """Gradients are scaled down to at most this norm."""
    center_advantages: bool = True
    """Subtract the round's mean advantage before dividing by its standard deviation."""
    normalize_values: bool = True
    """Fit the critic in units of its targets' running size, so reward scale does not matter."""

    @property
    def sequence_length(self) -> int:
        longest = max(1, min(self.sequence_steps, self.round_steps // self.minibatches))
        return next(n for n in range(longest, 0, -1) if self.rollout_steps % n == 0)


class SVPPOSettings(PPOSettings):
    """Stable Value PPO: a fixed target policy takes large steps once its values settle."""

    gate: Annotated[Literal["dynamic", "static"], Name, OrOwn] = "dynamic"
    """When to commit: as values settle, every `commit_every` rounds, or as your function says."""
    commit_every: Count = 4
    """Static gate: rounds between commits. Given without `gate`, it selects that gate."""
    value_threshold: NonNegative = 0.02
    """Dynamic gate: a round is calm when its value difference is under this."""
    patience: Count = 2
    """Dynamic gate: calm rounds in a row that earn a commit."""
    max_hold: Count = 8
    """Dynamic gate: rounds after which a commit is forced."""
    rho_bar: Annotated[Unbounded, Field(gt=0)] = 1.0
    """V-trace's cap on the ratio π / β. `inf` removes it."""
    trace_weight: Annotated[Literal["next", "current"], Name] = "next"
    """Whose ratio weights the advantage trace: the next action's, or the current one's."""


ALGORITHM_SETTINGS: dict[str, type[AlgorithmSettings]] = {
    "sv-ppo": SVPPOSettings,
    "ppo": PPOSettings,
}

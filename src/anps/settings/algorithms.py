"""The settings that algorithms share. Presets lie over these defaults."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from anps.settings.base import Settings
from anps.settings.values import Count, Fraction, Name, NonNegative, Own, Positive, Real, Widths

Kind = Literal["actor-critic", "action-values", "table", "ddpg", "td3", "sac"]
"""The make of an agent's network."""


class NetworkSettings(Settings):
    """All that is needed, with the spaces, to rebuild a network of a given kind."""

    torso: Annotated[Literal["mlp", "cnn"], Name] = "mlp"
    """`mlp` gives actor and critic a network each. `cnn` is one shared network, for images."""
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""
    activation: Annotated[Literal["tanh", "relu", "gelu", "silu", "elu"], Name] = "tanh"
    """The hidden layers' activation."""
    layer_norm: bool = False
    """Standardise each dense hidden layer before its activation."""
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
    kind: ClassVar[Kind] = "actor-critic"
    own_preset: ClassVar[str | None] = None
    """The file of defaults that lies over the family's, which are PPO's."""
    lacks: ClassVar[frozenset[str]] = frozenset()
    """Inherited settings that mean nothing to this algorithm, so users can't give them."""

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

    @classmethod
    def names(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in cls.lacks]

    @property
    def round_steps(self) -> int:
        return self.num_envs * self.rollout_steps

    @property
    def tests_commits(self) -> bool:
        return False


class LearningSettings(AlgorithmSettings):
    """What every built-in algorithm has."""

    gamma: Fraction = 0.99
    """Discount factor."""
    learning_rate: NonNegative = 1e-3
    """The step size at the start: Adam's, or a table's."""
    anneal: bool = True
    """Lower the learning rate linearly to zero over the run."""
    max_grad_norm: Positive = 0.5
    """Gradients are scaled down to at most this norm."""
    precision: Annotated[Literal["float32", "bfloat16"], Name] = "float32"
    """Of the operands of an update's large matrix products, on a CPU that has bfloat16."""

    def rate_at(self, progress: Any) -> Any:
        return self.learning_rate * (1 - progress * self.anneal)

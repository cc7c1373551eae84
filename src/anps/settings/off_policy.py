"""Settings of the algorithms that learn from replay or logged data, and of the tabular ones."""

from typing import Annotated, ClassVar

from pydantic import Field

from anps.settings.algorithms import Kind, LearningSettings, NetworkSettings
from anps.settings.base import Settings
from anps.settings.values import (
    Count,
    Fraction,
    NonNegative,
    PlaceOrId,
    Positive,
    Real,
    Steps,
    Whole,
)

ONLINE_ONLY = frozenset({"buffer_size", "warmup_steps", "update_every", "end_on_life_loss"})
"""Settings that have no say when a run learns from `data`."""


class ReplaySettings(LearningSettings):
    """What the driver needs to know to feed an algorithm from replay."""

    lacks = frozenset({"recurrent", "memory_size", "initial_log_std", "monitor_distance"})

    data: Annotated[str | None, PlaceOrId] = None
    """A Minari dataset's folder or local id, to learn from alone. `steps` then counts updates."""
    buffer_size: Steps = 1_000_000
    """How many of the latest steps replay holds. Not with `data`."""
    batch_size: Count = 128
    """Steps drawn from replay for each update."""
    update_every: Annotated[Real, Field(ge=0.01, le=10**6)] = 1.0
    """Environment steps between updates. 0.5 makes two updates a step. Not with `data`."""
    warmup_steps: Annotated[Whole, Field(ge=0, le=10**15)] = 1000
    """Steps of play before the first update. By default at most `steps` / 5. Not with `data`."""
    n_step: Annotated[Count, Field(le=1000)] = 1
    """Rewards in each target before the critic's estimate takes over."""


class EpsilonSettings(Settings):
    epsilon_start: Fraction = 1.0
    """The first chance of a random action. With `init`, it is `epsilon_end` unless given."""
    epsilon_end: Fraction = 0.05
    """The chance of a random action once it has stopped falling."""
    exploration_fraction: Fraction = 0.2
    """The share of the run over which that chance falls."""


class DQNSettings(EpsilonSettings, ReplaySettings):
    """Deep Q-learning with replay, a target network, double Q-learning and n-step returns."""

    kind = "action-values"
    own_preset = "dqn"

    target_every: Count = 500
    """Environment steps between copies to the target network."""
    double_q: bool = True
    """Choose the next action with the learning network, and value it with the target network."""
    conservative_coef: NonNegative = 0.0
    """Weight of the term that lowers the values of actions that the data lacks (CQL)."""


class ActorQSettings(ReplaySettings):
    own_preset = "actor-q"
    lacks = ReplaySettings.lacks | {"data"}

    tau: Annotated[Fraction, Field(gt=0)] = 0.005
    """How far each update moves the target networks towards the learning ones."""


class DDPGSettings(ActorQSettings):
    """Deep deterministic policy gradient: an actor climbs one critic's action values."""

    kind: ClassVar[Kind] = "ddpg"

    action_noise: Annotated[Positive, Field(le=10)] = 0.1
    """Standard deviation of the exploration noise, where the actions' bounds count as ±1."""
    warmup_noise: Annotated[Positive, Field(le=10)] = 1.0
    """The same during `warmup_steps`. With `init`, it is `action_noise` unless given."""


class TD3Settings(DDPGSettings):
    """Twin delayed DDPG: two critics, smoothed targets and a slower actor."""

    kind = "td3"
    lacks = ReplaySettings.lacks

    target_noise: NonNegative = 0.2
    """Standard deviation of the noise on the targets' actions. It is cut at 2.5 times this."""
    policy_delay: Count = 2
    """Updates of the critics for each one of the actor and the target networks."""
    cloning_coef: NonNegative = 0.0
    """Weight of the term that keeps the actor near the data's actions (TD3+BC, as 1 / α)."""


class SACSettings(ActorQSettings):
    """Soft actor-critic, with a learned temperature."""

    kind = "sac"

    initial_temperature: Positive = 0.2
    """The entropy bonus's first weight, relative to the typical size of a reward."""
    target_entropy: Annotated[Real, Field(le=0.69)] = -1.0
    """The entropy that the temperature aims for, in nats for each number of the action."""


class BCSettings(ReplaySettings):
    """Behaviour cloning: imitate the actions in a dataset."""

    own_preset = "bc"
    lacks = ReplaySettings.lacks | ONLINE_ONLY

    warmup_steps: int = 0


class TableSettings(EpsilonSettings, LearningSettings):
    kind = "table"
    own_preset = "table"
    lacks = frozenset(
        {*NetworkSettings.model_fields, "max_grad_norm", "precision", "monitor_distance"}
    )

    learning_rate: Fraction = 0.5


class SarsaSettings(TableSettings):
    """SARSA: a table of the values of the policy that explores."""


class QLearningSettings(TableSettings):
    """Q-learning: a table of the values of the greedy policy."""

"""Settings of a run that do not depend on its algorithm."""

from typing import Annotated, Any, Literal

from pydantic import Field

from anps.settings.base import Settings
from anps.settings.values import Auto, Count, Name, NonNegative, Seed, Steps

DEFAULT_EPISODE_CAP = 10_000


class RunSettings(Settings):
    algo: Annotated[str, Name] = "sv-ppo"
    """The algorithm: sv-ppo or ppo."""
    preset: Annotated[Literal["default", "paper"], Name] = "default"
    """`paper` lays the published form of the algorithm over the family's defaults."""
    steps: Steps = 200_000
    """Environment steps to train for, rounded up to whole rounds."""
    seed: Seed = 0
    """The source of all randomness, evaluations included."""
    seeds: Annotated[Count, Field(le=10_000)] | None = None
    """Train this many seeds, counting up from `seed`, each in a subfolder."""
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""
    eval_every: Annotated[Steps | None, Auto] = None
    """Steps between evaluations. Unset or `auto`: a tenth of `steps`, at most 1M."""
    eval_episodes: Count = 10
    """Episodes in each evaluation."""
    eval_max_steps: Annotated[Steps, Field(le=10**9)] | None = None
    """Steps after which evaluation stops an episode. Unset: 10,000, or a longer time limit."""
    checkpoint_seconds: NonNegative = 60.0
    """Seconds between checkpoints."""


class EvalSettings(Settings):
    episodes: Count = 20
    """Episodes to play."""
    seed: Seed = 0
    """The source of the episodes' randomness."""
    num_envs: Annotated[Count, Field(le=10_000)] | None = None
    """Episodes to play side by side. Unset: up to 32."""
    deterministic: bool = True
    """Take the most likely action. Otherwise sample."""
    max_steps: Annotated[Steps, Field(le=10**9)] | None = None
    """Steps after which an episode is stopped. Unset: 10,000, or a longer time limit."""
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""

"""Settings of a run that do not depend on its algorithm."""

from typing import Annotated, Any, Literal

from pydantic import Field

from anps.settings.base import Settings
from anps.settings.values import (
    Auto,
    Count,
    Fraction,
    Name,
    NonNegative,
    Place,
    Positive,
    Real,
    Seed,
    Steps,
)

DEFAULT_EPISODE_CAP = 10_000


class RunSettings(Settings):
    algo: Annotated[str, Name] = "sv-ppo"
    """The algorithm. `anps list` shows them all."""
    preset: Annotated[Literal["default", "paper"], Name] = "default"
    """For sv-ppo and ppo: `paper` is the published form, with settings like the paper's."""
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
    init: Annotated[str | None, Place] = None
    """A run folder or policy file to start from. Its network's settings come with it."""
    processes: Annotated[Annotated[Count, Field(le=1024)] | None, Auto] = None
    """Processes that step Gymnasium environments. Unset or `auto`: one a core if steps are slow."""
    devices: Annotated[Annotated[Count, Field(le=4096)] | None, Auto] = None
    """Devices that share each round. Unset or `auto`: one, or on several hosts all of theirs."""
    tensorboard: bool = False
    """Also write the metrics for TensorBoard, under `tensorboard/` in the run folder."""


class HostSettings(Settings):
    hosts: Annotated[Count | None, Auto] = None
    host_index: Seed | None = None
    coordinator: Annotated[str, Field(pattern=r"^.+:\d{1,5}$")] | None = None


class PlaySettings(Settings):
    seed: Seed = 0
    """The source of the episodes' randomness."""
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Arguments for the environment's constructor."""


class EvalSettings(PlaySettings):
    episodes: Count = 20
    """Episodes to play."""
    num_envs: Annotated[Count, Field(le=10_000)] | None = None
    """Episodes to play side by side. Unset: up to 32."""
    deterministic: bool = True
    """Take the most likely action. Otherwise sample."""
    max_steps: Annotated[Steps, Field(le=10**9)] | None = None
    """Steps after which an episode is stopped. Unset: 10,000, or a longer time limit."""


class VideoSettings(PlaySettings):
    episodes: Count = 1
    """Episodes to record."""
    deterministic: bool = True
    """Take the most likely action. Otherwise sample."""
    max_steps: Count = 1000
    """Steps after which an episode is cut. Unset: 1,000."""
    fps: Annotated[Real, Field(ge=0.1, le=1000)] | None = None
    """Steps to show in a second. Unset: the environment's own rate, or 30."""


class RecordSettings(PlaySettings):
    episodes: Count = 100
    """Episodes to record. Unset: 100."""
    deterministic: bool = False
    """Take the most likely action. The data then holds no probabilities."""
    max_steps: Annotated[Steps, Field(le=10**9)] | None = None
    """Steps after which an episode is cut. Unset: 10,000, or a longer time limit."""


class EstimateSettings(Settings):
    gamma: Fraction = 1.0
    """With --data: the discount of the returns to estimate. Unset: 1, like all other returns."""
    deterministic: bool = True
    seed: Seed = 0


class LabSettings(Settings):
    seed: Seed = 0


class CheckSettings(PlaySettings):
    seconds: Annotated[Positive, Field(le=3600)] = 2.0
    """How long to play at random, up to 20,000 steps. Unset: 2."""


class TuneSettings(Settings):
    trials: Annotated[Count, Field(le=10_000)] = 20
    """Settings to try in all, the defaults first. Unset: 20."""

"""Settings of the algorithms that learn from their latest rollout."""

from typing import Annotated, Literal

from pydantic import Field

from anps.settings.algorithms import LearningSettings
from anps.settings.values import Count, Fraction, Name, NonNegative, OrOwn, Positive, Unbounded


class PPOSettings(LearningSettings):
    """Proximal Policy Optimisation: every update is deployed at once."""

    gae_lambda: Fraction = 0.95
    """Trace decay λ: 0 trusts the critic, 1 trusts the rewards."""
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

    gate: Annotated[Literal["dynamic", "static", "verified"], Name, OrOwn] = "dynamic"
    """When to commit: as values settle, at a fixed period, after a test, or as you say in code."""
    commit_every: Count = 4
    """Static gate: rounds between commits. Given without `gate`, it selects that gate."""
    calm_by: Annotated[Literal["drift", "threshold"], Name] = "drift"
    """Dynamic gate: a round is calm if the critic has no drift, or moves by under a threshold."""
    value_threshold: NonNegative = 0.05
    """Dynamic gate: that threshold. Given without `calm_by`, it selects that rule."""
    patience: Count = 4
    """Dynamic gate: calm rounds in a row that earn a commit."""
    min_overlap: Fraction = 0.88
    """Dynamic gate: an overlap of π and β under this forces a commit."""
    max_hold: Count = 8
    """Dynamic gate: rounds after which a commit is forced."""
    test_share: Annotated[Positive, Field(le=0.5)] = 0.15
    """Verified gate: the share of the steps that it aims to spend on tests."""
    test_risk: Annotated[Positive, Field(lt=0.5)] = 0.05
    """Verified gate: the chance that a test passes a candidate that is no better."""
    max_rejections: Count = 2
    """Verified gate: rejections in a row, with no sign of recovery, before learning goes back."""
    rho_bar: Annotated[Unbounded, Field(gt=0)] = 1.0
    """V-trace's cap on the ratio π / β. `inf` removes it."""
    trace_weight: Annotated[Literal["none", "next", "current"], Name] = "none"
    """Whose ratio weights the advantage trace: nobody's, the next action's or the current one's."""
    adapt_lambda: bool = True
    """Raise λ to make up for the ratios that shorten a trace, as far as 1."""

    @property
    def tests_commits(self) -> bool:
        return self.gate == "verified"


class A2CSettings(PPOSettings):
    """Advantage actor-critic: one gradient step on each short rollout."""

    own_preset = "a2c"
    lacks = frozenset({"clip", "epochs", "minibatches"})

    epochs: int = 1
    minibatches: int = 1


class ReinforceSettings(A2CSettings):
    """REINFORCE: one gradient step on each rollout's Monte Carlo returns."""

    own_preset = "reinforce"
    lacks = A2CSettings.lacks | {"gae_lambda", "center_advantages"}

    center_advantages: bool = False  # The mean would be a baseline.
    baseline: bool = True
    """Subtract the critic's value from each return, which lowers the gradient's variance."""

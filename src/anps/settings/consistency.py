"""Refusing settings that are each valid, but can't work together."""

from anps.errors import UsageError
from anps.settings.algorithms import AlgorithmSettings
from anps.settings.off_policy import ReplaySettings
from anps.settings.on_policy import PPOSettings


def check_replay(algo: str, settings: AlgorithmSettings, total_steps: int) -> None:
    if not isinstance(settings, ReplaySettings) or settings.data:
        return
    if "buffer_size" in settings.lacks:
        raise UsageError(
            f"{algo} learns from a dataset. Name one with --data; `anps record` makes "
            "one from a trained policy."
        )
    if settings.buffer_size < settings.round_steps:
        raise UsageError(
            f"buffer_size is {settings.buffer_size:,}, so it can't hold one round's "
            f"{settings.round_steps:,} steps (num_envs × rollout_steps). Raise it."
        )
    if settings.warmup_steps + settings.update_every > total_steps:
        raise UsageError(
            "The run would end before its first update. Raise steps, or lower warmup_steps or "
            "update_every."
        )


def check_batch(settings: AlgorithmSettings) -> None:
    if isinstance(settings, PPOSettings) and settings.recurrent:
        length = settings.sequence_length
        if length < min(settings.sequence_steps, settings.rollout_steps, 8):
            raise UsageError(
                f"The memory would be trained on sequences of only {length} steps, which must "
                "divide rollout_steps and fit in a minibatch. Choose rollout_steps such as 128, "
                "fewer minibatches, or set sequence_steps to accept this."
            )
    if isinstance(settings, PPOSettings) and settings.round_steps < 2:
        raise UsageError("A round needs at least 2 steps. Raise num_envs or rollout_steps.")
    if isinstance(settings, PPOSettings) and settings.minibatches > settings.round_steps:
        raise UsageError(
            f"minibatches is {settings.minibatches}, but a round has only {settings.round_steps} "
            "steps (num_envs × rollout_steps). Lower minibatches or lengthen the round."
        )

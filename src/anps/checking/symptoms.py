"""What a stretch of random play says about an environment."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
from gymnasium.spaces import Box

from anps.checking.findings import Finding
from anps.checking.play import Play
from anps.envs.actions import LARGEST_REAL_BOUND
from anps.envs.observations import parts_of
from anps.envs.protocols import Source
from anps.envs.spaces import Spaces, is_image

_TINY, _WILD = 1e-5, 1e4
_FIXES = {
    "NaN": ("nan", "Look for a division by zero, or a log or root of a negative number."),
    "infinity": ("nan", "Look for a division by zero or an overflow, and clip the value."),
    "mask": ("mask", "Give true for each allowed option, and always allow at least one."),
    "outside": ("space", "Widen the space, or change what the environment returns."),
    "": ("fault", "Make reset and step return what Gymnasium specifies, for any allowed action."),
}


def of_fault(play: Play, occasion: str = ",") -> Iterator[Finding]:
    if play.fault:
        what = "" if play.fault.what.startswith("raised") else play.fault.what
        kind, fix = next(_FIXES[word] for word in _FIXES if word in what)
        when = "In reset" if play.start is None else f"At step {len(play.steps) + 1:,}"
        yield Finding("problem", kind, f"{when}{occasion} the environment {play.fault.what}.", fix)


def of_repeats(play: Play, repeats: Sequence[Play]) -> Iterator[Finding]:
    for again in repeats:
        if again.fault:
            yield from of_fault(again, ", when it was played again,")
            return
        pairs = zip([play.start, *play.steps], [again.start, *again.steps], strict=False)
        for at, pair in enumerate(pairs):
            if not jax.tree.all(jax.tree.map(np.array_equal, *pair)):
                yield Finding(
                    "problem",
                    "seed",
                    "The same seed and actions did not repeat: they differed "
                    + (f"at step {at:,}." if at else "straight after reset."),
                    "Call super().reset(seed=seed) in reset, draw only from self.np_random, and "
                    "let reset clear all that an episode changes.",
                )
                return


def of_episodes(play: Play, source: Source) -> Iterator[Finding]:
    lengths, truncated = play.lengths, play.column("truncated")
    limit = "If it has none, return truncated=True after some steps, or use a TimeLimit wrapper."
    if len(lengths) >= 3 and len({*lengths}) == 1 and lengths[0] > 1 and not truncated.any():
        yield Finding(
            "warning",
            "time limit",
            f"Every random episode was terminated at step {lengths[0]:,}. Is that a time limit?",
            "If so, and the task could go on, return truncated=True instead. If the task itself "
            "ends then, let the observation show the time left.",
        )
    elif not (source.time_limit or truncated.any()) and set(lengths) != {1}:
        message = f"No episode ended in {len(play.steps):,} steps, and no time limit is declared."
        if len(lengths):
            message = (
                f"No time limit is declared, and none was met in episodes of up to "
                f"{max(lengths):,} steps. Without one, a good policy may never end an episode."
            )
        yield Finding("warning", "time limit", message, limit)


def of_scales(play: Play, spaces: Spaces) -> Iterator[Finding]:
    arrays = parts_of(play.column("next_observation")).arrays
    for leaf, array in zip(spaces.observed, arrays, strict=True):
        if isinstance(leaf.space, Box) and not is_image(leaf.space):
            yield from _of_numbers(leaf.name("observation"), array.reshape(len(array), -1))
    rewards = play.column("reward")
    yield from _of_numbers("reward", rewards[:, None])
    if not rewards.any():
        fix = "If random play can never earn one, reward progress too, or start nearer the goal."
        yield Finding("warning", "reward", f"Every one of {len(rewards):,} rewards was 0.", fix)
    for leaf in spaces.acted:
        space = leaf.space
        if isinstance(space, Box) and np.abs([space.low, space.high]).max() >= LARGEST_REAL_BOUND:
            message = f"The {leaf.name('action')} has no real bounds, so its scale is unknown."
            fix = "Give the Box the range that makes sense. Without one, anps starts within ±1."
            yield Finding("warning", "scale", message, fix)


def _of_numbers(name: str, columns: np.ndarray) -> Iterator[Finding]:
    sizes = np.abs(columns.astype(float))
    largest, column = sizes.max(), int(sizes.max(axis=0).argmax())
    if 0 < largest < _TINY and name != "reward":
        fix = "Multiply it up to about 1: the normaliser takes a spread under 1e-6 for none."
        yield Finding(
            "warning", "scale", f"The {name} has a wild scale: at most {largest:.3g}.", fix
        )
    if largest < _WILD:
        return
    name += f" (entry {column})" if columns.shape[1] > 1 else ""
    usual, spread = np.median(sizes[sizes[:, column] > 0, column]), np.ptp(columns[:, column])
    if largest > usual * _WILD / 10:
        detail = f", though it is usually about {usual:.3g}"
        fix = "Clip it, or take its logarithm: beside such outliers the usual values are lost."
    elif name != "reward" and spread < largest / _WILD / 10:
        detail = f" but varied by only {spread:.3g}"
        fix = "Subtract the constant part: anps holds observations in 32 bits, about 7 digits."
    else:
        detail = ""
        fix = "If that is meant, anps will rescale it. If it grows without end, give its change."
    yield Finding(
        "warning", "scale", f"The {name} has a wild scale: it reached {largest:.3g}{detail}.", fix
    )

"""The two ways in which anps fails, and helpers for wording them."""

import difflib
import traceback
from collections.abc import Iterable, Sequence


class UsageError(ValueError):
    """A mistake in what was asked for. The command exits with status 2."""


class RunError(RuntimeError):
    """A failure while training or evaluating. The command exits with status 1."""


class MachineError(RunError):
    """One that the run's settings did not cause, such as a full disk."""


class LostHost(MachineError):
    """Another process of a run on several hosts has gone."""

    CAUSE = "Lost contact with another host of this run. Its own output may say why."


class NotPortable(RunError):
    """The environment is not the same in a worker process, so it must stay in this one."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, or nothing when none is near."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    return f" Did you mean '{by_lowercase[nearest[0]]}'?" if nearest else ""


def describe(error: BaseException) -> str:
    """An exception from other people's code, with the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(
        f"{feature} needs the '{extra}' extra. "
        f'Install it from the anps folder with: pip install ".[{extra}]"'
    )


def listed(names: Sequence[str], last_link: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last_link} {names[-1]}" if len(names) > 1 else names[0]

"""The labs by name."""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anps.errors import UsageError, missing_extra, suggest
from anps.settings.values import tidy_name

if TYPE_CHECKING:
    from anps.labs.result import LabResult

LABS = {"four-rooms": "PPO against both gates, with every round's true values"}


def lab(name: str, out: str | Path | None = None, **settings: Any) -> "LabResult":
    """Run an experiment against exact answers, and draw it in `out` (unset: runs/NAME).

    Called again with the same `out`, it does only what is left to do.
    """
    name = tidy_name(name)
    if name not in LABS:
        raise UsageError(
            f"There is no lab '{name}'.{suggest(name, LABS)} Choose from: {', '.join(LABS)}."
        )
    if not importlib.util.find_spec("matplotlib"):
        raise missing_extra("A lab", "labs")
    module = importlib.import_module(f"anps.labs.{name.replace('-', '_')}")
    return module.run(Path(out).expanduser() if out else Path("runs", name), **settings)

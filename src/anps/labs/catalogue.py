"""The labs by name."""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anps.errors import UsageError, missing_extra, suggest
from anps.settings.run import LabSettings
from anps.settings.values import tidy_name

if TYPE_CHECKING:
    from anps.labs.result import LabResult

LABS = {
    "cliff": "SARSA takes the safe path, and Q-learning the edge",
    "gae": "the bias and variance of advantage estimates, and what a baseline does",
    "importance-sampling": "judging one policy by another's episodes",
    "stale-data": "what old data does to a policy gradient, PPO and Q-learning",
    "deadly-triad": "when learned values diverge",
    "four-rooms": "PPO against both gates, with every round's true values",
}


def lab(name: str, out: str | Path | None = None, **settings: Any) -> "LabResult":
    """Run an experiment against exact answers, and draw it in `out` (unset: runs/NAME).

    All take `seed`. `four-rooms` takes any setting, and if it is called again with the same `out`
    does only what is left to do.
    """
    name = tidy_name(name)
    if name not in LABS:
        raise UsageError(
            f"There is no lab '{name}'.{suggest(name, LABS)} Choose from: {', '.join(LABS)}."
        )
    if not importlib.util.find_spec("matplotlib"):
        raise missing_extra("A lab", "labs")
    from anps.labs.result import publish
    from anps.runs.store import Folder
    from anps.studies.design import require_no_results

    folder = Folder(Path(out).expanduser() if out else Path("runs", name))
    require_no_results(folder)
    module = importlib.import_module(f"anps.labs.{name.replace('-', '_')}")
    if name == "four-rooms":
        return publish(folder, module.run(folder, **settings))
    for setting in settings.keys() - LabSettings.model_fields.keys():
        raise UsageError(f"The lab {name} takes only a seed, and no {setting}.")
    return publish(folder, module.run(LabSettings.parse(settings).seed))

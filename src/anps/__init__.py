"""Fast reinforcement learning in JAX, with Stable Value PPO."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anps.errors import RunError, UsageError

if TYPE_CHECKING:
    from anps.labs.catalogue import lab
    from anps.runs.deploy import evaluate, load
    from anps.runs.process import configure
    from anps.runs.progress import Progress
    from anps.runs.results import Run, RunGroup
    from anps.runs.start import resume, train
    from anps.studies.compare import Study, compare
    from anps.studies.report import report
    from anps.training.evaluation import Evaluation
    from anps.training.policy import Policy

__version__ = "0.1.0"
__all__ = [
    "Evaluation",
    "Policy",
    "Progress",
    "Run",
    "RunError",
    "RunGroup",
    "Study",
    "UsageError",
    "compare",
    "configure",
    "evaluate",
    "lab",
    "load",
    "report",
    "resume",
    "train",
]

# Loaded on first use, so that `anps --help` does not wait for JAX.
_HOMES = {
    "Evaluation": "training.evaluation",
    "Policy": "training.policy",
    "Progress": "runs.progress",
    "Run": "runs.results",
    "RunGroup": "runs.results",
    "Study": "studies.compare",
    "compare": "studies.compare",
    "configure": "runs.process",
    "evaluate": "runs.deploy",
    "lab": "labs.catalogue",
    "load": "runs.deploy",
    "report": "studies.report",
    "resume": "runs.start",
    "train": "runs.start",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anps' has no attribute {name!r}")
    return getattr(import_module(f"anps.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

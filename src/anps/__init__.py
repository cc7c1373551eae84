"""Fast reinforcement learning in JAX, with Stable Value PPO."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anps.errors import RunError, UsageError

if TYPE_CHECKING:
    from anps.algos.registry import register
    from anps.checking.check import check
    from anps.checking.findings import Checkup
    from anps.labs.catalogue import lab
    from anps.logged.estimate import OffPolicyEvaluation, estimate
    from anps.logged.record import record
    from anps.runs.deploy import evaluate, load
    from anps.runs.joining import join_hosts
    from anps.runs.process import configure
    from anps.runs.progress import STOP, Progress
    from anps.runs.results import Run, RunGroup
    from anps.runs.start import resume, train
    from anps.shipping.export import export
    from anps.shipping.video import video
    from anps.studies.compare import Study, compare
    from anps.studies.report import report
    from anps.studies.tune import Tuning, tune
    from anps.training.evaluation import Evaluation
    from anps.training.policy import Policy

__version__ = "0.1.0"
__all__ = [
    "STOP",
    "Checkup",
    "Evaluation",
    "OffPolicyEvaluation",
    "Policy",
    "Progress",
    "Run",
    "RunError",
    "RunGroup",
    "Study",
    "Tuning",
    "UsageError",
    "check",
    "compare",
    "configure",
    "estimate",
    "evaluate",
    "export",
    "join_hosts",
    "lab",
    "load",
    "record",
    "register",
    "report",
    "resume",
    "train",
    "tune",
    "video",
]

# Loaded on first use, so that `anps --help` does not wait for JAX.
_HOMES = {
    "Checkup": "checking.findings",
    "Evaluation": "training.evaluation",
    "OffPolicyEvaluation": "logged.estimate",
    "Policy": "training.policy",
    "Progress": "runs.progress",
    "Run": "runs.results",
    "RunGroup": "runs.results",
    "STOP": "runs.progress",
    "Study": "studies.compare",
    "Tuning": "studies.tune",
    "check": "checking.check",
    "compare": "studies.compare",
    "configure": "runs.process",
    "estimate": "logged.estimate",
    "evaluate": "runs.deploy",
    "export": "shipping.export",
    "join_hosts": "runs.joining",
    "lab": "labs.catalogue",
    "load": "runs.deploy",
    "record": "logged.record",
    "register": "algos.registry",
    "report": "studies.report",
    "resume": "runs.start",
    "train": "runs.start",
    "tune": "studies.tune",
    "video": "shipping.video",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anps' has no attribute {name!r}")
    return getattr(import_module(f"anps.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

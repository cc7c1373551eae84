"""Training and scoring the seeds of one trial of a search."""

import numpy as np

from anps.runs.checkpoint import load_tally
from anps.runs.job import Job
from anps.runs.metrics import read_metrics
from anps.runs.pool import train_all
from anps.runs.progress import STOP, Callback, Progress
from anps.runs.ray_cluster import Cluster
from anps.runs.results import Run


def score_after(jobs: list[Job], share: float, cluster: Cluster | None) -> float:
    """The mean evaluation in the later half of the steps so far: steadier than the last one."""
    goal = share * jobs[0].config.total_steps

    def stop_there(progress: Progress) -> object:
        return STOP if progress.evaluated and progress.steps >= goal else None

    train_or_raise([job for job in jobs if load_tally(job.store).steps < goal], cluster, stop_there)
    scores = []
    for metrics in (read_metrics(job.store) for job in jobs):
        evaluated = np.isfinite(metrics["eval_return"])
        steps, returns = metrics["steps"][evaluated], metrics["eval_return"][evaluated]
        end = steps[min(int(np.searchsorted(steps, goal)), len(steps) - 1)]
        scores.append(returns[(steps > end / 2) & (steps <= end)].mean())
    return float(np.mean(scores))


def train_or_raise(
    jobs: list[Job], cluster: Cluster | None, callback: Callback | None = None
) -> list[Run]:
    runs = []
    for outcome in train_all(jobs, callback, cluster):
        if not isinstance(outcome, Run):
            raise outcome
        runs.append(outcome)
    return runs

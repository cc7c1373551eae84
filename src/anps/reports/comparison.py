"""What a set of finished runs says about its arms, in figures and in plain words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from anps.reports import statistics
from anps.reports.digest import Digest, grouped
from anps.reports.statistics import Estimate

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class TaskResult:
    env: str
    returns: list[float]
    """Each seed's final evaluation."""
    relative: list[float]
    worst_drop: float
    update_kl: float | None
    lifespan: float | None
    """This and the two above are means over seeds."""


@dataclass(frozen=True)
class ArmResult:
    name: str
    tasks: list[TaskResult]
    iqm: Estimate
    """Of the relative scores."""
    improvement: Estimate | None
    p_value: float | None
    verdict: str | None
    """These three are against the baseline, and None for the baseline itself."""


@dataclass(frozen=True)
class Comparison:
    baseline: str
    arms: list[ArmResult]
    left_out: list[str]
    """Environments on which some arm has no finished run."""

    def summary(self) -> dict[str, Any]:
        def named(items: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: x._asdict() if isinstance(x, Estimate) else x for key, x in items}

        return asdict(self, dict_factory=named)


def compare_arms(runs: Sequence[Digest]) -> Comparison | None:
    """The baseline is the arm named `ppo`, or else the first. None if no task has every arm."""
    arms = list(grouped(runs, "arm"))
    finished = grouped((run for run in runs if run.finished), "env")
    tasks = {env: each for env, each in finished.items() if len(grouped(each, "arm")) == len(arms)}
    if len(arms) < 2 or not tasks:
        return None
    baseline = "ppo" if "ppo" in arms else arms[0]
    results = {arm: [_on_task(arm, baseline, each) for each in tasks.values()] for arm in arms}
    # Bonferroni's correction: each further arm is another chance of a false finding.
    level = _SIGNIFICANCE / (len(arms) - 1)
    return Comparison(
        baseline,
        [_against(arm, results[arm], baseline, results[baseline], level) for arm in arms],
        [env for env in grouped(runs, "env") if env not in tasks],
    )


def _on_task(arm: str, baseline: str, runs: list[Digest]) -> TaskResult:
    by_arm = grouped(runs, "arm")
    finals = {name: np.array([run.final_return for run in each]) for name, each in by_arm.items()}
    everyone = np.concatenate(list(finals.values()))
    # The first episodes to end flatter a task whose episodes end on success.
    first = _mean([run.first_return for run in runs])
    start = float(np.min(everyone, initial=np.inf if first is None else first))
    span = float(np.ptp([start, *everyone]))
    relative = statistics.relative_scores(finals[arm], finals[baseline].mean(), start, span)
    return TaskResult(
        env=runs[0].env,
        returns=finals[arm].tolist(),
        relative=relative.tolist(),
        worst_drop=float(np.mean([run.worst_drop for run in by_arm[arm]])),
        update_kl=_mean([run.update_size for run in by_arm[arm]]),
        lifespan=_mean([run.lifespan for run in by_arm[arm]]),
    )


def _against(
    arm: str, tasks: list[TaskResult], baseline: str, theirs: list[TaskResult], level: float
) -> ArmResult:
    iqm = statistics.interquartile_mean([np.array(task.relative) for task in tasks])
    if arm == baseline:
        return ArmResult(arm, tasks, iqm, None, None, None)
    pair = [[np.array(task.returns) for task in each] for each in (tasks, theirs)]
    improvement, p = statistics.probability_of_improvement(*pair), statistics.p_value(*pair)
    if p < level:
        verdict = f"{arm} did {'better' if improvement.value > 0.5 else 'worse'} than {baseline}"
        verdict += f", by more than chance would explain (p = {p:.2g})."
    else:
        verdict = f"These seeds can't separate {arm} from {baseline} (p = {p:.2g}). "
        verdict += "They may still differ; more seeds could tell."
    return ArmResult(arm, tasks, iqm, improvement, p, verdict)


def _mean(values: list[float]) -> float | None:
    known = [value for value in values if np.isfinite(value)]
    return float(np.mean(known)) if known else None

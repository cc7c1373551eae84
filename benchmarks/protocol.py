"""Stable Value PPO against PPO and the published scores, on the tasks of studies/protocol.toml."""

import argparse
from statistics import fmean

import numpy as np
from intervals import chance, mean_cell, ratio_cell
from scipy import stats
from study_files import run_study
from tables import markdown, publish

import anps
from anps.reports.comparison import TaskResult

# The best that we know for PPO: Tianshou's on MuJoCo, and Pgx's or PureJaxRL's on MinAtar.
_PUBLISHED = {
    "gymnax/Asterix-MinAtar": 25,
    "gymnax/Breakout-MinAtar": 50,
    "gymnax/Freeway-MinAtar": 63,
    "gymnax/SpaceInvaders-MinAtar": 168,
    "HalfCheetah-v5": 5784,
    "Hopper-v5": 2609,
    "Walker2d-v5": 3589,
    "Ant-v5": 3258,
}
Pair = tuple[TaskResult, TaskResult]
"""Of sv-ppo and of ppo."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, help="In place of the file's number.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    seeds = {"seeds": arguments.seeds} if arguments.seeds else {}
    study = run_study("protocol", "protocol", **seeds)
    tasks = {arm.name: arm.tasks for arm in study.comparison.arms}
    pairs = list(zip(tasks["sv-ppo"], tasks["ppo"], strict=True))
    rows = [_task_row(*pair, study.runs["sv-ppo"]) for pair in pairs]
    text = markdown(rows) + "\n" + markdown(_target_rows(pairs))
    print(text)
    if arguments.publish:
        publish("protocol", text)


def _task_row(ours: TaskResult, theirs: TaskResult, runs: list[anps.Run]) -> dict[str, str]:
    runs = [run for run in runs if run.env == ours.env]
    settled = sum(run.metrics["commit_settled"].sum() for run in runs)
    return {
        "Task": ours.env,
        "Seeds": str(len(ours.returns)),
        "Published": f"{_PUBLISHED[ours.env]:,}",
        "ppo": mean_cell(theirs.returns),
        "sv-ppo": mean_cell(ours.returns),
        "p": f"{chance(ours.returns, theirs.returns):.2g}",
        "Commit's KL over step's": f"{ours.update_kl / theirs.update_kl:.1f}×",
        "Rounds a commit": f"{ours.lifespan:.1f}",
        "Settled": f"{settled / sum(run.commits for run in runs):.0%}",
    }


def _target_rows(pairs: list[Pair]) -> list[dict[str, str]]:
    scaled = [[np.divide(x.returns, fmean(pair[1].returns)) for x in pair] for pair in pairs]
    returns = [(ours.returns, theirs.returns) for ours, theirs in pairs]
    worse = sum(chance(a, b) < 0.05 and fmean(a) < fmean(b) for a, b in returns)
    sizes = stats.gmean([ours.update_kl / theirs.update_kl for ours, theirs in pairs])
    ours, theirs = np.array([[fmean(x.returns) / _PUBLISHED[x.env] for x in xs] for xs in pairs]).T
    rows = [
        (
            "Interquartile mean, over ppo's",
            "1.15, with an interval above 1",
            ratio_cell(*zip(*scaled, strict=True), interquartile=True),
        ),
        ("Tasks worse than ppo at p < 0.05", "0", str(worse)),
        ("Commit's KL over step's, geometric mean", "4×", f"{sizes:.1f}×"),
        (
            "Tasks at or above the published score",
            str(len(pairs)),
            f"{sum(ours >= 1)}; ppo {sum(theirs >= 1)}",
        ),
        (
            "Score over the published, geometric mean",
            "1.3×",
            f"{stats.gmean(ours):.2f}×; ppo {stats.gmean(theirs):.2f}×",
        ),
    ]
    return [dict(zip(("For sv-ppo", "Target", "Measured"), row, strict=True)) for row in rows]


if __name__ == "__main__":
    main()

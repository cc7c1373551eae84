"""Check that the default settings learn. Stopped and started again, it repeats no finished work."""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from study_files import train_or_resume
from tables import publish_rows

import anps

RUNS = Path(__file__).parent / ".results"
_EPISODES = 100
# Not the seed of the evaluations during training.
_EVALUATION_SEED = 2027


class Task(NamedTuple):
    env: str
    steps: int
    seeds: int
    target: str


# protocol.py has MinAtar and the larger MuJoCo tasks.
TASKS = [
    Task("CartPole-v1", 200_000, 10, "475 on every seed"),
    Task("Pendulum-v1", 300_000, 5, "−200"),
    Task("InvertedDoublePendulum-v5", 300_000, 3, "not tuned for"),
    Task("Reacher-v5", 300_000, 3, "not tuned for"),
    Task("Acrobot-v1", 200_000, 3, "not tuned for"),
    Task("gymnax/Catch-bsuite", 200_000, 3, "not tuned for"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", help="Only these environments.")
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    anps.configure()

    rows = []
    for task in TASKS:
        if task.env in arguments.envs or not arguments.envs:
            row = {"Environment": task.env, "Steps": f"{task.steps:,}", "Seeds": str(task.seeds)}
            scores = {algo: summary(seed_returns(task, algo)) for algo in ("sv-ppo", "ppo")}
            rows.append(row | {"Target": task.target} | scores)
            print(*rows[-1].values(), sep="  ", flush=True)
    if arguments.publish:
        publish_rows("learning", rows)


def trained(task: Task, algo: str, **settings: Any) -> anps.RunGroup:
    kind = "-offline" if "data" in settings else "".join(f"-{x}" for x in settings.values())
    folder = RUNS / task.env.replace("/", "-") / (algo + kind)
    return train_or_resume(folder, task.env, algo, steps=task.steps, seeds=task.seeds, **settings)


def seed_returns(task: Task, algo: str, **settings: Any) -> list[float]:
    return [fresh_return(run.policy, task.env) for run in trained(task, algo, **settings).runs]


def fresh_return(policy: anps.Policy, env: str, episodes: int = _EPISODES) -> float:
    return anps.evaluate(policy, env, episodes, _EVALUATION_SEED).mean


def summary(means: list[float]) -> str:
    largest = max(map(abs, means))
    digits = 0 if largest >= 100 else 1 if largest >= 1 else 2
    mean, low, high = (f"{x:,.{digits}f}" for x in (fmean(means), min(means), max(means)))
    return (f"{mean} ({low} to {high})" if len(means) > 1 else mean).replace("-", "−")


if __name__ == "__main__":
    main()

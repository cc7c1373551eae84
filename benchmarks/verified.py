"""What the verified gate costs without stress, against the protocol's runs of the default gate."""

import argparse

import numpy as np
from intervals import chance, mean_cell, ratio_cell
from study_files import run_study
from tables import markdown, publish

import anps
from anps.reports.comparison import TaskResult


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    protocol = {arm.name: arm.tasks for arm in run_study("protocol", "protocol").comparison.arms}
    default = {task.env: task.returns for task in protocol["sv-ppo"]}
    study = run_study("verified", "verified")
    rows = [
        _row(task, default[task.env], [x for x in study.runs["verified"] if x.env == task.env])
        for task in study.comparison.arms[0].tasks
    ]
    print(markdown(rows))
    if arguments.publish:
        publish("verified", markdown(rows))


def _row(task: TaskResult, default: list[float], runs: list[anps.Run]) -> dict[str, str]:
    def total(name: str) -> float:
        return np.mean([np.sum(run.metrics[name]) for run in runs])

    tests = np.mean([np.count_nonzero(run.metrics["test_steps"]) for run in runs])
    return {
        "Task": task.env,
        "Return": mean_cell(task.returns),
        "Over the default gate's": ratio_cell([task.returns], [default]),
        "p": f"{chance(task.returns, default):.2g}",
        "Steps in tests": f"{total('test_steps') / runs[0].steps:.0%}",
        "Tests": f"{tests:.1f}",
        "Passed": f"{total('commit'):.1f}",
        "Rejected": f"{total('rejected'):.1f}",
        "Went back": f"{total('restored'):.1f}",
    }


if __name__ == "__main__":
    main()

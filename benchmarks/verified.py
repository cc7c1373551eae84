"""What the verified gate costs without stress, on the tasks of studies/verified.toml."""

import argparse

import numpy as np
from intervals import chance, mean_cell, ratio_cell
from protocol_scores import kept_scores
from study_files import run_study
from tables import markdown, publish

import anps
from anps.reports.comparison import TaskResult


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    study = run_study("verified", "verified")
    rows = [_row(task, study.runs["verified"]) for task in study.comparison.arms[0].tasks]
    print(markdown(rows))
    if arguments.publish:
        publish("verified", markdown(rows))


def _row(task: TaskResult, runs: list[anps.Run]) -> dict[str, str]:
    runs = [run for run in runs if run.env == task.env]
    kept = {(x.env, x.algo, x.seed): x.final_return for x in kept_scores()}
    default = [kept[task.env, "sv-ppo", run.seed] for run in runs]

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

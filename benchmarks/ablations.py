"""What each part of Stable Value PPO is worth, on the arms of studies/ablations.toml."""

import argparse

import numpy as np
from intervals import mean_cell, ratio_cell
from study_files import run_study
from tables import markdown, publish_rows

import anps
from anps.runs.store import folder_name

_STEPS = {"Hopper-v5": 300_000, "gymnax/Asterix-MinAtar": 1_000_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", help=f"Any of: {', '.join(_STEPS)}. Default: all.")
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    rows = [row for env in arguments.envs or _STEPS for row in _rows(env, _STEPS[env])]
    print(markdown(rows))
    if arguments.publish:
        publish_rows("ablations", rows)


def _rows(env: str, steps: int) -> list[dict[str, str]]:
    study = run_study("ablations", f"ablations/{folder_name(env)}", [env], steps=steps)
    areas = {
        arm: [np.nanmean(run.metrics["behaviour_return"]) for run in runs]
        for arm, runs in study.runs.items()
    }
    tasks = {arm.name: arm.tasks[0] for arm in study.comparison.arms}
    return [
        {
            "Task": env,
            "Arm": arm,
            "Area, ppo = 1": "1" if arm == "ppo" else ratio_cell([areas[arm]], [areas["ppo"]]),
            "Final return": mean_cell(task.returns),
            "Update KL": f"{task.update_kl:.2g}",
            "Lifespan": f"{task.lifespan:.2g}",
        }
        for arm, task in tasks.items()
    ]


if __name__ == "__main__":
    main()

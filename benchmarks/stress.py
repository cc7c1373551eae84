"""The verified gate against PPO's best checkpoint, under settings that make learning unsteady."""

import argparse
import tomllib
from statistics import fmean
from typing import Any

import numpy as np
from intervals import mean_cell
from learning import fresh_return
from study_files import STUDIES, run_study
from tables import markdown, publish

import anps
from anps.reports.statistics import p_value
from anps.runs.plan import plan_new
from anps.runs.store import folder_name

_EPISODES = 32
_DROP_TARGET = 0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    rows = []
    for env in tomllib.loads((STUDIES / "stress.toml").read_text())["envs"]:
        rate = plan_new(env, None, {}).config.algorithm.learning_rate
        rows.append(_row(env, "Rate × 10", "rate", learning_rate=10 * rate))
        rows.append(_row(env, "30 epochs", "epochs", epochs=30))
    print(markdown(rows))
    if arguments.publish:
        publish("stress", markdown(rows))


def _row(env: str, title: str, name: str, **settings: Any) -> dict[str, str]:
    study = run_study("stress", f"stress/{folder_name(env)}-{name}", [env], **settings)
    drops = {arm.name: arm.tasks[0].worst_drop for arm in study.comparison.arms}
    share = drops["verified"] / drops["ppo"] if drops["ppo"] else np.nan
    best = [fresh_return(run.best_policy, env, _EPISODES) for run in study.runs["ppo"]]
    final = [fresh_return(run.policy, env, _EPISODES) for run in study.runs["verified"]]
    return {
        "Task": env,
        "Stress": title,
        "Worst drop, ppo": f"{drops['ppo']:,.0f}",
        "Worst drop, verified": f"{drops['verified']:,.0f}",
        "Ratio": f"{share:.2f}" + ", a miss" * bool(share > _DROP_TARGET),
        "ppo's best": mean_cell(best),
        "Verified, final": mean_cell(final) + ", lower" * (fmean(final) < fmean(best)),
        "p": f"{p_value([np.array(final)], [np.array(best)]):.2g}",
    }


if __name__ == "__main__":
    main()

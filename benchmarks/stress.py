"""The verified gate against PPO's best checkpoint, under settings that make learning unsteady."""

import argparse
import tomllib
from statistics import fmean
from typing import Any

from intervals import chance, mean_cell
from learning import fresh_return
from study_files import STUDIES, run_study
from tables import markdown, publish

import anps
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
        rows += _rows(env, "Rate × 10", "rate", learning_rate=10 * rate)
        rows += _rows(env, "30 epochs", "epochs", epochs=30)
    print(markdown(rows))
    if arguments.publish:
        publish("stress", markdown(rows))


def _rows(env: str, title: str, name: str, **settings: Any) -> list[dict[str, str]]:
    study = run_study("stress", f"stress/{folder_name(env)}-{name}", [env], **settings)
    drops = {arm.name: arm.tasks[0].worst_drop for arm in study.comparison.arms}
    best = [fresh_return(run.best_policy, env, _EPISODES) for run in study.runs["ppo"]]

    def row(arm: str, returns: list[float]) -> dict[str, str]:
        is_gated = arm != "ppo"
        falls_too_far = is_gated and drops[arm] > _DROP_TARGET * drops["ppo"]
        return {
            "Task": env,
            "Stress": title,
            "Arm": arm,
            "Worst drop": f"{drops[arm]:,.0f}" + ", a miss" * falls_too_far,
            "Return": mean_cell(returns) + ", lower" * (fmean(returns) < fmean(best)),
            "p": f"{chance(returns, best):.2g}" * is_gated,
        }

    gated = {arm: runs for arm, runs in study.runs.items() if arm != "ppo"}
    finals = {
        arm: [fresh_return(x.policy, env, _EPISODES) for x in xs] for arm, xs in gated.items()
    }
    return [row(*each) for each in ({"ppo": best} | finals).items()]


if __name__ == "__main__":
    main()

"""What the verified gate costs without stress, against the protocol's runs of sv-ppo."""

import argparse
import tomllib

import numpy as np
from intervals import chance, mean_cell, ratio_cell
from protocol_scores import kept_scores, score_of
from study_files import RUNS, STUDIES, train_or_resume
from tables import markdown, publish

import anps

_TASKS = ("HalfCheetah-v5", "Hopper-v5")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    rows = [_row(env, _runs(env)) for env in _TASKS]
    print(markdown(rows))
    if arguments.publish:
        publish("verified", markdown(rows))


def _runs(env: str) -> list[anps.Run]:
    protocol = tomllib.loads((STUDIES / "protocol.toml").read_text())
    shared = {name: protocol[name] for name in ("seed", "eval_episodes", "eval_every")}
    folder = RUNS / "verified" / env
    return train_or_resume(folder, env, "sv-ppo", gate="verified", seeds=4, **shared).runs


def _row(env: str, runs: list[anps.Run]) -> dict[str, str]:
    returns = [score_of(run).final_return for run in runs]
    kept = {(x.env, x.algo, x.seed): x.final_return for x in kept_scores()}
    default = [kept[env, "sv-ppo", run.seed] for run in runs]

    def total(name: str) -> float:
        return np.mean([np.sum(run.metrics[name]) for run in runs])

    tests = np.mean([np.count_nonzero(run.metrics["test_steps"]) for run in runs])
    return {
        "Task": env,
        "Return": mean_cell(returns),
        "Over the default gate's": ratio_cell([returns], [default]),
        "p": f"{chance(returns, default):.2g}",
        "Steps in tests": f"{total('test_steps') / runs[0].steps:.0%}",
        "Tests": f"{tests:.1f}",
        "Passed": f"{total('commit'):.1f}",
        "Rejected": f"{total('rejected'):.1f}",
        "Went back": f"{total('restored'):.1f}",
    }


if __name__ == "__main__":
    main()

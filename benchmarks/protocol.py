"""Stable Value PPO against PPO and the published scores, on the tasks of studies/protocol.toml."""

import argparse
from statistics import fmean
from typing import NamedTuple

import numpy as np
from intervals import chance, mean_cell, ratio_cell
from protocol_scores import Score, keep, score_of, with_kept
from scipy import stats
from study_files import run_study
from tables import markdown, publish

import anps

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", help="Only these tasks.")
    parser.add_argument("--seed", type=int, help="The first seed, in place of the file's.")
    parser.add_argument("--seeds", type=int, help="How many.")
    parser.add_argument("--publish", action="store_true", help="Write the scores and the tables.")
    arguments = parser.parse_args()
    anps.configure()
    part = {x: vars(arguments)[x] for x in ("seed", "seeds") if vars(arguments)[x] is not None}
    study = run_study("protocol", "protocol", arguments.envs, **part)
    scores = with_kept(score_of(run) for runs in study.runs.values() for run in runs)
    if arguments.publish:
        keep(scores)
    pairs = [(_arm(scores, env, "sv-ppo"), _arm(scores, env, "ppo")) for env in _PUBLISHED]
    text = markdown([_task_row(*pair) for pair in pairs]) + "\n" + markdown(_target_rows(pairs))
    print(text)
    if arguments.publish:
        publish("protocol", text)


class _Arm(NamedTuple):
    """One algorithm on one task. All but the returns are means over seeds."""

    env: str
    returns: list[float]
    update_kl: float
    lifespan: float
    settled: float


def _arm(scores: list[Score], env: str, algo: str) -> _Arm:
    seeds = [score for score in scores if (score.env, score.algo) == (env, algo)]
    means = np.mean([(x.update_kl, x.lifespan, x.settled) for x in seeds], axis=0)
    return _Arm(env, [score.final_return for score in seeds], *means)


def _task_row(ours: _Arm, theirs: _Arm) -> dict[str, str]:
    return {
        "Task": ours.env,
        "Seeds": str(len(ours.returns)),
        "Published": f"{_PUBLISHED[ours.env]:,}",
        "ppo": mean_cell(theirs.returns),
        "sv-ppo": mean_cell(ours.returns),
        "p": f"{chance(ours.returns, theirs.returns):.2g}",
        "Commit's KL over step's": f"{ours.update_kl / theirs.update_kl:.1f}×",
        "Rounds a commit": f"{ours.lifespan:.1f}",
        "Settled": f"{ours.settled:.0%}",
    }


def _target_rows(pairs: list[tuple[_Arm, _Arm]]) -> list[dict[str, str]]:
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

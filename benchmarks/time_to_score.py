"""Time each library, with its own best settings and a cold cache, until it reaches a score."""

import argparse
import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from measure import CORES, Job, measure
from peers import LIBRARIES
from tables import markdown, publish_rows

_TARGET = 3
# A peer is stopped at this many times anps's median, which is enough to judge the target.
_PATIENCE = 4
_MOST_SECONDS = 120


class Race(NamedTuple):
    goal: float
    ours: Job
    peers: list[Job]


def _job(library: str, algo: str, env: str, steps: int, every: int, **settings: object) -> Job:
    return Job(library, algo, env, steps, settings, eval_every=every)


def _rejax_ppo(env: str, steps: int, every: int, shape: tuple[int, ...], **settings: object) -> Job:
    sizes = dict(
        zip(("num_envs", "num_steps", "num_epochs", "num_minibatches"), shape, strict=True)
    )
    return _job("rejax", "ppo", env, steps, every, **sizes, **{"max_grad_norm": 0.5} | settings)


# SB3 and SBX have RL Baselines3 Zoo's settings. rejax has those in its repository, and on Breakout
# PureJaxRL's.
_ZOO_CARTPOLE = {"n_envs": 8, "n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98}
_ZOO_CARTPOLE |= {"gae_lambda": 0.8, "learning_rate": 1e-3, "clip_range": 0.2}
_ZOO_CARTPOLE |= {"falling": ["learning_rate", "clip_range"]}
_REJAX_SAC = {"activation": "swish", "learning_rate": 0.01, "polyak": 0.98, "buffer_size": 10_000}
_REJAX_SAC |= {"fill_buffer": 256, "normalize_observations": True}
# anps has the best of two or three tries, on seeds from 100.
_SMALL_SAC = {"hidden": [64, 64], "learning_rate": 0.01, "warmup_steps": 256, "tau": 0.02}
_BRISK_PPO = {"learning_rate": 5e-4, "gae_lambda": 0.95, "initial_log_std": -0.5}
_PLAIN_PPO = {"preset": "paper", "center_advantages": True}
_BREAKOUT = "gymnax/Breakout-MinAtar"

RACES = {
    "CartPole": Race(
        475,
        _job("anps", "ppo", "CartPole-v1", 200_000, 5120),
        [
            _job("sb3", "ppo", "CartPole-v1", 100_000, 5120, **_ZOO_CARTPOLE),
            _rejax_ppo(
                "CartPole-v1", 100_000, 5000, (5, 100, 5, 5), activation="tanh", learning_rate=75e-5
            ),
        ],
    ),
    "Pendulum": Race(
        -200,
        _job("anps", "sac", "Pendulum-v1", 20_000, 512, **_SMALL_SAC),
        [
            _job("sbx", "sac", "Pendulum-v1", 20_000, 512, learning_rate=1e-3),
            _job("rejax", "sac", "Pendulum-v1", 10_000, 512, **_REJAX_SAC),
        ],
    ),
    "HalfCheetah": Race(
        4000,
        _job("anps", "ppo", "HalfCheetah-v5", 1_000_000, 50_000, **_BRISK_PPO),
        [_job("sbx", "sac", "HalfCheetah-v5", 1_000_000, 5000, learning_starts=10_000)],
    ),
    "MinAtar Breakout": Race(
        30,
        _job("anps", "ppo", _BREAKOUT, 10_000_000, 131_072, learning_rate=5e-3, **_PLAIN_PPO),
        [
            _rejax_ppo(
                _BREAKOUT,
                10_000_000,
                131_072,
                (64, 128, 4, 8),
                activation="relu",
                learning_rate=5e-3,
                falling=10_000_000 // 256,
            )
        ],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"Any of: {', '.join(RACES)}. Default: all.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    for name in arguments.races or RACES:
        rows = [_row(name, RACES[name], range(arguments.seeds))]
        print(markdown(rows), flush=True)
        if arguments.publish:
            publish_rows("time-to-score", rows)


def seconds_to(goal: float, job: Job, seed: int, most: float = _MOST_SECONDS) -> float:
    """Infinite if the run ends, or is stopped, short of the goal."""
    cores = CORES[:1] if job.library == "sb3" else CORES  # Where its small networks are fastest.
    with tempfile.TemporaryDirectory() as cache:
        result = measure(replace(job, goal=goal), seed, cores, Path(cache), most)
    print(job.env, job.library, result, file=sys.stderr)
    return result.process_seconds if result.final_return >= goal else math.inf


def _row(name: str, race: Race, seeds: range) -> dict[str, str]:
    ours = [seconds_to(race.goal, race.ours, seed) for seed in seeds]
    most = min(_PATIENCE * median(ours), _MOST_SECONDS)
    theirs = [[seconds_to(race.goal, job, seed, most) for seed in seeds] for job in race.peers]
    best = min(map(median, theirs))
    ratio = min(best, most) / median(ours)
    return {
        "Score": f"{name}, {race.goal:,}".replace("-", "−"),
        "anps, s": _times(race.ours, ours, _MOST_SECONDS),
        "Peers, s": "; ".join(_times(*each, most) for each in zip(race.peers, theirs, strict=True)),
        "Measured": "over " * math.isinf(best) + f"{ratio:.1f}×" + ", a miss" * (ratio < _TARGET),
    }


def _times(job: Job, seconds: list[float], most: float) -> str:
    each = (f"{x:.1f}" if math.isfinite(x) else f"not within {most:.0f}" for x in sorted(seconds))
    return f"{LIBRARIES[job.library].title} {job.algo}: {', '.join(each)}"


if __name__ == "__main__":
    main()

"""Time sv-ppo beside ppo on the same work. Needs Linux and an otherwise idle machine."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from dialects import job_for
from measure import CORES, Job, measure
from tables import markdown, publish
from workloads import WORKLOADS

_ROWS = ("cartpole", "halfcheetah-16", "gymnax", "breakout", "recurrent", "brax")
_PAIRS = 3
_TARGET = 0.15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    works = [WORKLOADS[name] for name in _ROWS]
    jobs = {work.title: job_for("anps", work) for work in works}
    default = Job("anps", "ppo", "gymnax/Breakout-MinAtar", 409_600, {})
    jobs["PPO, MinAtar Breakout, default settings"] = default
    table = markdown([_row(*each) for each in jobs.items()])
    print(table)
    if arguments.publish:
        publish("overhead", table)


def _row(title: str, job: Job) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as cache:

        def speed(algo: str, seed: int) -> float:
            return measure(replace(job, algo=algo), seed, CORES, Path(cache)).steps_per_second

        extras = [speed("ppo", seed) / speed("sv-ppo", seed) - 1 for seed in range(_PAIRS)]
    cell = f"{median(extras):+z.0%} ({min(extras):+z.0%} to {max(extras):+z.0%})".replace("-", "−")
    return {"Work": title, "sv-ppo's extra time": cell + ", a miss" * (median(extras) > _TARGET)}


if __name__ == "__main__":
    main()

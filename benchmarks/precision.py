"""Check, on many seeds, that bfloat16 products lose nothing where they are the default."""

import argparse
from statistics import fmean

from learning import Task, seed_returns
from scipy import stats
from tables import markdown, publish_rows

import anps
from anps.machine import multiplies_bfloat16
from anps.maths import products

TASKS = [
    ("ppo", Task("gymnax/Breakout-MinAtar", 1_000_000, 16, "")),
    ("sac", Task("Pendulum-v1", 4000, 12, "")),
    ("td3", Task("Pendulum-v1", 7000, 10, "")),
    ("sac", Task("InvertedDoublePendulum-v5", 8000, 8, "")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", help="Only these environments.")
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    # Without the instruction, XLA still multiplies the same rounded operands, only no faster.
    products.multiplies_bfloat16 = lambda: True
    anps.configure()
    for algo, task in TASKS:
        if arguments.envs and task.env not in arguments.envs:
            continue
        if not (multiplies_bfloat16() or task.env.startswith("gymnax/")):
            print(f"{task.env} trains in other processes, so it needs a CPU with bfloat16.")
            continue
        full, half = (seed_returns(task, algo, precision=each) for each in ("float32", "bfloat16"))
        low, high = stats.ttest_ind(half, full, equal_var=False).confidence_interval()
        row = {
            "Work": f"`{algo}`, {task.env}, {task.steps:,} steps",
            "Seeds": str(task.seeds),
            "float32": f"{fmean(full):.1f}",
            "bfloat16": f"{fmean(half):.1f}",
            "Difference": f"{fmean(half) - fmean(full):+.1f} ({low:+.1f} to {high:+.1f})",
        }
        row |= {name: row[name].replace("-", "−") for name in ("float32", "bfloat16", "Difference")}
        print(markdown([row]), flush=True)
        if arguments.publish:
            publish_rows("precision", [row])


if __name__ == "__main__":
    main()

"""Steady speed on a GPU, for some of `speed.py`'s work made longer. It takes a few minutes."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from dialects import job_for
from measure import CORES, measure
from peers import LIBRARIES
from tables import markdown, publish_rows
from workloads import WORKLOADS

# Each row's steps, and its peer.
_ROWS = {
    "gymnax": (256_000, "rejax"),
    "gymnax-32": (256_000, "rejax"),
    "breakout": (3_276_800, "rejax"),
    "breakout-32": (1_638_400, "rejax"),
    "cnn": (2_457_600, "rejax"),
    "brax": (4_096_000, "rejax-brax"),
    "halfcheetah-16": (49_152, "sbx"),
    "atari": (8192, "sb3"),
    "sac": (3072, "sbx"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"Any of: {', '.join(_ROWS)}. Default: all.")
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    names = arguments.rows or list(_ROWS)
    works = {name: replace(WORKLOADS[name], steps=_ROWS[name][0]) for name in names}
    jobs = {x: [job_for(library, works[x]) for library in ("anps", _ROWS[x][1])] for x in names}

    with tempfile.TemporaryDirectory() as cache:
        # Compiling takes most of the time, so all do it side by side before any is timed.
        compiled = [job for pair in jobs.values() for job in pair if job.library != "sb3"]
        with ThreadPoolExecutor(len(CORES)) as threads:
            list(threads.map(lambda job: measure(job, 0, CORES, Path(cache)), compiled))
        for name, pair in jobs.items():
            ours, theirs = (measure(job, 1, CORES, Path(cache)) for job in pair)
            row = {
                "Work": works[name].title,
                "Peer": LIBRARIES[pair[1].library].title,
                "anps, k steps/s": f"{ours.steps_per_second / 1000:,.4g}",
                "Peer, k steps/s": f"{theirs.steps_per_second / 1000:,.4g}",
                "Ratio": f"{ours.steps_per_second / theirs.steps_per_second:.2f}×",
                "Returns": f"{ours.final_return:.1f} and {theirs.final_return:.1f}",
            }
            print(markdown([row]), flush=True)
            if arguments.publish:
                publish_rows("gpu", [row])


if __name__ == "__main__":
    main()

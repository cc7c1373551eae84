"""Time anps beside its peers on the same work. Needs Linux and an otherwise idle machine."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from dialects import job_for
from floor import floor_of
from measure import CORES, Measurement, measure
from peers import LIBRARIES
from tables import markdown, publish_rows
from workloads import WORKLOADS, Work

from anps.runs.plan import plan_new

Results = dict[str, list[Measurement]]
"""Each library's runs. The first had a cold compilation cache."""

# A peer that is slower than this share of the fastest is not worth more runs.
_CONTENDER = 0.8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"Any of: {', '.join(WORKLOADS)}. Default: all.")
    parser.add_argument("--repeats", type=int, help="Runs with a warm cache.")
    parser.add_argument("--no-peers", action="store_true", help="Time anps alone.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()

    for name in arguments.rows or WORKLOADS:
        work = replace(WORKLOADS[name], peers=()) if arguments.no_peers else WORKLOADS[name]
        results = _race(work, arguments.repeats or (1 if work.is_long else 2))
        tables = {"speed-details": [_detail_row(work, *each) for each in results.items()]}
        if work.peers:
            tables["speed-ratios"] = [_ratio_row(work, results)]
        for mark, rows in tables.items():
            print(markdown(rows), flush=True)
            if arguments.publish:
                publish_rows(mark, rows)


def _race(work: Work, repeats: int) -> Results:
    """The libraries run in turn. Each peer first tries one core and all, and keeps the faster."""
    with tempfile.TemporaryDirectory() as caches:

        def run(library: str, cores: list[int], seed: int) -> Measurement:
            cache = Path(caches, f"{library}-{len(cores)}")
            result = measure(job_for(library, work), seed, cores, cache)
            print(work.title, library, cores, result, file=sys.stderr)
            return result

        results, cores = {"anps": [run("anps", CORES, 0)]}, {"anps": CORES}
        for peer in work.peers:
            choices = [CORES] if work.is_long else [CORES[:1], CORES]
            trials = [(each, run(peer, each, 0)) for each in choices]
            cores[peer], first = max(trials, key=lambda trial: trial[1].steps_per_second)
            results[peer] = [first]
        least = _CONTENDER * max((_speed(results[peer]) for peer in work.peers), default=0)
        going_on = [name for name in results if name == "anps" or _speed(results[name]) >= least]
        for seed in range(1, repeats + 1):
            for library in going_on:
                results[library].append(run(library, cores[library], seed))
        if plan_new(work.env, None, {"algo": work.algo}).config.algorithm.precision != "float32":
            results["anps float32"] = [run("anps float32", CORES, 0)]
    return results


def _speed(runs: list[Measurement]) -> float:
    return median(run.steps_per_second for run in runs)


def _ratio_row(work: Work, results: Results) -> dict[str, str]:
    speed = {name: _speed(runs) for name, runs in results.items()}
    peer = max(work.peers, key=speed.__getitem__)
    ratio, (simulator, products) = speed["anps"] / speed[peer], floor_of(work)
    return {
        "Work": work.title,
        "Fastest peer": LIBRARIES[peer].title,
        "Target": f"{work.target:g}×",
        "Measured": f"{ratio:.2f}×" + ", a miss" * (ratio < work.target),
        "Floor, µs a step": f"{1e6 * simulator:.3g} + {1e6 * products:.3g}",
        "At the floor": f"{1 / (simulator + products) / speed[peer]:.1f}×",
    }


def _detail_row(work: Work, library: str, runs: list[Measurement]) -> dict[str, str]:
    speeds = [run.steps_per_second / 1000 for run in runs]
    spread = f" ({min(speeds):.4g}–{max(speeds):.4g})" if runs[1:] else ""
    return {
        "Work": work.title,
        "Library": LIBRARIES[library].title if library in LIBRARIES else library,
        "Steady, k steps/s": f"{median(speeds):.4g}{spread}",
        "Cold, s": f"{runs[0].process_seconds:.1f}",
        "Warm, s": f"{median(run.process_seconds for run in runs[1:]):.1f}" if runs[1:] else "",
        "Peak MB": f"{max(run.peak_megabytes for run in runs):.0f}",
        "Return": f"{fmean(run.final_return for run in runs):.1f}".replace("nan", "no game ended"),
    }


if __name__ == "__main__":
    main()

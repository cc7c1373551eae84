"""Time anps beside its peers on the same work. Needs Linux and an otherwise idle machine."""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from measure import Measurement, measure
from tables import markdown, publish_rows
from workloads import WORKLOADS, Work

_NAMES = {
    "ppo": "anps ppo",
    "sv-ppo": "anps sv-ppo",
    "sb3": "SB3",
    "sbx": "SBX",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"Any of: {', '.join(WORKLOADS)}. Default: all.")
    parser.add_argument("--repeats", type=int, default=3, help="Runs with a warm cache.")
    parser.add_argument("--no-peers", action="store_true", help="Time anps alone.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()

    ratios, details = [], []
    for name in arguments.rows or WORKLOADS:
        work = replace(WORKLOADS[name], peers=()) if arguments.no_peers else WORKLOADS[name]
        results = _race(work, arguments.repeats)
        details += [_detail_row(work, library, *runs) for library, runs in results.items()]
        if work.peers:
            ratios.append(
                _ratio_row(work, {library: runs[1:] for library, runs in results.items()})
            )
    for name, rows in {"speed-ratios": ratios, "speed-details": details}.items():
        if rows:
            print(markdown(rows))
        if rows and arguments.publish:
            publish_rows(name, rows)


def _race(work: Work, repeats: int) -> dict[str, list[Measurement]]:
    """Each library's runs, taken in turn. The first has a cold compilation cache."""
    everything = sorted(os.sched_getaffinity(0))
    cores = {"ppo": everything, "sv-ppo": everything}
    cores |= {peer: _best_cores(peer, work, everything) for peer in work.peers}
    results: dict[str, list[Measurement]] = {library: [] for library in cores}
    with tempfile.TemporaryDirectory() as caches:
        for seed in range(repeats + 1):
            for library, runs in results.items():
                runs.append(measure(library, work, seed, cores[library], Path(caches, library)))
                print(_title(work), library, cores[library], runs[-1], file=sys.stderr)
    return results


def _best_cores(peer: str, work: Work, everything: list[int]) -> list[int]:
    """Small networks often run faster on one core than on several."""
    round_steps = work.num_envs * work.rollout_steps
    brief = replace(work, steps=max(4, work.steps // 8 // round_steps) * round_steps)
    with tempfile.TemporaryDirectory() as cache:
        return max(
            (everything[:1], everything),
            key=lambda cores: measure(peer, brief, 0, cores, Path(cache)).steps_per_second,
        )


def _ratio_row(work: Work, warm: dict[str, list[Measurement]]) -> dict[str, str]:
    speed = {name: median(run.steps_per_second for run in runs) for name, runs in warm.items()}
    seconds = {name: median(run.process_seconds for run in runs) for name, runs in warm.items()}
    peer = max(work.peers, key=speed.__getitem__)
    return {
        "Work": _title(work),
        "Faster peer": _NAMES.get(peer, peer),
        "Target": f"{work.target:g}×",
        "ppo, steady": f"{speed['ppo'] / speed[peer]:.2f}×",
        "sv-ppo, steady": f"{speed['sv-ppo'] / speed[peer]:.2f}×",
        "ppo, whole process": f"{min(seconds[name] for name in work.peers) / seconds['ppo']:.2f}×",
        "sv-ppo's extra time": f"{speed['ppo'] / speed['sv-ppo'] - 1:+.0%}",
    }


def _detail_row(work: Work, library: str, cold: Measurement, *warm: Measurement) -> dict[str, str]:
    speeds = [run.steps_per_second / 1000 for run in warm]
    return {
        "Work": _title(work),
        "Library": _NAMES.get(library, library),
        "Steady, k steps/s": f"{median(speeds):.3g} ({min(speeds):.3g}–{max(speeds):.3g})",
        "Cold, s": f"{cold.process_seconds:.1f}",
        "Warm, s": f"{median(run.process_seconds for run in warm):.1f}",
        "Peak MB": f"{max(run.peak_megabytes for run in (cold, *warm)):.0f}",
        "Return": f"{fmean(run.final_return for run in (cold, *warm)):.1f}",
    }


def _title(work: Work) -> str:
    return work.env + (f", {work.seeds} seeds" if work.seeds > 1 else "")


if __name__ == "__main__":
    main()

"""Time the command's start, what recording a run costs, and the verbs that read runs."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from tables import markdown, publish

_REPEATS = 3
_FROM_PYTHON = """
import sys, anps
if sys.argv[1] == "configured":
    anps.configure()
anps.train("CartPole-v1", out="run")
"""
# The share of a run that the loop spends on anything but collecting and learning.
_RECORDING = """
import sys, time, anps
from anps.training.driver import Driver
anps.configure()
advance, spans = Driver._advance, []

def timed(*arguments):
    started, result = time.perf_counter(), advance(*arguments)
    spans.append((started, time.perf_counter()))
    return result

Driver._advance = timed
anps.train(sys.argv[1], out="run")
print(1 - sum(end - start for start, end in spans) / (time.perf_counter() - spans[0][0]))
"""
_RECORDED = ("CartPole-v1", "HalfCheetah-v5", "gymnax/Breakout-MinAtar")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables = {"start-up": _start_rows, "verbs": _verb_rows}
    parser.add_argument("marks", nargs="*", help=f"Any of: {', '.join(tables)}. Default: all.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(scratch, "compiled"))
        for mark in arguments.marks or tables:
            print(table := markdown(tables[mark]()), flush=True)
            if arguments.publish:
                publish(mark, table)


def _python(*words: object) -> str:
    shutil.rmtree("run", ignore_errors=True)
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _anps(line: str) -> str:
    return _python("-m", "anps", *line.split())


def _seconds(action: Callable[..., object], *arguments: str, repeats: int = _REPEATS) -> float:
    """The median, after one run that warms the cache."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - started)
    return median(times[1:])


def _start_rows() -> list[dict[str, str]]:
    train = "train CartPole-v1 --out run"
    timed = [
        ("`anps --help`", "0.3 s", _anps, "--help"),
        ("One update of CartPole, evaluated and saved", "2 s", _anps, f"{train} --steps 1"),
        ("`anps train CartPole-v1`, which solves it", "5 s", _anps, train),
        (
            "The same from Python, after `configure()`",
            "",
            _python,
            "-c",
            _FROM_PYTHON,
            "configured",
        ),
        ("The same without `configure()`", "", _python, "-c", _FROM_PYTHON, "plain"),
    ]
    rows = [(work, target, f"{_seconds(*call):.2f} s") for work, target, *call in timed]

    before = len([*Path("compiled").iterdir()])
    _anps(f"{train} --seed 7 --steps 30k --learning-rate 0.002")
    compiled = str(len([*Path("compiled").iterdir()]) - before)
    rows.append(("Programs compiled for a new seed, budget and learning rate", "0", compiled))
    for env in _RECORDED:
        _anps(f"train {env} --steps 1 --out run")
        share = float(_python("-c", _RECORDING, env))
        rows.append((f"Logging, evaluation, checkpoints and report, {env}", "5%", f"{share:.1%}"))
    return [dict(zip(("Work", "Target", "Measured"), row, strict=True)) for row in rows]


def _verb_rows() -> list[dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for scale, column in ((1, "Usual size, s"), (10, "Ten times it, s")):
        long, wide, study = (f"{name}-{scale}" for name in ("long", "wide", "study"))
        rounds = "--num-envs 4 --rollout-steps 16 --epochs 1 --minibatches 1"
        _anps(f"train gymnax/CartPole-v1 {rounds} --steps {640_000 * scale} --out {long}")
        width = round(256 * scale**0.5)
        _anps(f"train Pendulum-v1 --hidden {width} {width} --steps 1 --out {wide}")
        comparison = f"compare CartPole-v1 --algos ppo sv-ppo --seeds {3 * scale} --steps 20k"
        verbs = {
            "`eval`, 100 episodes": (_anps, f"eval {wide} --episodes {100 * scale}"),
            "`compare`, 6 runs of 20k steps": (_anps, f"{comparison} --out run"),
            "`report`, 10,000 rounds": (_anps, f"report {long} --out {study}.html"),
            "`export`, 256-256": (_anps, f"export {wide} --out run/policy.onnx"),
            "`resume` for a round more, 10,000 rounds": (_one_round_more(640_000 * scale), long),
        }
        for verb, call in verbs.items():
            rows.setdefault(verb, {"Verb": verb})[column] = f"{_seconds(*call, repeats=1):.1f}"
    return list(rows.values())


def _one_round_more(steps: int) -> Callable[[str], object]:
    budgets = iter(range(steps + 64, 2 * steps, 64))
    return lambda folder: _anps(f"resume {folder} --steps {next(budgets)}")


if __name__ == "__main__":
    main()

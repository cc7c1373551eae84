"""Timing one library on one piece of work, in a process of its own."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from peers import python_for
from workloads import Work

_RUNNERS = {
    "ppo": "anps",
    "sv-ppo": "anps",
    "sb3": "baselines",
    "sbx": "baselines",
    "rejax": "rejax",
    "brax": "brax",
}


@dataclass(frozen=True)
class Measurement:
    steps_per_second: float
    final_return: float
    process_seconds: float
    peak_megabytes: float


def measure(library: str, work: Work, seed: int, cores: list[int], cache: Path) -> Measurement:
    """Run on `cores` alone, with JAX's compilation cache in `cache`."""
    settings = asdict(work) | {"seed": seed}
    del settings["peers"], settings["target"]
    script = Path(__file__).resolve().parent / "runners" / f"run_{_RUNNERS[library]}.py"
    command = [python_for(library), script, library, json.dumps(settings)]
    variables = os.environ | {
        "OMP_NUM_THREADS": str(len(cores)),
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        with subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(map(str, cores)), *command],
            stdout=subprocess.PIPE,
            stderr=errors,
            env=variables,
            cwd=scratch,
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            errors.seek(0)
            raise SystemExit(f"{library} failed on {work.env}:\n{errors.read()}")
    result = json.loads(output.splitlines()[-1])
    return Measurement(**result, process_seconds=seconds, peak_megabytes=usage.ru_maxrss / 1024)

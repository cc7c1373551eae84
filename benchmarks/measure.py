"""Timing one library's training, in a process of its own."""

import json
import math
import os
import subprocess
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from peers import LIBRARIES, python_for

CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Job:
    library: str
    algo: str
    env: str
    steps: int
    settings: dict[str, Any]
    """In the library's own terms."""
    seeds: int = 1
    goal: float | None = None
    """Stop once the mean return of ten episodes, played every `eval_every` steps, reaches this."""
    eval_every: int | None = None


@dataclass(frozen=True)
class Measurement:
    steps_per_second: float = math.nan
    final_return: float = math.nan
    process_seconds: float = math.inf
    peak_megabytes: float = math.nan


def measure(
    job: Job, seed: int, cores: list[int], cache: Path, most_seconds: float = 3600
) -> Measurement:
    """Run on `cores` alone, with JAX's compilation cache in `cache`."""
    script = Path(__file__).resolve().parent / "runners" / LIBRARIES[job.library].runner
    command = [python_for(job.library), script, json.dumps(asdict(job) | {"seed": seed})]
    variables = os.environ | {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # So that several can share a GPU.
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
            (timer := threading.Timer(most_seconds, process.kill)).start()
            try:
                output = process.stdout.read()
            finally:
                timer.cancel()
            seconds = time.perf_counter() - started
            if seconds >= most_seconds:
                return Measurement()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            errors.seek(0)
            raise SystemExit(f"{job.library} failed on {job.env}:\n{errors.read()}")
    result = json.loads(output.splitlines()[-1])
    return Measurement(**result, process_seconds=seconds, peak_megabytes=usage.ru_maxrss / 1024)

"""What a second host gains, and what Ray costs. Needs Linux and an otherwise idle machine."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import CORES
from tables import markdown, publish

_ROOT = Path(__file__).parent.parent
_ENV, _ROUNDS, _REPEATS = "gymnax/Acrobot-v1", 6, 3
_SETTINGS = {"hidden": [512, 512], "num_envs": 256, "rollout_steps": 64}
_SETTINGS |= {"epochs": 4, "minibatches": 4, "eval_every": 10**9}
_ROUND_STEPS = _SETTINGS["num_envs"] * _SETTINGS["rollout_steps"]
# Two observations of six numbers, an action, its probability, a reward and two flags.
_ROLLOUT_BYTES = _ROUND_STEPS * (2 * 6 * 4 + 3 * 4 + 2)
# The gradients, and about ten more for the rollout and the metrics.
_EXCHANGES = _SETTINGS["epochs"] * _SETTINGS["minibatches"] + 10

# Assumed: a GPU's speed in cores, and by their number, bytes a second and seconds an exchange.
_GPU_CORES = 100
_LINKS = {8: (100e9, 30e-6), 64: (20e9, 200e-6)}


def main() -> None:
    parts = {"hosts": _hosts, "ray": _ray}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="hosts (2 minutes), ray (35). Default: both.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        for mark, rows in parts[part]().items():
            print(markdown(rows), flush=True)
            if arguments.publish:
                publish(mark, markdown(rows))


def _hosts() -> dict[str, list[dict[str, str]]]:
    pairs = [(_round_on(1), _round_on(2)) for _ in range(_REPEATS)]
    gains = [one["seconds"] / two["seconds"] for one, two in pairs]
    alone = median(one["seconds"] for one, _ in pairs)
    sent = median(two["bytes"] for _, two in pairs) / 2
    measured = {
        "A round on one host": f"{alone:.2f} s",
        "Gain on two": f"{median(gains):.2f}× ({min(gains):.2f} to {max(gains):.2f})",
        "Target": "1.7×",
        "Sent by each host in a round": f"{sent / 1e6:.0f} MB",
    }
    estimates = [_estimate(gpus, alone / _GPU_CORES, sent) for gpus in _LINKS]
    return {"hosts": [measured], "gpu-estimate": estimates}


def _estimate(gpus: int, computing: float, sent_by_each_of_two: float) -> dict[str, str]:
    """Around a ring, a sum sends its size 2(N − 1)/N times, and a gathering half as often."""
    bandwidth, latency = _LINKS[gpus]
    summed = sent_by_each_of_two - _ROLLOUT_BYTES / 2

    def gain(scale: int) -> str:
        sent = (gpus - 1) / gpus * (2 * summed + scale * _ROLLOUT_BYTES)
        seconds = scale * computing / gpus + sent / bandwidth + _EXCHANGES * latency
        return f"{scale * computing / seconds:.0f}×"

    return {
        "GPUs": str(gpus),
        "Assumed links": f"{bandwidth / 1e9:g} GB/s, {latency * 1e6:g} µs",
        "Estimated gain, same run": gain(1),
        "With `num_envs` raised in step": gain(gpus),
    }


def _round_on(hosts: int) -> dict[str, float]:
    """Each host is a process pinned to a core of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = {"env": _ENV, "steps": _ROUNDS * _ROUND_STEPS, **_SETTINGS}
    runner = [sys.executable, Path(__file__).parent / "runners" / "run_host.py", json.dumps(job)]
    processes = [
        subprocess.Popen(
            ["taskset", "--cpu-list", str(CORES[index]), *runner, str(hosts), str(index), address],
            stdout=subprocess.PIPE,
        )
        for index in range(hosts)
    ]
    outputs = [process.communicate()[0] for process in processes]
    return json.loads(outputs[0].splitlines()[-1])


def _ray() -> dict[str, list[dict[str, str]]]:
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray

    with tempfile.TemporaryDirectory() as scratch:
        here, there = Path(scratch, "here"), Path(scratch, "there")
        local = _study_seconds(here)
        cluster = ray.init("local", num_cpus=len(CORES), include_dashboard=False)
        on_ray = _study_seconds(there, "--ray", cluster.address_info["address"])
        files = [file.relative_to(here) for file in here.rglob("metrics.csv")]
        equal = sum((here / x).read_bytes() == (there / x).read_bytes() for x in files)
    row = {
        "On local cores": f"{local:,.0f} s",
        "On Ray": f"{on_ray:,.0f} s",
        "Added": f"{on_ray / local - 1:+.1%}",
        "Target": "under 10%",
        "Runs with equal metrics": f"{equal} of {len(files)}",
    }
    return {"ray": [row]}


def _study_seconds(out: Path, *flags: str) -> float:
    study = ["HalfCheetah-v5", "--config", _ROOT / "studies" / "protocol.toml", "--seeds", "16"]
    started = time.perf_counter()
    command = [sys.executable, "-m", "anps", "compare", *study, "--out", out, *flags]
    subprocess.run(command, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()

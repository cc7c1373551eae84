import socket
import subprocess
import sys

import numpy as np
import pytest
from support import ROUND, SMALL, command, flags, stop_at

import anps
from anps.runs.checkpoint import load_tally
from anps.runs.ray_cluster import Cluster
from anps.runs.store import Folder

OWN_ENV = """
import os, pathlib, signal
import helper
from gymnasium.envs.classic_control import CartPoleEnv

class Mine(CartPoleEnv):
    def __init__(self, fuse=None):
        super().__init__()
        self.fuse, self.count = fuse, 0

    def step(self, action):
        self.count += 1
        if self.fuse and self.count == 40 and os.environ.get("PJRT_NPROC"):
            gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
            with open(self.fuse, "a") as file:
                is_first = not file.tell()
                print(gpus, file=file)
            if is_first:
                os.kill(os.getpid(), signal.SIGKILL)
        seen, _, *rest = super().step(action)
        return seen, helper.reward(), *rest
"""
STUDY = SMALL | {"steps": 4 * ROUND, "seeds": 2, "eval_every": 2 * ROUND, "eval_episodes": 2}


@pytest.fixture(scope="module")
def address():
    """A real cluster on loopback, with two cores and a GPU that only Ray believes in."""
    script = """
import sys, ray
context = ray.init("local", num_cpus=2, num_gpus=1, include_dashboard=False,
                   _node_ip_address="127.0.0.1", object_store_memory=10**8)
print(context.address_info["address"], flush=True)
sys.stdin.read()
"""
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        with subprocess.Popen([sys.executable, "-c", script], cwd="/", **pipes) as head:
            yield head.stdout.readline().strip()


def results(folder):
    names = ("metrics.csv", "policy.safetensors", "best.safetensors")
    return {x.relative_to(folder): x.read_bytes() for name in names for x in folder.rglob(name)}


def test_a_study_gives_the_local_results_though_a_worker_is_killed(address, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_ENV)
    (tmp_path / "helper.py").write_text("def reward():\n    return 2.0\n")
    fuse = tmp_path / "fuse"
    words = ["compare", "mine.py:Mine", *flags(**STUDY, env_kwargs=f"fuse={fuse}")]
    there = command(*words, "--out", "there", "--ray", address, cwd=tmp_path)
    assert there.returncode == 0, there.stderr
    assert there.stderr.count("A Ray worker died") == 1
    assert set(fuse.read_text().split()) == {"0"}

    assert command(*words, "--out", "here", cwd=tmp_path).returncode == 0
    assert results(tmp_path / "there") == results(tmp_path / "here")
    assert len(results(tmp_path / "there")) == 12


def test_a_stopped_study_keeps_its_work_and_goes_on_anywhere(address, tmp_path):
    settings = STUDY | {"seeds": 1, "steps": 8 * ROUND, "envs": "gymnax/CartPole-v1"}
    settings |= {
        "variants": {"ppo": {"algo": "ppo"}, "slow": {"algo": "ppo", "learning_rate": 1e-4}}
    }
    stop_at(1, anps.compare, ray=address, out=tmp_path / "cut", **settings)
    saved = [load_tally(Folder(x)).rounds for x in (tmp_path / "cut").glob("*/*/seed-0")]
    assert 0 < max(saved) < 8
    anps.compare(ray=address, out=tmp_path / "cut", **settings)
    anps.compare(out=tmp_path / "whole", **settings)
    assert results(tmp_path / "cut") == results(tmp_path / "whole")

    in_memory = anps.compare(ray=address, **settings).runs["ppo"][0]
    saved = anps.load(tmp_path / "whole/gymnax-CartPole-v1/ppo")
    assert in_memory.policy.value(np.zeros(4)) == saved.value(np.zeros(4))


def test_a_search_stops_its_runs_at_each_stage(address, tmp_path, monkeypatch):
    stops, train = [], Cluster.train

    def watched(self, job, *rest):
        store = train(self, job, *rest)
        stops.append(load_tally(store).rounds)
        return store

    monkeypatch.setattr(Cluster, "train", watched)
    settings = STUDY | {"trials": 1, "seeds": 1, "steps": 6 * ROUND, "algo": "ppo"}
    result = anps.tune("CartPole-v1", ray=address, out=tmp_path, **settings)
    assert len(result.returns["defaults"]) == 4
    assert stops == [2, 4, 6] + [6] * 4


def test_an_address_with_no_cluster_is_refused_at_once(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(anps.UsageError, match="Can't reach Ray at"):
            ray = f"127.0.0.1:{unused.getsockname()[1]}"
            anps.compare("CartPole-v1", ray=ray, out=tmp_path / "study", **STUDY)
    assert not any(tmp_path.iterdir())

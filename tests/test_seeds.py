import json
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from support import ROUND, SMALL, TOYS, StopAt, command, finish, flags, start, wait_until

import anps
from anps.machine import usable_cores

needs_two_cores = pytest.mark.skipif(len(usable_cores()) < 2, reason="seeds share one process")


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnax/CartPole-v1"])
def test_each_seed_is_an_ordinary_run(env, tmp_path):
    settings = SMALL | {"steps": 5 * ROUND}
    group = anps.train(env, seed=4, seeds=3, out=tmp_path / "group", **settings)
    anps.train(env, seed=5, out=tmp_path / "alone", **settings)

    assert [run.path.name for run in group.runs] == ["seed-4", "seed-5", "seed-6"]
    for name in ("config.toml", "metrics.csv", "policy.safetensors"):
        together = (tmp_path / "group/seed-5" / name).read_bytes()
        assert together == (tmp_path / "alone" / name).read_bytes()
    assert len({run.policy.value(np.zeros(4)) for run in group.runs}) == 3
    assert anps.load(group.path).value(np.zeros(4)) == group.policy.value(np.zeros(4))
    assert group.metrics["seed"].tolist() == [4] * 5 + [5] * 5 + [6] * 5


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnax/CartPole-v1"])
def test_a_stopped_group_resumes_with_the_seeds_that_never_began(env, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        anps.train(env, seeds=3, steps=300 * ROUND, out=tmp_path, callback=StopAt(1), **SMALL)
    group = anps.resume(tmp_path)
    assert [run.metrics["round"].tolist() for run in group.runs] == [list(range(1, 301))] * 3


def test_a_script_needs_no_main_guard_and_keeps_its_own_environments(tmp_path):
    (tmp_path / "script.py").write_text(f"""
import gymnasium, anps
from gymnasium.envs.classic_control import CartPoleEnv
print("started")
class Mine(CartPoleEnv):
    def step(self, action):
        return super().step(action)[0], 42.0, True, False, {{}}
gymnasium.register("Mine-v0", Mine)
print([run.eval_return for run in anps.train("Mine-v0", seeds=2, steps=64, **{SMALL}).runs])
""")
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert output == "started\n[42.0, 42.0]\n"


@needs_two_cores
def test_a_killed_worker_is_named_and_the_run_resumes(tmp_path):
    kwargs = ["fault=kill once", f"switch={tmp_path / 'switch'}"]
    settings = flags(seeds=3, steps=10 * ROUND, out=tmp_path / "run", env_kwargs=kwargs, **SMALL)
    failed = command("train", f"{TOYS}:Faulty", *settings)
    assert failed.returncode == 1
    assert "worker process died (killed by SIGKILL)" in failed.stderr
    assert "fork" not in failed.stderr
    assert (tmp_path / "run/seed-2/best.safetensors").exists()

    resumed = json.loads(command("resume", tmp_path / "run", "--json").stdout)
    assert [run["steps"] for run in resumed["runs"]] == [10 * ROUND] * 3


@needs_two_cores
@pytest.mark.parametrize("how", ["ctrl-c", "kill -9"])
def test_workers_save_and_stop_with_the_command(how, tmp_path):
    settings = flags(seeds=2, steps="1e9", eval_every=ROUND, out=tmp_path, **SMALL)
    process = start("train", "CartPole-v1", *settings, start_new_session=True)
    wait_until(lambda: len(list(tmp_path.glob("seed-*/best.safetensors"))) == 2)
    workers = psutil.Process(process.pid).children()
    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    assert "Traceback" not in finish(process).stderr
    wait_until(lambda: not any(is_running(worker) for worker in workers))

    from anps.runs.checkpoint import load_tally
    from anps.runs.store import Folder

    assert all(load_tally(Folder(path)).rounds for path in tmp_path.glob("seed-*"))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="The limit is Linux's.")
def test_compiled_code_is_dropped_before_it_uses_up_the_memory_mappings():
    script = """
import jax, pathlib
from anps.training.compiled import jit, make_room
def mappings(): return pathlib.Path("/proc/self/maps").read_text().count("\\n")
programs = [jit(lambda x, n=n: jax.numpy.sin(x) * n) for n in range(41)]
programs[0](1.0)
first = mappings()
for program in programs: program(1.0)
make_room()
full = mappings()
make_room(share=0)
print(full - first, mappings() - first)
"""
    full, left = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert full >= 80 and left < full / 2

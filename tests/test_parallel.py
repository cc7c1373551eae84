"""Slow environments in worker processes."""

import itertools
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import psutil
import pytest
from messy_envs import Priced
from support import ROUND, SMALL, finish, flags, same_trees, start, wait_until

import anps
from anps.envs import portable
from anps.machine import usable_cores

SLOW = f"{Path(__file__).with_name('messy_envs.py')}:Slow"


def train(folder, seconds=0.002, **settings):
    folder.mkdir(exist_ok=True)
    kwargs = {"folder": str(folder), "seconds": seconds}
    return anps.train(SLOW, steps=2 * ROUND, env_kwargs=kwargs, **SMALL, **settings)


def others(folder):
    return {int(file.name) for file in folder.glob("[0-9]*")} - {os.getpid()}


def test_processes_change_no_result_and_are_gone_afterwards(tmp_path):
    alone, shared = train(tmp_path / "a", processes=1), train(tmp_path / "b", processes=3)
    assert same_trees(alone.policy.agent, shared.policy.agent)
    assert alone.eval_return == shared.eval_return
    assert (len(others(tmp_path / "a")), len(others(tmp_path / "b"))) == (0, 4)
    assert not any(map(psutil.pid_exists, others(tmp_path / "b")))


@pytest.mark.skipif(len(usable_cores()) < 2, reason="needs two cores")
def test_only_slow_environments_get_processes(tmp_path, monkeypatch):
    train(tmp_path / "slow")
    # A step of 10 µs, since on a busy machine any real step may look slow.
    clock = SimpleNamespace(perf_counter=itertools.count(step=1e-5).__next__)
    monkeypatch.setattr(portable, "time", clock)
    train(tmp_path / "quick", seconds=0)
    assert others(tmp_path / "slow") and not others(tmp_path / "quick")


@pytest.mark.parametrize(
    ("fault", "message"), [("kill", "killed by SIGKILL"), ("nan", r"reward \(environment 2\)")]
)
def test_a_fault_in_a_worker_is_named_and_the_run_resumes(fault, message, tmp_path):
    (tmp_path / "orders").write_text(f"{fault} {os.getpid()}")
    with pytest.raises(anps.RunError, match=f"At step 80.*{message}"):
        train(tmp_path, processes=2, out=tmp_path / "run", eval_every=10**6)
    (tmp_path / "orders").unlink()
    assert anps.resume(tmp_path / "run").metrics["round"].tolist() == [1, 2]


@pytest.mark.parametrize("seeds", [None, 2])
def test_a_class_changed_by_the_program_is_never_trained_unchanged(seeds, tmp_path, monkeypatch):
    monkeypatch.setattr(Priced, "price", 100.0)
    run = anps.train(Priced, steps=ROUND, seeds=seeds, env_kwargs={"folder": tmp_path}, **SMALL)
    assert set(run.metrics["behaviour_return"]) == {300}


def test_workers_know_the_ids_that_the_program_registered(tmp_path, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Mine-v0", Priced, kwargs={"folder": tmp_path})
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert anps.train(lambda: gymnasium.make("Mine-v0"), steps=ROUND, processes=2, **SMALL)
    assert others(tmp_path)


def test_ctrl_c_saves_the_run_and_leaves_no_worker(tmp_path):
    words = flags(**SMALL, processes=2, out=tmp_path / "run")
    process = start("train", SLOW, *words, "--env-kwargs", f"folder={tmp_path}", process_group=0)
    metrics = tmp_path / "run" / "metrics.csv"
    wait_until(lambda: metrics.exists() and metrics.read_text().count("\n") > 1)
    os.killpg(process.pid, signal.SIGINT)
    result = finish(process)
    assert result.returncode == 130 and "Traceback" not in result.stderr
    assert len(others(tmp_path)) == 3 and not any(map(psutil.pid_exists, others(tmp_path)))
    assert anps.load(tmp_path / "run")

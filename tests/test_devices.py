"""One run on several devices and hosts, each in a process since JAX fixes its devices at first."""

import json
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROUND, SMALL, command, finish, flags, start, wait_until

import anps
from anps.runs.checkpoint import load_tally
from anps.runs.metrics import read_metrics
from anps.runs.store import Folder

DEVICE_ENV, HOST_ENV = "gymnax/CartPole-v1", "CartPole-v1"
SHORT = SMALL | {"steps": 8 * ROUND, "eval_every": 10**6, "max_hold": 2}


def assert_alike(folder, run):
    metrics = read_metrics(Folder(folder))
    for name, column in run.metrics.items():
        assert_allclose(metrics[name], column, rtol=2e-3, atol=1e-5, err_msg=name)
    weights = (anps.load(folder).agent, run.policy.agent)
    for ours, theirs in zip(*(x.network.torsos[0].layers for x in weights), strict=True):
        assert_allclose(ours.weight, theirs.weight, atol=1e-5)


def on_two_hosts(*words, folders):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [
        start(*words, *flags(hosts=2, host_index=index, coordinator=address), cwd=folder)
        for index, folder in enumerate(folders)
    ]


@pytest.fixture
def folders(tmp_path):
    """One for each host, as if they had no disk in common."""
    for name in "ab":
        (tmp_path / name).mkdir()
    return [tmp_path / name for name in "ab"]


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (DEVICE_ENV, {"gate": "verified", "steps": 16 * ROUND, "eval_max_steps": 16}),
        ("Pendulum-v1", {"recurrent": True, "sequence_steps": 8}),
    ],
)
def test_four_devices_make_the_updates_of_one(env, settings, tmp_path):
    shared = start("train", env, *flags(**SHORT | settings, devices=4, out=tmp_path))
    alone = anps.train(env, **SHORT | settings)
    result = finish(shared)
    assert result.returncode == 0, result.stderr
    assert_alike(tmp_path, alone)


def test_a_checkpoint_resumes_on_another_number_of_devices(tmp_path):
    script = f"""
import anps
anps.configure()
asked = []
def gate(round):
    asked.append(round)
    return len(asked) % 2 == 0
anps.train("{DEVICE_ENV}", devices=2, gate=gate, out="run", **{SHORT | {"anneal": False}})
assert len(asked) == 8
try:
    anps.train("{HOST_ENV}", devices=2, gate=lambda round: 1 / 0, **{SHORT})
except anps.RunError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=200)
    assert b"raised ZeroDivisionError" in printed

    def gate(round):
        return round.held_rounds == 2

    with pytest.raises(anps.UsageError, match="devices is 2, but JAX has 1"):
        anps.resume(tmp_path / "run", steps=12 * ROUND, gate=gate)
    anps.resume(tmp_path / "run", steps=12 * ROUND, gate=gate, devices=1)
    settings = SHORT | {"anneal": False, "steps": 12 * ROUND, "eval_every": 8 * ROUND}
    unbroken = anps.train(DEVICE_ENV, gate=gate, **settings)
    assert_alike(tmp_path / "run", unbroken)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"num_envs": 5}, "num_envs is 5, which 2 devices can't share"),
        ({"num_envs": 2, "rollout_steps": 6}, "A minibatch holds 3 steps"),
        ({"algo": "dqn"}, "dqn trains on one device"),
        ({"hosts": "auto"}, "Found no scheduler"),
        ({"hosts": 2, "host_index": 2}, "counts from 0"),
    ],
)
def test_what_cannot_be_shared_is_refused(settings, words, tmp_path):
    result = command("train", HOST_ENV, *flags(devices=2, **settings), cwd=tmp_path)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("env", [DEVICE_ENV, "mine.py:Mine"])
def test_two_hosts_make_the_updates_of_one(env, folders, monkeypatch):
    """Only the first host has the environment's two files."""
    (folders[0] / "mine.py").write_text("from my_pole import Pole\nclass Mine(Pole): pass")
    (folders[0] / "my_pole.py").write_text(
        "from gymnasium.envs.classic_control import CartPoleEnv\nclass Pole(CartPoleEnv): pass"
    )
    monkeypatch.chdir(folders[0])
    hosts = on_two_hosts("train", env, *flags(**SHORT, out="run"), "--json", folders=folders)
    alone = anps.train(env, **SHORT)
    first, second = map(finish, hosts)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert json.loads(first.stdout)["steps"] == 8 * ROUND
    assert_alike(folders[0] / "run", alone)
    assert not any(folders[1].iterdir())


@pytest.mark.parametrize("victim", [0, 1])
def test_when_a_host_is_killed_the_other_says_so_and_the_run_resumes(victim, folders):
    settings = flags(**SHORT | {"steps": "1e9"}, checkpoint_seconds=0, out="run")
    hosts, run = on_two_hosts("train", HOST_ENV, *settings, folders=folders), folders[0] / "run"
    wait_until(lambda: load_tally(Folder(run)).rounds > 2)
    hosts[victim].kill()
    killed_at, survivor = time.monotonic(), finish(hosts[1 - victim])
    finish(hosts[victim])
    assert time.monotonic() - killed_at < 60  # The limit that the docs state.
    assert (survivor.returncode, "Lost contact" in survivor.stderr) == (1, True), survivor.stderr
    assert "Traceback" not in survivor.stderr

    rounds = load_tally(Folder(run)).rounds + 3
    if victim:
        anps.resume(run, rounds * ROUND)
    else:
        hosts = on_two_hosts("resume", "run", "--steps", rounds * ROUND, folders=folders)
        assert [finish(host).returncode for host in hosts] == [0, 0]
    assert np.array_equal(read_metrics(Folder(run))["round"], np.arange(rounds) + 1)


def test_a_mistake_on_the_first_host_stops_the_others(folders):
    first, second = map(finish, on_two_hosts("train", HOST_ENV, "--gamma", 2, folders=folders))
    assert (first.returncode, second.returncode) == (2, 1)
    assert "gamma can't be" in second.stderr

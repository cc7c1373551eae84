"""Users' own networks, gates, algorithms and callbacks, and starting from an earlier policy."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from messy_envs import Residual, every_third
from support import ROUND, SMALL, command, flags, optimised, same_trees
from tensorboardX.proto.event_pb2 import Event
from toy_envs import Counter, FarSign

import anps

MESSY = Path(__file__).with_name("messy_envs.py")
EXAMPLE = Path(__file__).parent.parent / "examples" / "new_algorithm.py"


def test_an_own_network_learns_and_must_be_passed_again(tmp_path):
    settings = SMALL | {"learning_rate": 0.01, "network": Residual}
    run = anps.train(FarSign, steps=30 * ROUND, out=tmp_path, **settings)
    assert run.eval_return == 1
    assert [run.policy.act([x]) for x in (999, 1001)] == [0, 1]
    assert same_trees(
        anps.load(tmp_path, network=Residual).agent.encoders, run.policy.agent.encoders
    )
    for attempt in (lambda: anps.load(tmp_path), lambda: anps.resume(tmp_path, env=FarSign)):
        with pytest.raises(anps.UsageError, match="<Residual>"):
            attempt()
    assert anps.resume(tmp_path, 31 * ROUND, env=FarSign, network=Residual).eval_return == 1


def test_code_named_in_a_run_is_run_by_commands_and_never_by_load(tmp_path):
    own = {"network": f"{MESSY}:Residual", "gate": f"{MESSY}:every_third"}
    words = flags(**SMALL, **own, steps=7 * ROUND, seeds=2, out=tmp_path)
    result = json.loads(command("train", "CartPole-v1", *words, "--json").stdout)
    assert [run["commits"] for run in result["runs"]] == [2, 2]
    assert command("eval", tmp_path, "--episodes", 1).returncode == 0
    with pytest.raises(anps.UsageError, match="network="):
        anps.load(tmp_path)


def test_a_network_that_does_not_fit_is_refused_before_training():
    with pytest.raises(anps.UsageError, match=r"network\(shape, key\)"):
        anps.train(Counter, network=lambda: None)


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnax/CartPole-v1"])
def test_an_own_gate_is_plain_python(env):
    run = anps.train(env, steps=7 * ROUND, gate=every_third, **SMALL)
    assert np.flatnonzero(run.metrics["commit"]).tolist() == [2, 5]
    with pytest.raises(anps.RunError, match=r"gate <<lambda>> raised AttributeError.*typo"):
        anps.train(env, steps=ROUND, gate=lambda round: round.typo, **SMALL)


def test_the_example_algorithm_is_short_and_learns():
    assert len(EXAMPLE.read_text().splitlines()) < 80
    printed = subprocess.check_output([sys.executable, EXAMPLE], text=True, env=optimised())
    assert float(printed.split()[-1]) > 400


def test_an_own_algorithm_cannot_displace_a_built_in_one():
    from anps.toolkit import PPO

    with pytest.raises(anps.UsageError, match="own algorithms"):
        anps.register("PPO", PPO)
    with pytest.raises(anps.UsageError, match="subclass"):
        anps.register("mine", PPO)


@pytest.mark.parametrize("seeds", [None, 2])
def test_a_callback_stops_a_run_which_can_then_go_on(seeds, tmp_path):
    def stop(progress):
        assert progress.metrics["steps"] == progress.steps
        return anps.STOP if progress.steps >= 3 * ROUND else True

    settings = SMALL | {"steps": 6 * ROUND, "eval_every": 10**6, "seeds": seeds}
    result = anps.train(
        f"{MESSY.with_name('toy_envs.py')}:Counter", out=tmp_path, callback=stop, **settings
    )
    assert (result.summary()["steps"], result.eval_return) == (3 * ROUND, 3)
    assert result.metrics["round"].tolist() == [1, 2, 3] * (seeds or 1)
    assert anps.resume(tmp_path).metrics["round"].tolist() == [1, 2, 3, 4, 5, 6] * (seeds or 1)


def test_stopping_an_extended_run_keeps_its_finished_policy(tmp_path):
    first = anps.train("CartPole-v1", steps=3 * ROUND, commit_every=50, out=tmp_path, **SMALL)
    second = anps.resume(tmp_path, 20 * ROUND, callback=lambda _: anps.STOP)
    assert (second.steps, second.eval_return) == (4 * ROUND, first.eval_return)
    assert same_trees(second.policy.agent, first.policy.agent)


def test_a_callbacks_own_error_reaches_the_caller():
    def fail(progress):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        anps.train("CartPole-v1", steps=3 * ROUND, seeds=2, callback=fail, **SMALL)


def test_init_starts_from_an_earlier_policy_and_its_network(algo, tmp_path):
    first = anps.train(FarSign, steps=30 * ROUND, out=tmp_path / "a", learning_rate=0.01, **SMALL)
    settings = {key: value for key, value in SMALL.items() if key != "hidden"}
    second = anps.train(
        FarSign, algo, steps=ROUND, init=tmp_path / "a", out=tmp_path / "b", **settings
    )
    assert second.metrics["behaviour_return"][0] > 0.9 > 0.7 > first.metrics["behaviour_return"][0]
    for env, changes, message in [
        (FarSign, {"hidden": [8]}, "hidden"),
        ("CartPole-v1", {}, "trained on"),
    ]:
        with pytest.raises(anps.UsageError, match=message):
            anps.train(env, init=tmp_path / "a", **changes)
    (tmp_path / "a").rename(tmp_path / "gone")
    assert anps.resume(tmp_path / "b", 2 * ROUND, env=FarSign).steps == 2 * ROUND


def test_tensorboard_gets_the_metrics(tmp_path):
    run = anps.train("CartPole-v1", steps=3 * ROUND, tensorboard=True, out=tmp_path, **SMALL)
    points = {}
    for file in (tmp_path / "tensorboard").iterdir():
        records = file.read_bytes()
        while records:  # Each is a length, a checksum, an event and a checksum.
            (size,) = struct.unpack("<Q", records[:8])
            event, records = Event.FromString(records[12 : 12 + size]), records[16 + size :]
            points |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    entropies = [points["entropy", steps] for steps in run.metrics["steps"]]
    assert entropies == pytest.approx(run.metrics["entropy"])
    assert points["eval_return", 3 * ROUND] == pytest.approx(run.eval_return)

"""Bad environments and impossible requests get a message that names the cause."""

import logging
import math
import threading
from functools import partial
from pathlib import Path

import gymnasium
import pytest
from gymnax.wrappers.purerl import GymnaxWrapper
from support import ROUND, SMALL
from toy_device_envs import device_counter
from toy_envs import Counter, Faulty, Shifted

import anps


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("nan observation", "NaN in its observation"),
        ("nan reward", "NaN in its reward"),
        ("no reward", "reward = None"),
        ("shape", r"observation of shape \(2,\)"),
        ("old api", "terminated, truncated"),
        ("raise", "the simulator fell over.*toy_envs.py"),
    ],
)
def test_a_host_fault_is_named_and_loses_nothing(fault, words, tmp_path):
    settings = SMALL | {"steps": 10 * ROUND, "out": tmp_path, "eval_every": 10 * ROUND}
    with pytest.raises(anps.RunError, match=f"At step 400, .*{words}"):
        anps.train(partial(Faulty, fault), **settings)
    assert anps.load(tmp_path).act([0]) in (0, 1)

    first_reports = []
    run = anps.resume(tmp_path, env=Counter, callback=first_reports.append)
    assert first_reports[0].steps == 7 * ROUND
    assert run.metrics["round"].tolist() == list(range(1, 11))


def test_a_device_fault_is_named_and_loses_nothing(algo, tmp_path):
    env = device_counter(length=50, nan_at=20)
    with pytest.raises(anps.RunError, match=r"At step 77, .*NaN.* reward"):
        anps.train(env, algo, out=tmp_path, **SMALL)
    assert math.isfinite(anps.load(tmp_path).value([0]))
    reports = []
    anps.resume(tmp_path, 3 * ROUND, env=device_counter(length=50), callback=reports.append)
    assert reports[0].steps == 2 * ROUND


def test_divergence_is_reported_and_not_saved(tmp_path):
    with pytest.raises(anps.RunError, match="no longer finite"):
        anps.train(partial(Counter, reward=1e38), out=tmp_path, **SMALL)
    assert anps.load(tmp_path).value([0]) == 0


def test_an_observation_outside_its_discrete_space():
    class Stray(Shifted):
        def show(self):
            return 0

    with pytest.raises(anps.RunError, match="observation 0, outside Discrete"):
        anps.train(Stray, **SMALL)


def test_an_endless_episode_is_capped_in_evaluation(caplog):
    endless = partial(Counter, length=10**9)
    with caplog.at_level(logging.WARNING, "anps"):
        run = anps.train(endless, steps=ROUND, eval_episodes=1, **SMALL)
    assert run.eval_return == 10_000
    assert "had not ended after 10,000 steps" in caplog.text

    for env in (endless, device_counter(length=10**9)):
        result = anps.evaluate(run.policy, env, episodes=2, max_steps=7)
        assert (result.returns, result.capped) == ([7, 7], 2)


def test_a_long_time_limit_is_not_capped():
    def make():
        return gymnasium.wrappers.TimeLimit(Counter(length=10**9), 10_005)

    assert anps.train(make, steps=ROUND, eval_episodes=1, **SMALL).eval_return == 10_005


def test_a_failure_to_close_costs_nothing(caplog):
    class Sticky(Counter):
        def close(self):
            raise OSError("stuck")

    assert anps.train(Sticky, steps=ROUND, **SMALL).eval_return == 3
    assert "failed to close" in caplog.text


class Forgetful(GymnaxWrapper):
    """Changes the observation, but not the final one."""

    def step(self, *arguments):
        observation, *rest = self._env.step(*arguments)
        return observation + 100, *rest


class Locked(Counter):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


def test_one_live_environment_is_stepped_as_one():
    env = Locked()
    for given in (env, lambda: env):
        run = anps.train(given, steps=1, hidden=[16])
        assert (run.settings["num_envs"], run.steps, run.eval_return) == (1, 1024, 3)


@pytest.mark.parametrize(
    ("env", "settings", "words"),
    [
        ("CartPole-v1", {"num_envs": 10**4, "rollout_steps": 10**6}, r"[\d,.]+ GB.*round's data"),
        ("gymnax/CartPole-v1", {"hidden": [10**6, 10**6]}, r"[\d,.]+ GB.*network"),
        ("CartPole-v1", {"num_envs": 10**5, "rollout_steps": 1}, "limit for this suite"),
        ("CartPole-v1", {"minibatches": 5000}, "only 1024 steps"),
        ("CartPole-v1", {"torso": "cnn"}, "needs images"),
        ("CartPole-v1", {"env_kwargs": {"colour": 1}}, "colour"),
        (Counter, {"env_kwargs": {"blind": Path()}}, "can't be saved"),
        ("gymnax/CartPole-v1", {"env_kwargs": {"gravity": (9, 8)}}, "does not run"),
        (Forgetful(device_counter()), {}, "final_observation"),
        ("cartpole-v1", {}, "Did you mean 'CartPole-v1'"),
        ("Breakout-MinAtar", {}, "gymnax/Breakout-MinAtar"),
        ("gymnax/Breakout", {}, "gymnax/Breakout-MinAtar"),
        ("missing.py:Env", {}, "no file"),
        ("toy_envs:Countr", {}, "Did you mean 'Counter'"),
        (dict, {}, "not an environment"),
        (Locked(), {"num_envs": 2}, "can't be copied"),
        (gymnasium.make_vec("CartPole-v1", 2), {"num_envs": 3}, "holds 2"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(env, settings, words, tmp_path):
    with pytest.raises(anps.UsageError, match=words):
        anps.train(env, out=tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


def test_a_run_is_never_overwritten(tmp_path):
    anps.train(Counter, steps=ROUND, out=tmp_path, **SMALL)
    saved = (tmp_path / "policy.safetensors").read_bytes()
    with pytest.raises(anps.UsageError, match="already holds a run"):
        anps.train(Counter, steps=2 * ROUND, out=tmp_path, **SMALL)
    assert (tmp_path / "policy.safetensors").read_bytes() == saved

"""PPO and Stable Value PPO learn the known answers of small problems."""

import subprocess
import sys
from functools import partial

import gymnasium
import jax
import numpy as np
import pytest
from support import ROUND, SMALL, TOYS, trained_return
from toy_device_envs import device_counter
from toy_envs import BrightSide, Counter, Doubles, Shifted

import anps

BRISK = SMALL | {"learning_rate": 0.01, "eval_episodes": 32, "eval_every": 10**6}
COUNTERS = {"host": lambda **options: partial(Counter, **options), "device": device_counter}


@pytest.fixture(params=COUNTERS)
def counter(request):
    return COUNTERS[request.param]


@pytest.mark.parametrize("reward", [1.0, 1e-4, 1e5])
def test_logs_and_values_are_in_the_environments_own_units(algo, reward):
    run = anps.train(partial(Counter, reward=reward), algo, steps=100 * ROUND, gamma=1, **BRISK)
    assert run.metrics["behaviour_return"] == pytest.approx(np.full(100, 3 * reward))
    assert (run.metrics["behaviour_length"] == 3).all()
    assert run.eval_return == pytest.approx(3 * reward)
    assert run.policy.value([[0], [1], [2]]) / reward == pytest.approx([3, 2, 1], abs=0.1)


def test_the_normaliser_travels_with_the_policy(algo, tmp_path):
    env = f"{TOYS}:FarSign"
    run = anps.train(env, algo, steps=40 * ROUND, out=tmp_path, **BRISK)
    before = run.policy.value([1001])
    assert anps.evaluate(run.policy, env).mean == 1
    assert run.policy.value([1001]) == before

    script = f"import anps; p = anps.load({str(tmp_path)!r}); print(p.act([999]), p.act([1001]))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "1"]


def test_discrete_spaces_that_do_not_start_at_zero(algo):
    run = anps.train(Shifted, algo, steps=30 * ROUND, **BRISK)
    assert run.eval_return == 1
    assert (run.policy.act(5), run.policy.act(6)) == (-1, 0)


def test_float64_spaces(algo):
    run = anps.train(Doubles, algo, steps=60 * ROUND, **BRISK)
    assert run.eval_return > 0.95
    assert Doubles.action_space.contains(run.policy.act(np.ones(1)))


@pytest.mark.parametrize(
    ("shape", "width_axis"), [((8, 8, 1), 1), ((1, 8, 8), 2), ((3, 40, 36), 2)]
)
def test_images(algo, shape, width_axis):
    settings = BRISK | {
        "learning_rate": 1e-3,
        "env_kwargs": {"shape": shape, "width_axis": width_axis},
    }
    run = anps.train(BrightSide, algo, steps=15 * ROUND, **settings)
    assert run.settings["torso"] == "cnn"
    assert run.eval_return == 1


def test_no_reward_a_constant_observation_and_a_ragged_batch(algo, counter):
    settings = BRISK | {"num_envs": 1, "rollout_steps": 13, "minibatches": 5}
    run = anps.train(counter(reward=0.0, blind=True), algo, steps=500, **settings)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(run.policy.agent))
    assert run.policy.value([0]) == 0
    assert run.metrics["entropy"] == pytest.approx(np.log(2), abs=1e-3)


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnax/CartPole-v1"])
def test_cartpole_with_the_defaults(algo, env):
    assert anps.train(env, algo).eval_return >= 475


def test_a_ready_made_vector_environment_with_the_defaults():
    assert anps.train(gymnasium.make_vec("CartPole-v1", 16)).eval_return >= 475


def test_mujoco_trains_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    anps.train("HalfCheetah-v5", steps=1, eval_max_steps=5, **SMALL)
    assert not list(tmp_path.iterdir())
    assert trained_return("InvertedPendulum-v5", tmp_path, steps=100_000) > 900

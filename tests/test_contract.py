"""What every algorithm must do. The tests share their shapes, so that each is compiled once."""

from functools import partial

import jax
import numpy as np
import onnxruntime
import pytest
from support import ROUND, collected_by_minari, contents, stop_at
from toy_device_envs import device_coins
from toy_envs import Coins

import anps
from anps.settings.catalogue import ALGORITHM_SETTINGS

NEED_A_BOX = ("ddpg", "td3", "sac")
BRISK = {
    "num_envs": 4,
    "rollout_steps": 16,
    "hidden": [16],
    "gamma": 0.9,
    "epochs": 4,
    "minibatches": 2,
    "max_hold": 4,
    "batch_size": 16,
    "buffer_size": 200,
    "warmup_steps": ROUND,
    "update_every": 2,
    "target_every": 50,
    "tau": 0.1,
    "n_step": 3,
}


def settings_of(algo, **changes):
    schema = ALGORITHM_SETTINGS[algo]
    rate = 0.3 if schema.kind == "table" else 0.03 if algo in ("a2c", "reinforce") else 0.01
    own = {k: v for k, v in (BRISK | {"learning_rate": rate}).items() if k in schema.names()}
    return own | {"algo": algo, "eval_every": 10**6} | changes


# Of the module, so that each algorithm's tests run together and share compiled code.
@pytest.fixture(params=ALGORITHM_SETTINGS, scope="module")
def algo(request):
    return request.param


@pytest.fixture
def task(algo, tmp_path):
    """An environment and the settings to learn it with, which for bc include an expert's data."""

    def make(device=False, **options):
        host = partial(Coins, box=algo in NEED_A_BOX, **options)
        data = collected_by_minari(host(), lambda coin: coin, tmp_path) if algo == "bc" else None
        return device_coins(algo in NEED_A_BOX) if device else host, settings_of(algo, data=data)

    return make


@pytest.mark.parametrize(
    ("options", "value"), [({}, 10), ({"device": True}, 10), ({"length": 1, "truncates": False}, 1)]
)
def test_a_time_limit_is_not_a_termination(task, options, value):
    env, settings = task(generous=True, **options)
    run = anps.train(env, steps=150 * ROUND, **settings)
    assert run.policy.value([0, 1]) == pytest.approx([value, value], rel=0.02)


@pytest.mark.parametrize("reward", [1e-4, 1e5])
def test_it_learns_whatever_the_size_of_rewards(task, reward):
    env, settings = task(reward=reward, length=1, truncates=False)
    run = anps.train(env, steps=60 * ROUND, **settings)
    assert run.eval_return / reward == pytest.approx(1, abs=0.03)
    assert run.policy.value([0, 1]) / reward == pytest.approx([1, 1], abs=0.1)


def test_no_reward_leaves_it_finite(task):
    env, settings = task(reward=0.0)
    policy = anps.train(env, steps=10 * ROUND, **settings).policy
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(policy.agent))
    assert policy.value(0) == pytest.approx(0, abs=1e-9)


def test_a_resumed_run_equals_an_unbroken_one(task, tmp_path):
    env, settings = task(device=True)
    settings |= {"steps": 9 * ROUND, "eval_every": ROUND}
    anps.train(env, out=tmp_path / "whole", **settings)
    stop_at(2 * ROUND, anps.train, env, out=tmp_path / "broken", **settings)
    stop_at(6 * ROUND, anps.resume, tmp_path / "broken", env=env)
    anps.resume(tmp_path / "broken", env=env)
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_a_host_run_is_extended_exported_and_explained(task, tmp_path, request):
    env, settings = task()
    anps.train(env, steps=3 * ROUND, out=tmp_path / "run", **settings)
    metrics = anps.resume(tmp_path / "run", 6 * ROUND, env=env).metrics
    assert metrics["round"].tolist() == [1, 2, 3, 4, 5, 6]
    page = (request.config.rootpath / "docs/runs.md").read_text()
    assert [name for name in metrics if f"`{name}`" not in page] == []

    policy, coins = anps.load(tmp_path / "run"), np.array([0, 1, 1])
    anps.export(policy, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    actions, values = session.run(None, {"observation": coins})
    assert actions == pytest.approx(policy.act(coins), abs=1e-5)
    assert values == pytest.approx(policy.value(coins), abs=1e-4)


def test_it_is_tuned_and_compared_over_seeds(task, tmp_path):
    env, settings = task(device=True)
    settings |= {"steps": 3 * ROUND, "learning_rate": None, "seeds": 2}
    tuning = anps.tune(env, trials=2, out=tmp_path / "tune", **settings)
    assert (tuning.trials, tuning.failed, tuning.returns["tuned"]) == (2, 0, [5] * 4)
    assert anps.tune(env, trials=2, out=tmp_path / "tune", **settings) == tuning
    variants = {"usual": {}, "still": {"learning_rate": 0}}
    runs = anps.compare(env, variants=variants, **settings).runs
    assert [run.policy.value(0) for run in runs["still"]] == [0, 0]
    assert 0 < runs["usual"][0].policy.value(0) != runs["usual"][1].policy.value(0)

import pickle
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from support import ROUND, SMALL
from toy_envs import Counter

import anps


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return anps.train("CartPole-v1", steps=30 * ROUND, out=folder, **SMALL)


OBSERVATIONS = np.random.default_rng(0).normal(0, 0.1, (50, 4))


def test_the_loaded_policy_is_the_trained_one(run):
    for policy in (anps.load(run.path), pickle.loads(pickle.dumps(run.policy))):
        assert policy.act(OBSERVATIONS).tolist() == [run.policy.act(x) for x in OBSERVATIONS]
        assert policy.value(OBSERVATIONS[0]) == run.policy.value(OBSERVATIONS[0]) != 0


def test_sampling_varies_and_a_mask_is_obeyed(run):
    def actions(**options):
        return {run.policy.act(np.zeros(4), **options) for _ in range(100)}

    assert len(actions()) == 1
    assert actions(deterministic=False) == {0, 1}
    assert actions(deterministic=False, mask=[0, 1]) == {1}
    assert run.policy.step(np.zeros(4), mask=[True, False]) == (0, None)


@pytest.mark.parametrize(
    ("observation", "mask", "words"),
    [
        (np.zeros(3), None, "shape"),
        ((np.zeros(4), {}), None, "reset"),
        (np.full(4, np.nan), None, "NaN"),
        (np.zeros(4), [0, 0], "allows no action"),
        (np.zeros(4), [1], "1 entries, where 2"),
    ],
)
def test_bad_input_to_a_policy(run, observation, mask, words):
    with pytest.raises(anps.UsageError, match=words):
        run.policy.act(observation, mask=mask)


def test_the_best_policy_is_the_best_evaluated(run):
    from anps.runs.policy_file import policy_facts
    from anps.runs.store import BEST, Folder

    facts, scores = policy_facts(Folder(run.path), BEST), run.metrics["eval_return"]
    assert np.isfinite(scores).sum() == 10
    assert scores[-1] == pytest.approx(run.eval_return)
    assert facts["eval_return"] == pytest.approx(np.nanmax(scores))
    assert scores[run.metrics["steps"] == facts["steps"]] == np.nanmax(scores)


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("env", ["CartPole-v1", "gymnax/CartPole-v1"])
def test_evaluation_depends_on_its_seed_and_not_on_num_envs(run, env, deterministic):
    def returns(**options):
        return anps.evaluate(run.policy, env, 7, deterministic=deterministic, **options).returns

    assert returns(num_envs=1) == returns(num_envs=4) != returns(num_envs=4, seed=1)


def test_evaluation_equals_a_plain_loop(run):
    seeds = []

    class Watched(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.extend([] if seed is None else [seed])
            return super().reset(seed=seed)

    env = gymnasium.make("CartPole-v1")
    result = anps.evaluate(run.policy, Watched(env), episodes=4)
    for seed, expected in zip(seeds[-4:], result.returns, strict=True):
        observation, total, over = env.reset(seed=seed)[0], 0, False
        while not over:
            observation, reward, *ends, _ = env.step(run.policy.act(observation))
            total, over = total + reward, any(ends)
        assert total == expected


def test_evaluation_refuses_other_spaces(run):
    with pytest.raises(anps.UsageError, match="was trained on"):
        anps.evaluate(run.policy, Counter)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content[:-10], "cut short"),
        (lambda content: content[:20], "cut short"),
        (lambda content: b"", "cut short"),
        (lambda content: content.replace(b'version\\": 1', b'version\\": 9'), "Upgrade anps"),
    ],
)
def test_a_damaged_or_newer_policy_is_refused(run, damage, words, tmp_path):
    shutil.copytree(run.path, tmp_path, dirs_exist_ok=True)
    file = tmp_path / "policy.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(anps.UsageError, match=words):
        anps.load(tmp_path)


@pytest.mark.parametrize("x64", [False, True])
def test_the_library_leaves_jaxs_settings_and_the_disk_alone(x64, tmp_path):
    script = f"""
import jax
jax.config.update("jax_enable_x64", {x64})
before = dict(jax.config.values)
import anps
for env in ("Pendulum-v1", "gymnax/CartPole-v1"):
    anps.train(env, steps=128, **{SMALL}).policy
assert before.items() <= jax.config.values.items()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert not list(tmp_path.iterdir())

"""Recording, learning from data and off-policy evaluation, against Minari itself."""

import json
import os
import shutil
import signal
import time
from functools import partial
from types import SimpleNamespace

import gymnasium
import h5py
import jax
import minari
import numpy as np
import pytest
from gymnasium.spaces import Box, Tuple
from messy_envs import Everything, Guarded
from minari.dataset._storages.hdf5_storage import HDF5Storage
from scipy import stats
from support import ROUND, SMALL, collected_by_minari, some_policy
from test_contract import settings_of
from toy_envs import BrightSide, Coins, Faulty

import anps
from anps.cli.main import run as command
from anps.datasets import Dataset
from anps.maths.importance import effective_sample_size, estimates, weigh


def test_minari_loads_a_recording_and_replays_it(tmp_path, monkeypatch):
    policy = some_policy("CartPole-v1")
    monkeypatch.chdir(tmp_path)
    result = anps.record(policy, "CartPole-v1", "pole-v3", episodes=5)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = minari.load_dataset("pole-v3")
    assert dataset.total_steps == result["steps"] == Dataset("pole-v3", policy.spaces).steps
    assert [each.rewards.sum() for each in dataset] == result["returns"]

    env, episode = dataset.recover_environment(), dataset[0]
    env.reset()
    env.unwrapped.state = episode.observations[0].astype(float)
    outcomes = [env.step(action) for action in episode.actions]
    assert np.array([x[0] for x in outcomes]) == pytest.approx(episode.observations[1:], abs=1e-4)
    assert [x[2] for x in outcomes] == episode.terminations.tolist()
    logs = policy.agent.policy(jax.device_put(episode.observations[:-1])).log_prob(episode.actions)
    assert episode.infos["log_prob"][1:] == pytest.approx(np.array(logs), abs=1e-5)


class Unrounded(Everything):
    action_space = Tuple([*Everything.action_space.spaces[:3], Box(-np.inf, 0.5, ())])


@pytest.mark.parametrize(
    ("env", "network"),
    [
        (Unrounded, {"recurrent": True}),
        (partial(Guarded, "method", [3, 4]), {"kind": "action-values"}),
        (partial(BrightSide, (32, 32, 3)), {"torso": "cnn"}),
        ("gymnax/Pendulum-v1", {"kind": "sac"}),
    ],
)
def test_a_policy_has_weight_one_on_its_own_recording(env, network, tmp_path):
    policy = some_policy(env, **network)
    returns = anps.record(policy, env, tmp_path, episodes=3, max_steps=70)["returns"]
    result = anps.estimate(policy, tmp_path, deterministic=False)
    assert result.effective_sample_size == pytest.approx(3)
    assert [x.value for x in result.estimates.values()] == pytest.approx([np.mean(returns)] * 3)


def test_the_estimators_by_hand():
    ratios, rewards = np.array([[2.0, 0.5], [0.5, 6]]), np.array([[1.0, 4], [2, 2]])
    episodes = weigh(np.log(ratios), rewards, 0.5)
    found = {name: float(x) for name, x in estimates(episodes).items()}
    assert found == pytest.approx({"ordinary": 6, "weighted": 3, "per_decision": 4})
    assert effective_sample_size(episodes) == pytest.approx(16 / 10)


class Dial(gymnasium.Wrapper):
    """Coins, with actions from 0 to 4."""

    def __init__(self):
        super().__init__(Coins(box=True, length=2))
        self.action_space = Box(0, 4, (1,))

    def step(self, action):
        return super().step(action / 2 - 1)


def steady(env, *biases):
    """A policy that ignores what it sees: these are its mean and log_std, or its logits."""
    policy, left = some_policy(env), list(biases)

    def fill(path, x):
        is_set = "policy_head" in str(path) and x.ndim == 1
        return np.float32([left.pop(0) for _ in x]) if is_set else 0 * x

    return anps.Policy(jax.tree.map_with_path(fill, policy.agent), policy.spaces, 0)


def test_the_estimates_cover_the_truth_where_actions_are_clipped(tmp_path):
    anps.record(steady(Dial, 0, 0), Dial, tmp_path, episodes=600)
    first = next(iter(minari.MinariDataset(tmp_path / "data")))
    for action, log_prob in zip(first.actions[:, 0], first.infos["log_prob"][1:], strict=True):
        expected = stats.norm.pdf(action, 2, 2) if 0 < action < 4 else stats.norm.cdf(-1)
        assert np.exp(log_prob) == pytest.approx(expected, rel=1e-4)

    result = anps.estimate(steady(Dial, 1.2, -0.7), tmp_path, deterministic=False)
    truth = 2 * stats.norm(1.2, np.exp(-0.7)).expect(lambda x: 0.75 - np.clip(x, -1, 1) ** 2)
    assert all(x.low < truth < x.high for x in result.estimates.values())
    assert result.estimates["weighted"].high < result.behaviour_return - 0.1
    with pytest.raises(anps.UsageError, match="--sample"):
        anps.estimate(steady(Dial, 0, 0), tmp_path)


def test_the_commands_record_estimate_clone_and_go_on(tmp_path, capfd):
    def output(*words):
        assert command([*map(str, words), "--json"]) == 0
        return json.loads(capfd.readouterr().out)

    env = f"{Coins.__module__}:Coins"
    settings = settings_of("q-learning", steps=20 * ROUND, epsilon_end=0.3)
    anps.train(env, out=tmp_path / "table", **settings)
    data = output("record", tmp_path / "table", "--episodes", 200)["data"]
    result = output("eval", tmp_path / "table", "--data", data)
    # Only the episodes without a slip count, and each of those scores 5.
    assert result["estimates"]["weighted"] == pytest.approx({"value": 5, "low": 5, "high": 5})
    assert result["behaviour_return"] == pytest.approx(5 * 0.85, abs=0.2)
    assert result["effective_sample_size"] == pytest.approx(200 * 0.85**5, abs=20)

    clone = anps.train(env, **settings_of("bc", data=data, steps=600, out=tmp_path / "clone"))
    picks = clone.policy.act(np.ones(4000, int), deterministic=False)
    assert (clone.eval_return, picks.mean()) == pytest.approx((5, 0.85), abs=0.05)
    later = anps.train(env, init=tmp_path / "clone", steps=ROUND, **SMALL)
    assert later.algo == "sv-ppo" and later.metrics["behaviour_return"][0] > 3.5
    with pytest.raises(anps.UsageError, match=r"another kind of network.*sarsa or q-learning"):
        anps.train(env, init=tmp_path / "table")


class Unplayable(Coins):
    """Every step costs, so an action that the data lacks looks best while its value is still 0."""

    def __init__(self, box):
        super().__init__(box, length=1, truncates=False)
        self.steps = 0

    def step(self, action):
        self.steps += 1
        coin, reward, *rest = super().step(action)
        return coin, reward - 2, *rest


@pytest.mark.parametrize(("algo", "term"), [("dqn", "conservative_coef"), ("td3", "cloning_coef")])
def test_offline_learners_keep_to_the_data_because_of_their_term(algo, term, tmp_path):
    def expert(coin):
        return np.float32([coin - 0.5]) if algo == "td3" else coin

    data = collected_by_minari(Unplayable(algo == "td3"), expert, tmp_path)
    settings = settings_of(algo, data=data, steps=15 * ROUND, eval_episodes=20, num_envs=1)
    settings |= {
        "rollout_steps": ROUND,
        **dict.fromkeys(["buffer_size", "warmup_steps", "update_every"]),
    }
    env = Unplayable(algo == "td3")
    assert anps.train(env, **settings).eval_return == pytest.approx(-1, abs=0.1)
    assert env.steps == 20 + (algo == "dqn")  # The evaluation's, and one to look for a mask.
    assert anps.train(env, **settings | {term: 0}).eval_return < -1.5


def test_bad_data_is_refused_by_name(tmp_path):
    data, policy = collected_by_minari(Coins(), lambda coin: coin, tmp_path), some_policy(Coins)

    def refused(message, env=Coins, **settings):
        with pytest.raises(anps.UsageError, match=message):
            anps.train(env, "dqn", **{"data": data} | settings)

    with pytest.raises(anps.UsageError, match="lacks the probabilities"):
        anps.estimate(policy, data)
    with pytest.raises(anps.UsageError, match="never overwritten"):
        anps.record(policy, Coins, data)
    refused("no Minari dataset", data=tmp_path / "nothing")
    refused(r"has observations Discrete\(2\)", env="CartPole-v1")
    refused("no say", buffer_size=500)
    file = data / "data/main_data.hdf5"
    for field, value, message in [("actions", 7, "actions outside"), ("rewards", np.nan, "NaN")]:
        with h5py.File(file, "a") as episodes:
            episodes["episode_3"][field][2] = value
        refused(f"episode 3.*{message}")
    file.write_bytes(file.read_bytes()[:5000])
    refused("Can't read the dataset")


def test_a_recording_that_fails_keeps_its_finished_episodes(tmp_path):
    env = partial(Faulty, "raise", at=50)
    with pytest.raises(anps.RunError, match="In episode 16"):
        anps.record(some_policy(env), env, tmp_path)
    assert minari.MinariDataset(tmp_path / "data").total_episodes == 16


@pytest.mark.parametrize("trouble", ["Ctrl-C", "full disk"])
def test_trouble_during_a_write_leaves_a_sound_dataset(trouble, tmp_path, monkeypatch, request):
    # A shell's background job starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    write = HDF5Storage.update_episodes

    def troubled(storage, episodes):
        if trouble == "Ctrl-C":
            os.kill(os.getpid(), signal.SIGINT)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
        time.sleep(0.05)
        write(storage, episodes)

    monkeypatch.setattr(HDF5Storage, "update_episodes", troubled)
    with pytest.raises(KeyboardInterrupt if trouble == "Ctrl-C" else anps.RunError):
        anps.record(some_policy(Coins), partial(Coins, length=500), tmp_path, episodes=9)
    assert [len(episode) for episode in minari.MinariDataset(tmp_path / "data")] == [500] * 4


def test_probabilities_for_each_number_of_an_action_are_not_mistaken_for_its_own(tmp_path):
    policy = some_policy(Coins)
    anps.record(policy, Coins, tmp_path, episodes=1)
    with h5py.File(tmp_path / "data/main_data.hdf5", "a") as file:
        del file["episode_0/infos/log_prob"]
        file["episode_0/infos/log_prob"] = np.full((6, 2), -0.3)
    with pytest.raises(anps.UsageError, match="one number a step"):
        anps.estimate(policy, tmp_path)


def test_a_rare_reward_sets_the_unit_of_values_from_the_start(tmp_path):
    data = collected_by_minari(Coins(reward=0.0, length=500), lambda coin: coin, tmp_path, 8)
    with h5py.File(data / "data/main_data.hdf5", "a") as file:
        file["episode_0/rewards"][7] = 1
    run = anps.train(Coins, "dqn", data=data, steps=600, hidden=[16])
    assert run.policy.agent.value_unit == pytest.approx(4000**-0.5)
    assert run.metrics["value_loss"].max() < 10


def test_resuming_follows_a_moved_dataset_and_refuses_another(tmp_path):
    data = collected_by_minari(Coins(), lambda coin: coin, tmp_path)
    anps.train(Coins, **settings_of("bc", data=data, steps=ROUND, out=tmp_path / "run"))
    moved = data.rename(tmp_path / "moved")
    collected_by_minari(Coins(), lambda coin: 1 - coin, tmp_path)
    with pytest.raises(anps.UsageError, match="not the dataset that this run began with"):
        anps.resume(tmp_path / "run", 2 * ROUND, env=Coins)
    assert anps.resume(tmp_path / "run", 2 * ROUND, env=Coins, data=moved).steps == 2 * ROUND

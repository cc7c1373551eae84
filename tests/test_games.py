"""Atari and EnvPool, on the real libraries, and what games need: lives and clipped rewards."""

from functools import partial

import envpool
import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support import SMALL, rollouts
from toy_envs import Counter, ThreeLives

import anps
from anps.envs.lookup import find

GAME = {"clip_rewards": True, "end_on_life_loss": True}


def four_steps():
    return gymnasium.wrappers.TimeLimit(ThreeLives(), 4)


@pytest.mark.parametrize("mode", [None, AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
@pytest.mark.parametrize(("make", "score"), [(ThreeLives, 30), (four_steps, 20)])
def test_lives_end_episodes_for_the_learner_and_not_in_the_log(make, score, mode):
    env = SyncVectorEnv([make] * 2, autoreset_mode=mode) if mode else make
    for rollout, episodes in rollouts(env, **GAME):
        assert episodes["behaviour_return"] == score
        assert (rollout.terminated == (rollout.next_observation[..., 0] % 2 == 0)).all()


def test_the_critic_learns_one_life_of_clipped_rewards(algo):
    run = anps.train(ThreeLives, algo, steps=8000, gamma=0.5, learning_rate=0.01, **SMALL | GAME)
    assert run.policy.value([[0], [1]]) == pytest.approx([1.5, 1], abs=0.05)
    assert run.eval_return == 30
    assert set(run.metrics["behaviour_return"]) == {30}


def test_life_loss_needs_lives():
    with pytest.raises(anps.UsageError, match="lives"):
        anps.train(Counter, steps=64, end_on_life_loss=True, **SMALL)


@pytest.mark.parametrize("name", ["ALE/SpaceInvaders-v5", "envpool/SpaceInvaders-v5"])
def test_a_real_game_is_logged_whole_with_its_true_score(name):
    ((rollout, episodes),) = rollouts(name, 1, 1100, 1, end_on_life_loss=True, torso="cnn")
    assert rollout.observation.shape == (1100, 1, 4, 84, 84)
    assert rollout.observation.dtype == np.uint8
    assert rollout.reward.max() >= 10
    games, ends = episodes["episodes"], np.flatnonzero(rollout.terminated)
    assert games >= 1 and len(ends) // 3 == games
    last = ends[3 * games - 1]
    assert episodes["behaviour_return"] == pytest.approx(rollout.reward[: last + 1].sum() / games)
    # A lost life goes on with the same frames; a lost game does not.
    assert (rollout.next_observation[ends[0]] == rollout.observation[ends[0] + 1]).all()
    assert (rollout.next_observation[last] != rollout.observation[last + 1]).any()


def test_an_atari_time_limit_truncates_with_the_final_frames():
    limit = {"max_num_frames_per_episode": 200}
    ((rollout, _),) = rollouts("ALE/Pong-v5", 1, 70, 1, limit, torso="cnn")
    (end,) = np.flatnonzero(rollout.truncated)
    assert not rollout.terminated.any()
    assert (rollout.next_observation[end, 0, :3] == rollout.observation[end, 0, 1:]).all()


def test_sticky_actions_follow_the_id_unless_set():
    def frames(seed, **kwargs):
        game = find("ALE/Pong-v5", {"noop_max": 0, **kwargs}).open(1, None)
        game.reset([seed])
        return np.array([game.step(np.array([2 + t // 2 % 2])).observation for t in range(60)])

    plain = partial(frames, repeat_action_probability=0.0)
    assert (plain(1) == plain(2)).all()
    assert (frames(1) != frames(2)).any()


def test_atari_trains_resumes_and_evaluates(tmp_path):
    small = {"num_envs": 2, "rollout_steps": 8, "minibatches": 1, "epochs": 1, "hidden": [8]}
    short = {"eval_episodes": 1, "env_kwargs": {"max_num_frames_per_episode": 400}}
    anps.train("ALE/Pong-v5", steps=16, out=tmp_path, eval_every=32, **small, **short)
    run = anps.resume(tmp_path, steps=32)
    assert (run.steps, run.settings["clip_rewards"], run.settings["torso"]) == (32, True, "cnn")
    assert run.policy.act(np.zeros((4, 84, 84), np.uint8)) in range(6)


def test_envpool_gives_only_real_transitions():
    ((rollout, episodes),) = rollouts("envpool/CartPole-v1", 1, 200, 3, {"max_episode_steps": 15})
    assert (rollout.reward == 1).all()
    assert rollout.terminated.any() and rollout.truncated.any()
    assert episodes["behaviour_length"] == episodes["behaviour_return"] <= 15
    before, after = rollout.observation, rollout.next_observation
    # CartPole's own Euler step, which a reset in between would break.
    assert after[..., 0] == pytest.approx(before[..., 0] + 0.02 * before[..., 1], abs=1e-6)
    assert (np.abs(before[1:][rollout.ended[:-1]]) <= 0.05).all()


def test_envpool_keeps_its_masks_across_episodes():
    ((rollout, _),) = rollouts("envpool/Maze-v0", 1, 210, 2)
    assert rollout.ended.any() and not rollout.observation.mask.all()
    assert np.take_along_axis(rollout.observation.mask, rollout.action[..., None], -1).all()


def test_envpool_learns_and_its_episodes_depend_only_on_their_seeds():
    run = anps.train("envpool/CartPole-v1", "ppo", steps=30_000, eval_every=30_000)
    assert run.eval_return > 200
    novice = anps.train("envpool/CartPole-v1", "ppo", steps=1).policy
    results = [
        anps.evaluate(novice, "envpool/CartPole-v1", 6, seed, width, deterministic=False)
        for seed, width in [(0, 6), (0, 2), (1, 6)]
    ]
    assert results[0].returns == results[1].returns != results[2].returns


@pytest.mark.parametrize(
    ("env", "kwargs", "message"),
    [
        ("ALE/Pog-v5", {}, "ALE/Pong-v5"),
        ("PongNoFrameskip-v9", {}, "Pong"),
        ("ALE/Pong-v5", {"episodic_life": True}, "end_on_life_loss"),
        ("ALE/Pong-v5", {"sticky_actions": True}, "repeat_action_probability"),
        ("ALE/Pong-v5", {"repeat_action_probability": 25}, "under 1"),
        ("envpool/Pong-v5", {"reward_clip": True}, "clip_rewards"),
        ("envpool/Hopper-v5", {"frameskip": 2}, "frame_skip"),
    ],
)
def test_mistakes_are_named(env, kwargs, message):
    with pytest.raises(anps.UsageError, match=message):
        anps.train(env, env_kwargs=kwargs)


def test_a_live_pool_is_refused_since_it_would_ignore_the_seed():
    with pytest.raises(anps.UsageError, match="envpool/"):
        anps.train(envpool.make_gymnasium("CartPole-v1", num_envs=2))

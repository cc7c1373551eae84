"""Recurrent policies and frame stacking."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from messy_envs import Recall
from numpy.testing import assert_allclose
from support import KEY, SMALL, rollouts, states_by_round
from toy_device_envs import device_counter
from toy_envs import Counter

import anps
from anps.algos.registry import algorithm_for
from anps.algos.rollouts import log_probs_of, replayed
from anps.envs.lookup import find
from anps.envs.spaces import Spaces
from anps.networks.kinds import build_agent
from anps.settings.algorithms import NetworkSettings
from anps.settings.on_policy import SVPPOSettings
from anps.training.device_collector import collect, start_envs

QUICK = {"steps": 16_000, "hidden": [16], "learning_rate": 3e-3, "eval_every": 10**6}


def score(policy):
    return anps.evaluate(policy, Recall, episodes=100).mean


def test_a_feed_forward_policy_can_only_guess():
    assert 0.35 < score(anps.train(Recall, **QUICK).policy) < 0.65


def test_a_recurrent_policy_with_masks_remembers(algo, tmp_path):
    anps.train(Recall, algo, recurrent=True, memory_size=16, out=tmp_path, **QUICK)
    policy, env = anps.load(tmp_path), Recall()
    assert score(policy) == 1
    for seed in range(4):
        observation, state, is_over = env.reset(seed=seed)[0], None, False
        while not is_over:
            action, state = policy.step(observation, state, env.action_masks())
            observation, reward, is_over, *_ = env.step(action)
        assert reward == 1
    with pytest.raises(anps.UsageError, match="step"):
        policy.act(observation)


@pytest.mark.parametrize(("frames", "is_enough"), [(6, False), (7, True)])
def test_stacked_frames_remember_exactly_as_far_as_they_reach(frames, is_enough):
    assert (score(anps.train(Recall, frame_stack=frames, **QUICK).policy) > 0.65) == is_enough


@pytest.mark.parametrize(
    "env",
    [Counter, device_counter(), SyncVectorEnv([Counter] * 2)],
    ids=["host", "device", "vector"],
)
def test_memory_starts_afresh_with_each_episode_and_only_then(env):
    for rollout, _ in rollouts(env, recurrent=True, frame_stack=2):
        time, memory = rollout.observation[..., 0], rollout.memory
        assert (memory.continues == (time > 0)).all()
        assert (memory.frames[0][time > 0].ravel() == time[time > 0] - 1).all()
        for step in (1, 2):
            assert np.ptp(memory.hidden[0][time == step], axis=0).max() < 1e-6


def test_frames_are_stacked_as_gymnasium_stacks_them():
    env = gymnasium.wrappers.FrameStackObservation(gymnasium.make("CartPole-v1"), 3)
    stacking, plain = (
        build_agent(Spaces(space, env.action_space), NetworkSettings(frame_stack=frames), KEY)
        for space, frames in [(env.env.observation_space, 3), (env.observation_space, 1)]
    )
    stack = jnp.array(env.reset(seed=0)[0])
    memory = stacking.blank_memory(stack[-1:])
    for _ in range(5):
        policy, _, memory = stacking(stack[-1:], memory)
        assert_allclose(policy.logits, plain.policy(stack[None]).logits, atol=1e-7)
        stack = jnp.array(env.step(1)[0])


def test_a_truncated_episode_is_bootstrapped_with_its_memory():
    env, settings = device_counter(5, truncates=True, blind=True), SMALL | {"learning_rate": 0.01}
    run = anps.train(env, "ppo", steps=30_000, gamma=0.9, recurrent=True, memory_size=4, **settings)
    assert run.policy.value([0]) == pytest.approx(10, abs=0.3)


def test_the_target_carries_its_own_state_across_rounds():
    env = find("gymnax/CartPole-v1", {}).env
    algorithm = algorithm_for(
        SVPPOSettings(recurrent=True, gate="static", learning_rate=0.02, **SMALL)
    )
    state, seen = algorithm.init(env.spaces, KEY), []
    target, envs = state.target, start_envs(env, state.target, 4, KEY)
    for _ in range(3):
        envs, rollout, _ = jax.jit(collect, static_argnums=(0, 3))(
            env, state.learner.agent, envs, 16, KEY
        )
        state, metrics = jax.jit(type(algorithm).update)(algorithm, state, rollout, 0.0, KEY)
        seen.append(rollout)

    # The target, run step by step over all that happened.
    whole = jax.tree.map(lambda *x: jnp.concatenate(x), *seen)
    memory, log_probs = target.blank_memory(whole.observation[0]), []
    for t in range(48):
        policy, _, memory = jax.jit(type(target).__call__)(target, whole.observation[t], memory)
        log_probs.append(policy.log_prob(whole.action[t]))
        memory = memory._replace(continues=~whole.ended[t])
    assert_allclose(state.target_hidden[0], memory.hidden[0], atol=1e-5)
    assert np.abs(envs.memory.hidden[0] - memory.hidden[0]).max() > 0.05
    overlap = np.minimum(1, np.exp(np.array(log_probs) - whole.log_prob))[32:].mean()
    assert metrics["overlap"] == pytest.approx(overlap, abs=1e-6)

    # Training's unrolled form of a network is the same function.
    unrolled = target.unroll(whole.observation, whole.memory)[0].log_prob(whole.action.ravel())
    assert_allclose(unrolled, np.ravel(log_probs), atol=1e-6)
    first = tuple(x[0] for x in whole.memory.hidden)
    assert_allclose(log_probs_of(target, replayed(target, whole, first)[0]), log_probs, atol=1e-6)


def test_committing_every_round_is_still_ppo():
    agents = [
        driver.deployed(chunks[-1].state, 3)
        for driver, chunks in (
            states_by_round("CartPole-v1", 3, recurrent=True, **settings)
            for settings in ({"algo": "ppo"}, {"commit_every": 1})
        )
    ]
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), *agents)


def test_sequences_too_short_to_learn_from_are_refused():
    with pytest.raises(anps.UsageError, match="sequences of only 1 "):
        anps.train(Recall, recurrent=True, rollout_steps=127)
